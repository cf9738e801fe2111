"""ONNX graphs through the command line, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from ir_models import run_archive
from onnx import numpy_helper, parser
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, neural_network, pipeline, preprocessing, svm
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA

ONE_VARIANT = ("--variants", "x86-64", "--no-baseline")


def graph(text, opset=21, **weights):
    """A model in ONNX's text form. A weight given as a shape is random."""
    imports = f'"": {opset}, "ai.onnx.ml": 3, "local": 1'
    model = parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> g {text}")
    random = np.random.default_rng(0)
    for name, weight in weights.items():
        array = random.normal(0, 0.5, weight).astype("f4") if isinstance(weight, tuple) else weight
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def random_inputs(model, batch):
    random = np.random.default_rng(batch)
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = [dim.dim_value or batch for dim in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        numbers = random.normal(size=shape) if dtype.kind == "f" else random.integers(0, 5, shape)
        yield np.asarray(numbers, dtype)


@pytest.fixture
def save(tmp_path):
    def to_file(model):
        onnx.save(model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return to_file


@pytest.fixture
def outputs(cli, tmp_path):
    def of(archive, inputs, *flags, runner=cli):
        return run_archive(runner, archive, inputs, tmp_path, *flags)

    return of


def reference(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {v.name: x for v, x in zip(session.get_inputs(), inputs, strict=True)})


def assert_close(got, want):
    for mine, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-4, atol=2e-5, strict=True)


GRAPHS = {
    "convolutions": graph(
        """(float[n, 4, 9, 8] x) => (float[] y, float[] z) {
            a = Conv<group = 2, strides = [2, 1], auto_pad = "SAME_LOWER">(x, w, bias)
            b = ConvTranspose<group = 3, strides = [2, 3], pads = [1, 0, 0, 2],
                              output_padding = [1, 1], dilations = [1, 2]>(a, v)
            y = AveragePool<kernel_shape = [3, 2], strides = [2, 3], pads = [1, 1, 1, 0],
                            ceil_mode = 1>(b)
            c = MaxPool<kernel_shape = [2, 2], dilations = [2, 1]>(a)
            z = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(c, , k)
        }""",
        w=(6, 2, 3, 2),
        bias=(6,),
        v=(6, 1, 2, 3),
        k=np.float32([1, 1, 2, 1.5]),
    ),
    "shapes_from_the_batch": graph(
        """(int64[n, 6] ids, float[n, 6] mask) => (float[] y, int64[] top) {
            e = Gather(table, ids)
            rows = Shape<end = 1>(ids)
            shape = Concat<axis = 0>(rows, heads)
            split = Reshape(e, shape)
            scores = Einsum<equation = "bqhd,bkhd->bhqk">(split, split)
            hidden = Unsqueeze(mask, middle)
            masked = Add(scores, hidden)
            p = Softmax(masked)
            running = CumSum<reverse = 1>(p, last)
            y, top = TopK(running, two)
        }""",
        table=(5, 8),
        heads=[-1, 2, 4],
        middle=[1, 2],
        last=np.int64(-1),
        two=[2],
    ),
    "long_rows_flattened": graph(
        """(float[n, 5000] x) => (float[] y) {
            count = Size(x)
            flat_shape = Unsqueeze(count, zero)
            flat = Reshape(x, flat_shape)
            positive = Relu(flat)
            shape = Shape(x)
            y = Reshape(positive, shape)
        }""",
        zero=[0],
    ),
    "backwards_to_the_end": graph(
        "(float[n, 7] x) => (float[] y) { y = Slice(x, start, end, axis, step) }",
        start=[-2],
        end=[2**63 - 1],
        axis=[1],
        step=[-2],
    ),
    "recurrent": graph(
        """(float[5, 3, 4] x) => (float[] y, float[] h, float[] c, float[] g) {
            y, h, c = LSTM<hidden_size = 2, direction = "bidirectional">(x, w, r, b, lengths)
            g = GRU<hidden_size = 2, direction = "reverse", linear_before_reset = 1>(x, gw, gr, gb)
        }""",
        w=(2, 8, 4),
        r=(2, 8, 2),
        b=(2, 16),
        lengths=np.int32([5, 2, 4]),
        gw=(1, 6, 4),
        gr=(1, 6, 2),
        gb=(1, 12),
    ),
    "control_flow": graph(
        """(float[3] x) => (float[] grown, float[] steps) {
            size = Abs(x)
            grown = Loop<body = b (int64 i, bool go, float[3] v) => (bool more, float[3] next) {
                next = Add(v, v)
                top = ReduceMax<keepdims = 0>(next)
                more = Less(top, limit)
            }>(many, yes, size)
            last, steps = Loop<body = b (int64 i, bool go, float[3] v)
                                     => (bool on, float[3] w, float[3] u) {
                on = Identity(go)
                total = ReduceSum<keepdims = 0>(v)
                small = Less(total, limit)
                w = If(small) <then_branch = t () => (float[3] up) { up = Add(v, grown) },
                               else_branch = e () => (float[3] down) { down = Neg(v) }>
                u = Identity(w)
            }>(many, yes, x)
        }""",
        limit=np.float32(1000),
        many=np.int64(40),
        yes=True,
    ),
    "functions": graph(
        """(float[n, 3] x) => (float[] y) {
            a = local.Layer<slope = 0.3>(x)
            y = local.Layer(a)
        }
        <domain: "local", opset_import: ["": 21]> Layer <slope> (v) => (w) {
            shifted = Sin(v)
            w = LeakyRelu<alpha: float = @slope>(shifted)
        }"""
    ),
    "old_opset": graph(
        """(float[n, 3, 4] x) => (float[] y) {
            a = Softmax(x)
            b = Pad<pads = [0, 2, -1, 0, 1, 2], mode = "reflect">(a)
            c = Slice<starts = [1], ends = [-1], axes = [2]>(b)
            y = Clip<min = 0.03, max = 0.2>(c)
        }""",
        opset=9,
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graph_agrees_with_onnxruntime(name, save, pack, outputs):
    model = GRAPHS[name]
    archive = pack(save(model), *ONE_VARIANT)
    for batch in (1, 37):
        inputs = list(random_inputs(model, batch))
        assert_close(outputs(archive, inputs), reference(model, inputs))


def test_every_variant_gives_the_same_bits(save, pack, outputs, runners):
    ops = "Sin Cos Tan Exp Erf Tanh Sigmoid Softplus Atan Sinh Asinh"
    nodes = "\n".join(f"{op} = {op}(x)" for op in ops.split())
    joined = f"y = Concat<axis = 0>({', '.join(ops.split())})"
    model = graph(f"(float[64] x) => (float[] y) {{ {nodes} {joined} }}")
    x = np.float32([*np.linspace(-9, 9, 56), 1e-40, 1e7, -3e20, 3e38, 88.5, -104, 0.0, -0.0])
    archive = pack(save(model))
    answers = {
        outputs(archive, [x], "--variant", variant, runner=runner)[0].tobytes()
        for variant, runner in runners(archive).items()
    }
    assert len(answers) == 1


def scaled(estimator):
    return pipeline.make_pipeline(preprocessing.StandardScaler(), estimator)


ESTIMATORS = {
    "logistic": scaled(linear_model.LogisticRegression()),
    "ridge": pipeline.make_pipeline(preprocessing.PolynomialFeatures(), linear_model.Ridge()),
    "svc": scaled(svm.SVC()),
    "svr": svm.SVR(kernel="poly"),
    "forest_after_pca": pipeline.make_pipeline(
        PCA(3), ensemble.RandomForestClassifier(4, max_depth=3, random_state=0)
    ),
    "one_hot": pipeline.make_pipeline(
        ColumnTransformer([("hot", preprocessing.OneHotEncoder(), [3])], remainder="passthrough"),
        linear_model.LogisticRegression(),
    ),
    "isolation_forest": ensemble.IsolationForest(n_estimators=2, random_state=0),
}


def training_data():
    random = np.random.default_rng(1)
    x = random.normal(size=(90, 4)).astype("f4")
    x[:, 3] = random.integers(0, 3, 90)
    return x, np.digitize(x[:, 0] + x[:, 1], [-0.6, 0.6]) * 10


@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learn_agrees_with_onnxruntime(name, save, pack, outputs):
    x, y = training_data()
    model = to_onnx(ESTIMATORS[name].fit(x, y), x[:1], target_opset={"": 18, "ai.onnx.ml": 3})
    want = [
        np.float32([list(row.values()) for row in output]) if isinstance(output, list) else output
        for output in reference(model, [x])
    ]
    assert_close(outputs(pack(save(model), *ONE_VARIANT), [x]), want)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_text_labels_come_out_as_positions(save, pack, outputs, cli, tmp_path):
    x, y = training_data()
    network = neural_network.MLPClassifier([4], max_iter=20, random_state=0)
    network.fit(x, np.where(y > 0, "stays", "leaves"))
    archive = pack(save(to_onnx(network, x[:1])), *ONE_VARIANT)
    labels, _ = outputs(archive, [x])
    assert list(network.classes_[labels]) == list(network.predict(x))
    assert "stays" in cli("inspect", archive, "--json").stdout
    cli("predict", archive, tmp_path / "input_0.npy", "-o", tmp_path / "p.npy")
    np.testing.assert_allclose(np.load(tmp_path / "p.npy"), network.predict_proba(x)[:, 1], 1e-5)


def test_symbolic_sizes_are_named_and_fixed(save, pack, outputs, cli, tmp_path):
    model = graph("(float[n, words, ?] x) => (float[] y) { y = Relu(x) }")
    path = save(model)
    error = cli("pack", path, "-o", tmp_path / "a.fatm", status=1).stderr
    assert "--dim words=N --dim x_2=N" in error
    error = cli("pack", path, "-o", tmp_path / "a.fatm", "--dim", "word=3", status=1).stderr
    assert "--dim word:" in error
    archive = pack(path, "--dim", "words=3", "--dim", "x_2=2", *ONE_VARIANT)
    x = np.linspace(-1, 1, 30, dtype="f4").reshape(5, 3, 2)
    assert_close(outputs(archive, [x]), [np.maximum(x, 0)])


REFUSALS = {
    "node 1 'odd' (Unique): this op is not supported": "a = Relu(x) [odd] y = Unique(a)",
    "attribute 'sharpness' is not supported": "y = Relu<sharpness = 2>(x)",
    "'s' decides a shape": "s = ArgMax<axis = 1, keepdims = 0>(x) y = Reshape(x, s)",
    "'ghost' is not an input": "y = Add(x, ghost)",
    "axis 2 is outside a tensor of rank 2": "y = Softmax<axis = 2>(x)",
    "type float8e5m2 is not supported": "y = Cast<to = 19>(x)",
    "an index is outside axis 1": "i = Constant<value_int = 3>() y = Gather<axis = 1>(x, i)",
    "this op of local is not supported": "y = local.Mystery(x)",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusal_names_its_cause(message, save, cli, tmp_path):
    model = graph(f"(float[2, 3] x) => (float[] y) {{ {REFUSALS[message]} }}")
    assert message in cli("pack", save(model), "-o", tmp_path / "a.fatm", status=1).stderr
    assert not (tmp_path / "a.fatm").exists()


def test_refusal_gives_the_python_line(save, cli, tmp_path):
    model = graph("(float[3] x) => (float[] y) { y = Unique(x) }")
    trace = 'File "/src/a.py", line 3, in f\n  File "/src/net.py", line 31, in forward\n  return x'
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    assert "(Unique, net.py:31)" in cli("pack", save(model), "-o", tmp_path / "a", status=1).stderr


ROWS = "three = Constant<value_ints = [3]>() rows = Shape<end = 1>(x)"


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Softmax<axis = 0>(x)",
        f"{ROWS} k = CastLike(rows, x) y = Mul(x, k)",
        f"{ROWS} few = Min(rows, three) k = CastLike(few, x) y = Mul(x, k)",
        f"{ROWS} many = Greater(rows, three) z = Neg(x) y = Where(many, x, z)",
    ],
)
def test_rows_that_depend_on_the_batch_need_it_fixed(nodes, save, cli, tmp_path):
    path = save(graph(f"(float[n, 3] x) => (float[] y) {{ {nodes} }}"))
    assert "--dim n=" in cli("pack", path, "-o", tmp_path / "a.fatm", status=1).stderr


def test_a_recursive_function_is_refused(save, cli, tmp_path):
    model = graph(
        """(float[3] x) => (float[] y) { y = local.Again(x) }
        <domain: "local", opset_import: ["local": 1]> Again (v) => (w) { w = local.Again(v) }"""
    )
    assert "nest deeper" in cli("pack", save(model), "-o", tmp_path / "a", status=1).stderr


def test_a_cut_file_is_refused(save, cli, tmp_path):
    path = save(GRAPHS["convolutions"])
    path.write_bytes(path.read_bytes()[:300])
    assert "cut short" in cli("pack", path, "-o", tmp_path / "a.fatm", status=1).stderr


@pytest.fixture
def external(tmp_path):
    """A model whose weights are in a file beside it, and the same model whole."""
    text = "(float[n, 40] x) => (float[] y) { h = MatMul(x, w) y = MatMul(h, v) }"
    path = tmp_path / "folder/model.onnx"
    path.parent.mkdir()
    onnx.save(
        graph(text, w=(40, 30), v=(30, 20)), path, save_as_external_data=True, location="w.bin"
    )
    return path, graph(text, w=(40, 30), v=(30, 20))


def test_external_weights(external, pack, outputs):
    path, model = external
    inputs = list(random_inputs(model, 3))
    assert_close(outputs(pack(path, *ONE_VARIANT), inputs), reference(model, inputs))


@pytest.mark.parametrize("way", ["parent", "absolute", "link", "missing", "short"])
def test_external_weights_must_be_whole_and_beside_the_model(way, external, cli, tmp_path):
    path, _ = external
    beside, outside = path.parent / "w.bin", tmp_path / "w.bin"
    beside.rename(outside)
    if way == "link":
        beside.symlink_to(outside)
    if way == "short":
        beside.write_bytes(outside.read_bytes()[:5000])
    model = onnx.load(path, load_external_data=False)
    location = {"parent": "../w.bin", "absolute": str(outside)}.get(way, "w.bin")
    model.graph.initializer[0].external_data[0].value = location
    path.write_bytes(model.SerializeToString())
    cause = {"missing": "cannot open", "short": "cut short"}.get(way, "outside the model's folder")
    assert cause in cli("pack", path, "-o", tmp_path / "a.fatm", status=1).stderr


# Quarters give the ties and the signs that tell similar operators apart.
QUARTERS = np.arange(-12, 13, dtype=np.float32) / 4
WHOLE = np.int32([-7, -3, -1, 2, 3, 8])
OPERATORS = {
    "unary": (
        QUARTERS,
        "a",
        """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Neg Round Sigmoid
        Sign Sin Sinh Sqrt Tan Tanh Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Relu Selu
        Shrink Softplus Softsign ThresholdedRelu Reciprocal""",
    ),
    "binary": (QUARTERS, "a, b", "Add Sub Mul Div Max Min Mean Sum PRelu Pow Mod<fmod=1>"),
    "integer": (WHOLE, "a, b", "Div Mod Mod<fmod=1> BitwiseAnd BitwiseOr BitwiseXor Max Min"),
    "comparison": (QUARTERS, "a, b", "Equal Greater GreaterOrEqual Less LessOrEqual"),
}


@pytest.mark.parametrize("kind", OPERATORS)
def test_each_elementwise_operator_with_its_defaults(pack, save, outputs, kind):
    values, operands, names = OPERATORS[kind]
    names = names.split()
    inputs = [grid.ravel() for grid in np.meshgrid(values, values)]
    given = "float" if values is QUARTERS else "int32"
    result = "bool" if kind == "comparison" else given
    results = ", ".join(f"{result}[] y{i}" for i in range(len(names)))
    nodes = "\n".join(f"y{i} = {name}({operands})" for i, name in enumerate(names))
    model = graph(f"({given}[n] a, {given}[n] b) => ({results}) {{ {nodes} }}")
    got = outputs(pack(save(model), *ONE_VARIANT), inputs)
    for name, mine, theirs in zip(names, got, reference(model, inputs), strict=True):
        np.testing.assert_allclose(mine, theirs, 1e-5, 1e-6, err_msg=name, strict=True)
