"""ONNX's corners, signal ops, newest opsets and com.microsoft, through the command line."""

import json

import numpy as np
import onnx
import pytest
from ir_models import bits, run_archive
from onnx import helper
from test_onnx import ONE_VARIANT, assert_close, graph, random_inputs, reference

FLT_MAX = np.finfo("f4").max


@pytest.fixture
def path_of(tmp_path):
    def save(model):
        onnx.save(model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return save


@pytest.fixture
def answers(path_of, pack, cli, tmp_path):
    def of(model, *inputs):
        return run_archive(cli, pack(path_of(model), *ONE_VARIANT), inputs, tmp_path)

    return of


@pytest.fixture
def refusal(path_of, cli, tmp_path):
    return lambda model: cli("pack", path_of(model), "-o", tmp_path / "a", status=1).stderr


def test_clip_before_opset_11_has_finite_defaults(answers):
    text = """(float[2] x) => (float[] y, float[] z) {
        y = Clip<min = 0.0>(x) z = Clip<max = 1.0>(x) }"""
    y, z = answers(graph(text, opset=6), np.float32([np.inf, -np.inf]))
    assert (y.tolist(), z.tolist()) == ([FLT_MAX, 0], [1, -FLT_MAX])


def test_a_small_cross_entropy_is_not_rounded_away(answers):
    text = """(float[2, 3] x, int64[2] class) => (float[] y) {
        y = SoftmaxCrossEntropyLoss<reduction = "none">(x, class) }"""
    (y,) = answers(graph(text), np.float32([[0, -18, -18], [3, 3, -np.inf]]), np.int64([0, 1]))
    np.testing.assert_allclose(y, [2 * np.exp(-18), np.log(2)], rtol=1e-6)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Slice(x, zero, billion, zero)",
        """count = Size(x) real = Cast<to = 1>(count) share = Div(real, six)
           rows = Cast<to = 7>(share) shape = Concat<axis = 0>(rows, rest) y = Reshape(x, shape)""",
    ],
)
def test_exporters_roundabout_ways_keep_the_batch_open(answers, nodes):
    numbers = {"zero": [0], "billion": [10**9], "rest": [-1]}
    constants = {name: np.int64(n) for name, n in numbers.items()} | {"six": np.float32([6])}
    x = np.arange(420, dtype="f4").reshape(70, 6)
    (y,) = answers(graph(f"(float[b, 6] x) => (float[] y) {{ {nodes} }}", **constants), x)
    np.testing.assert_array_equal(y, x, strict=True)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Slice(x, zero, five)",
        """n = Shape(x) real = Cast<to = 1>(n) root = Sqrt(real) end = Cast<to = 7>(root)
           y = Slice(x, zero, end)""",
    ],
)
def test_a_refusal_over_the_batch_names_the_flag(refusal, nodes):
    text = f"(float[b] x) => (float[] y) {{ {nodes} }}"
    assert "--dim b=N" in refusal(graph(text, zero=np.int64([0]), five=np.int64([5])))


def test_max_pooling_passes_over_nan(answers):
    text = """(float[1, 1, 4] x) => (float[] y, int64[] at, float[] z) {
        y, at = MaxPool<kernel_shape = [2]>(x) z = GlobalMaxPool(x) }"""
    got = answers(graph(text), np.float32([[[1, np.nan, 3, 2]]]))
    assert [a.ravel().tolist() for a in got] == [[1, 3, 3], [0, 2, 2], [3]]


def test_a_loop_without_a_condition_ignores_its_body_s(answers):
    text = """(float[1] x) => (float[] y) {
        y = Loop<body = b (int64 i, bool go, float[1] v) => (bool more, float[1] w) {
            more = Not(go) w = Add(v, v) }>(three, , x) }"""
    assert answers(graph(text, three=np.int64(3)), np.float32([1]))[0] == 8


def stump(class_id, weights, transform):
    return f"""ai.onnx.ml.TreeEnsembleClassifier<classlabels_int64s = [5, 7],
        nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0],
        nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.0, 0.0, 0.0],
        nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], class_treeids = [0, 0],
        class_nodeids = [1, 2], class_ids = [{class_id}, {class_id}], class_weights = {weights},
        post_transform = "{transform}">"""


def linear(transform):
    return f"""ai.onnx.ml.LinearClassifier<classlabels_ints = [5, 7], coefficients = [0.35],
        intercepts = [-0.05], post_transform = "{transform}">"""


SIGMOIDS = [[0.598688, 0.401312], [0.425557, 0.574443]]
# ONNX Runtime 1.32's scores. Release 1.26 labels votes, and scores `linear`, otherwise.
BINARY = {
    "margins": (stump(0, [-0.4, 0.3], "NONE"), [[0.4, -0.4], [-0.3, 0.3]]),
    "votes": (stump(0, [0.3, 0.8], "NONE"), [[0.7, 0.3], [0.2, 0.8]]),
    "logistic": (stump(0, [-0.4, 0.3], "LOGISTIC"), SIGMOIDS),
    "second_margins": (stump(1, [-0.4, 0.3], "NONE"), [[0, -0.4], [0, 0.3]]),
    "second_votes": (stump(1, [0.3, 0.8], "NONE"), [[0, 0.3], [0, 0.8]]),
    "linear": (linear("LOGISTIC"), SIGMOIDS),
    "linear_margins": (linear("NONE"), [[1.4, -0.4], [0.7, 0.3]]),
}


@pytest.mark.parametrize("name", BINARY)
def test_two_classes_from_one_score(name, answers):
    classifier, scores = BINARY[name]
    text = f"""(float[n, 1] x) => (int64[n] label, float[n, 2] scores) {{
        y = Neg(x) label, scores = {classifier}(y) }}"""
    got = answers(graph(text), np.float32([[1], [-1]]))
    assert_close(got, [np.int64([5, 7]), np.float32(scores)])


@pytest.mark.parametrize(("weights", "expected"), [([-0.4, 0.3], False), ([0.3, 0.8], True)])
def test_a_forest_s_margins_are_not_called_probabilities(weights, expected, path_of, pack):
    import fatmodel

    text = f"(float[n, 1] x) => (int64[n] a, float[] b) {{ a, b = {stump(0, weights, 'NONE')}(x) }}"
    model = fatmodel.load(pack(path_of(graph(text)), *ONE_VARIANT))
    np.testing.assert_allclose(model.predict([[-1.0], [1.0]]), weights, rtol=1e-6)
    if expected:
        assert model.predict_proba([[1.0]]).shape == (1, 2)
    else:
        with pytest.raises(Exception, match="probabilities"):
            model.predict_proba([[1.0]])


def test_function_defaults_and_overloads(answers):
    header = '<domain: "local", opset_import: ["": 21]>'
    model = graph(
        f"""(float[2] x) => (float[] a, float[] b, float[] c) {{
            a = local.Leak(x) b = local.Leak<slope = 0.25>(x) c = local.Leak(x) }}
        {header} Leak <slope: float = 0.5> (v) => (w) {{ w = LeakyRelu<alpha: float = @slope>(v) }}
        {header} Leak (v) => (w) {{ w = Neg(v) }}"""
    )
    model.graph.node[2].overload = model.functions[1].overload = "other"
    got = answers(model, np.float32([-1, 2]))
    assert [a.tolist() for a in got] == [[-0.5, 2], [-0.25, 2], [1, -2]]


def test_a_field_of_a_future_schema_is_refused(refusal):
    model = graph("(float[2] x) => (float[] y) { y = Relu(x) }")
    model.graph.node[0].MergeFromString(bytes([15 << 3, 1]))
    assert "field 15 of NodeProto" in refusal(model)


def test_one_refusal_lists_every_unsupported_op(refusal):
    model = graph(
        """(float[2] x, bool c) => (float[] y) {
            a = Unique(x) b = local.Wrapped(a) d = Unique(b)
            y = If<then_branch = t () => (float[] r) { r = Det(d) },
                   else_branch = e () => (float[] r) { r = vendor.Secret(d) }>(c) }
        <domain: "local", opset_import: ["": 21]> Wrapped (v) => (w) { w = Bernoulli(v) }
        <domain: "local", opset_import: ["": 21]> Unused (v) => (w) { w = Multinomial(v) }"""
    )
    assert refusal(model).endswith("unsupported ops are Unique, Bernoulli, Det, vendor.Secret\n")


def test_opsets_28_and_29(answers):
    nodes = {
        "Gemm<transA = 1>(x, w)": lambda x, w: x.swapaxes(-1, -2) @ w,
        "SwiGLU<alpha = 2.0>(x, x)": lambda x, w: x * x / (1 + np.exp(-2 * x)),
        "Expm1(x)": lambda x, w: np.expm1(x),
        "Mod(x, w)": np.mod,
        "MeanVarianceNormalization<axes = [3], epsilon = 0.5>(x)": lambda x, w: (
            (x - x.mean(3, keepdims=True)) / (x.std(3, keepdims=True) + 0.5)
        ),
        'SpaceToDepth<blocksize = 2, mode = "CRD">(x)': lambda x, w: x.reshape(1, 12, 1, 1),
        'BitShift<direction = "RIGHT">(i, by)': lambda x, w: np.int8([-4, -1, 0]),
    }
    names = [f"y{i}" for i in range(len(nodes))]
    body = " ".join(f"{name} = {node}" for name, node in zip(names, nodes, strict=True))
    w = np.float32([[1, -2], [0.5, 3]])
    text = f"(float[1, 3, 2, 2] x) => ({', '.join(f'float[] {n}' for n in names)}) {{ {body} }}"
    model = graph(text, opset=29, w=w, i=np.int8([-8, -8, 8]), by=np.int8([1, 9, -1]))
    (x,) = random_inputs(model, 1)
    assert_close(answers(model, x), [expect(x, w) for expect in nodes.values()])


def test_causal_attention_ends_at_the_last_real_key(answers):
    text = """(float[1, 1, 3, 1] q, float[1, 1, 4, 1] v) => (float[] y) {
        y = Attention<is_causal = 1>(q, v, v, , , , lengths) }"""
    q, v = np.zeros((1, 1, 3, 1), "f4"), np.float32([2, 4, 8, 16]).reshape(1, 1, 4, 1)
    (y,) = answers(graph(text, opset=24, lengths=np.int64([2])), q, v)
    assert y.ravel().tolist() == [0, 2, 3]


def pairs(z):
    return np.stack([z.real, z.imag], -1)


# One product; several; an odd large factor; and primes, which take the convolution.
@pytest.mark.parametrize(
    ("n", "dtype"), [(1, "float"), (12, "float"), (1000, "float"), (122, "double"), (67, "double")]
)
def test_dft(n, dtype, answers):
    text = f"""({dtype}[b, {n}, 2] z, {dtype}[b, {n}, 1] x) => ({dtype}[] f, {dtype}[] i,
                                                               {dtype}[] half, {dtype}[] back) {{
        f = DFT(z) i = DFT<inverse = 1>(z, longer)
        half = DFT<onesided = 1>(x) back = DFT<onesided = 1, inverse = 1>(half, length) }}"""
    model = graph(text, longer=np.int64(n + 3), length=np.int64(n))
    z, x = random_inputs(model, 3)
    wide = z.astype("f8") @ [1, 1j]
    spectra = np.fft.fft(wide), np.fft.ifft(wide, n + 3), np.fft.rfft(x[..., 0].astype("f8"))
    for got, want in zip(answers(model, z, x), [*map(pairs, spectra), x], strict=True):
        assert got.shape == want.shape
        assert np.abs(got - want).max() <= 8 * np.finfo(z.dtype).eps * np.abs(want).max()


def test_stft_has_the_same_bits_on_every_variant(path_of, pack, runners, tmp_path):
    text = """(float[2, 300, 1] x) => (float[] y) {
        window = HannWindow(length) y = STFT(x, step, window) }"""
    model = graph(text, opset=17, length=np.int64(80), step=np.int64(30))
    inputs, archive = list(random_inputs(model, 2)), pack(path_of(model))
    results = [
        run_archive(runner, archive, inputs, tmp_path, "--variant", variant)
        for variant, runner in runners(archive).items()
    ]
    frames = np.lib.stride_tricks.sliding_window_view(inputs[0][..., 0], 80, 1)[:, ::30]
    want = pairs(np.fft.rfft(frames * np.hanning(81)[:80]))
    np.testing.assert_allclose(results[0][0], want, atol=1e-5)
    assert len({bits(result[0]) for result in results}) == 1


def test_stft_of_a_signal_whose_length_varies(path_of, pack, cli, tmp_path):
    text = """(float[1, t] x) => (float[] y, float[] back, float[] padded) {
        y = STFT(x, step, , length) back = DFT<axis = 2, inverse = 1>(y) padded = DFT(y, step) }"""
    model = graph(text, opset=17, length=np.int64(40), step=np.int64(7))
    archive = pack(path_of(model), "--dim", "t=40..500", *ONE_VARIANT)
    for length in 40, 47, 333:
        x = np.sin(np.arange(length, dtype="f4"))[None]
        frames = np.lib.stride_tricks.sliding_window_view(x, 40, 1)[:, ::7]
        y = np.fft.rfft(frames)
        expected = y, np.fft.ifft(y), np.fft.fft(y, 7, 1)
        assert_close(run_archive(cli, archive, [x], tmp_path), list(map(pairs, expected)))


MASKS = {
    "ends": np.int32([3, 5]),
    "ends_and_starts": np.int32([4, 5, 1, 2]),
    "keys": np.int32([[1, 1, 0, 1, 0], [0, 1, 1, 1, 1]]),
    "pairs": np.int32(np.arange(30).reshape(2, 3, 5) % 4 > 0),
}
FUSED = {
    "bert": graph(
        """(int32[n, 5] ids, int32[n, 5] kinds) => (float[] y, float[] sum, int32[] ends) {
            mask = Min(kinds, one)
            e, ends = com.microsoft.EmbedLayerNormalization(ids, kinds, words, places, words, g, h,
                                                            mask)
            a = com.microsoft.Attention<num_heads = 2, qkv_hidden_sizes = [4, 4, 8]>(e, w, b, mask)
            s, , , sum = com.microsoft.SkipLayerNormalization<epsilon = 0.1>(a, e, g, h, g)
            t = com.microsoft.BiasGelu(s, h)
            u = com.microsoft.FastGelu(t, g)
            v = com.microsoft.SkipSimplifiedLayerNormalization(u, s, g, h)
            q = com.microsoft.QuickGelu(v)
            r = com.microsoft.Gelu(q)
            y = com.microsoft.FusedMatMul<transB = 1, alpha = 0.5>(r, s)
        }""",
        **{"words": (5, 8), "places": (9, 8), "g": (8,), "h": (8,), "w": (8, 16), "b": (16,)},
        one=np.int32(1),
    ),
    **{
        f"cache_masked_by_{name}": graph(
            """(float[2, 3, 8] x, float[2, 2, 2, 2, 4] past) => (float[] y, float[] present) {
                y, present = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(
                    x, w, b, mask, past) }""",
            w=(8, 24),
            b=(24,),
            mask=mask,
        )
        for name, mask in MASKS.items()
    },
    "heads": graph(
        """(float[2, 3, 8] q, float[2, 3, 8] k, float[2, 2, 2, 4] past)
            => (float[] y, float[] keys, float[] values) {
            y, keys, values = com.microsoft.MultiHeadAttention<num_heads = 2, scale = 0.3,
                unidirectional = 1>(q, k, k, b, mask, bias, past, past) }""",
        b=(24,),
        bias=(1, 2, 3, 5),
        mask=MASKS["keys"],
    ),
}


@pytest.mark.parametrize("name", FUSED)
def test_fused_ops_of_onnx_runtime(name, answers):
    model = FUSED[name]
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    inputs = list(random_inputs(model, 2))
    assert_close(answers(model, *inputs), reference(model, inputs))


@pytest.mark.parametrize(
    ("scale", "error", "status"), [(1, 1e-5, 0), (1, 2e-4, 1), (1e-3, 1e-5, 1), (1e6, 2e-4, 1)]
)
def test_the_default_check_allows_rounding_and_no_more(
    scale, error, status, path_of, cli, tmp_path
):
    x = np.float32([0, 0.5, -1, 0.25]) * np.float32(scale)
    np.save(tmp_path / "input.npy", x)
    np.save(tmp_path / "expected.npy", np.float32([error, *-x[1:]]))
    path = path_of(graph("(float[4] x) => (float[] y) { y = Neg(x) }"))
    cli("pack", path, "-o", tmp_path / "a.fatm", "--check", tmp_path, *ONE_VARIANT, status=status)


def test_reports_name_the_model_s_nodes(path_of, cli, tmp_path):
    text = "(float[64, 64] x) => (float[] y) { h = MatMul(x, w) r = Relu(h) y = Softmax(r) }"
    model, archive = graph(text, w=(64, 64)), tmp_path / "a.fatm"
    model.graph.node[0].name = '/dense\n"@é/first'
    label = "node_0_/dense_/first_(MatMul)"
    printed = cli("pack", path_of(model), "-o", archive, "--print-ir", *ONE_VARIANT)
    assert f"# {label}\n" in printed.stdout + printed.stderr
    facts = json.loads(cli("inspect", archive, "--json").stdout)["facts"]
    assert facts[f"work_percent:{label}"] > 80
    assert f"fm_reduce:{label}\0".encode() in archive.read_bytes()


def test_hundreds_of_inputs(answers):
    names = [f"x{i}" for i in range(300)]
    inputs = ", ".join(f"float[100] {name}" for name in names)
    model = graph(f"({inputs}) => (float[] y) {{ y = Sum({', '.join(names)}) }}")
    (y,) = answers(model, *np.arange(30000, dtype="f4").reshape(300, 100))
    assert y.tolist() == [4485000 + 300 * i for i in range(100)]


def test_nodes_may_come_in_any_order_but_not_in_a_cycle(answers, refusal):
    text = "(float[2] x) => (float[] y) { y = Sub(b, a) b = Mul(a, a) a = Neg(%s) }"
    assert answers(graph(text % "x"), np.float32([2, 3]))[0].tolist() == [6, 12]
    assert "'b' is not an input, an initializer or the output of an earlier" in refusal(
        graph(text % "b")
    )
