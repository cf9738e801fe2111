"""Quantised and float16 models: exact sums on every variant, and weights in their own size."""

import json
import os
import re
import tarfile

import numpy as np
import onnx
import pytest
from ir_models import bits, run_archive
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization
from quantized_models import Network, convolved, narrow_weights, random_products
from test_onnx import ONE_VARIANT, graph, reference

SEED = int(os.environ.get("FATMODEL_TEST_SEED", "0"))
VNNI = "x86-64-v4-vnni"


@pytest.fixture
def answers(cli, pack, tmp_path):
    def of(net):
        archive = pack(net.save(tmp_path / "model.onnx"), *ONE_VARIANT)
        return run_archive(cli, archive, list(net.inputs.values()), tmp_path)

    return of


@pytest.fixture
def weight_bytes(cli):
    return lambda archive: json.loads(cli("inspect", archive, "--json").stdout)["facts"][
        "weight_bytes"
    ]


@pytest.fixture
def mnemonics(run, tmp_path):
    def of(archive, variant):
        with tarfile.open(archive) as members:
            (tmp_path / "code").write_bytes(members.extractfile(f"{variant}.so").read())
        return run("llvm-objdump-19", "-d", tmp_path / "code").stdout.split()

    return of


@pytest.fixture(scope="module")
def layer(pack, tmp_path_factory):
    """An archive of one product, whose weights have seven bits."""
    net = Network(0)
    x, w = net.bytes((8, 64), np.uint8), net.bytes((64, 32), np.int8) // 2
    net.node("MatMulInteger", net.input(x), net.constant(w), answer=np.int32(x) @ w)
    return pack(net.save(tmp_path_factory.mktemp("layer") / "model.onnx"))


def test_products_of_bytes_are_exact_on_every_variant(pack, runners, tmp_path):
    net = random_products(SEED, 14)
    archive = pack(net.save(tmp_path / "model.onnx"))
    for variant, runner in runners(archive).items():
        got = run_archive(
            runner, archive, list(net.inputs.values()), tmp_path, "--variant", variant
        )
        for mine, (name, want) in zip(got, net.answers.items(), strict=True):
            np.testing.assert_array_equal(mine, want, f"{variant}, {name}", strict=True)


@pytest.mark.parametrize(
    "pair", [(64, 64), (65, 64), (-64, -64), (-64, -65), (-128, -127), (-128, -128)]
)
def test_the_largest_pairs_do_not_saturate(pack, runners, tmp_path, pair):
    net, weights = Network(0), np.tile(np.int8(pair)[:, None], (16, 32))
    x = np.repeat(np.uint8([[0], [255]]), 32, 1)
    net.node("MatMulInteger", net.input(x), net.constant(weights), answer=np.int32(x) @ weights)
    archive = pack(net.save(tmp_path / "model.onnx"), "--variants", "x86-64-v2,armv8")
    for variant, runner in runners(archive).items():
        [got] = run_archive(runner, archive, [x], tmp_path, "--variant", variant)
        np.testing.assert_array_equal(got, np.int64(x) @ weights, variant)


@pytest.mark.parametrize(
    ("variant", "instruction"),
    [("x86-64", "pmaddwd"), ("x86-64-v3", "vpmaddubsw"), (VNNI, "vpdpbusd"), ("armv8.2", "sdot")],
)
def test_each_variant_uses_its_instruction(mnemonics, layer, variant, instruction):
    assert instruction in mnemonics(layer, variant)


def test_only_products_of_bytes_get_the_seventh_variant(cli, variants, archive, layer):
    assert set(variants(layer)) - set(variants(archive)) == {VNNI}
    for cpu, chosen in {"skylake-avx512": "x86-64-v4", "cascadelake": VNNI, "zen4": VNNI}.items():
        assert cli("select", layer, "--cpu", cpu).stdout == f"{chosen}\n"
        assert cli("select", archive, "--cpu", cpu).stdout == "x86-64-v4\n"
        assert json.loads(cli("host", "--json", "--cpu", cpu).stdout)["level"] == "x86-64-v4"
    hidden = cli("select", layer, "--cpu", "zen4", "--disable", "avx512_vnni", "--explain")
    assert hidden.stdout.startswith("x86-64-v4\n")
    assert "lacks avx512_vnni" in hidden.stdout


def test_a_product_too_small_for_a_loop_gets_no_seventh_variant(pack, variants, tmp_path):
    net = Network(0)
    x, w = net.bytes((2, 12), np.uint8), net.bytes((12, 4), np.int8)
    net.node("MatMulInteger", net.input(x), net.constant(w), answer=np.int32(x) @ w)
    assert VNNI not in variants(pack(net.save(tmp_path / "model.onnx")))


def test_recorded_hosts_get_vnni_only_with_avx512(cli, layer, shared):
    folder, chosen = shared / "corpus/hosts", set()
    for line in (folder / "expected.tsv").read_text().splitlines()[1:]:
        file, best, *_ = line.split("\t")
        text = (folder / file).read_text()
        leaf = re.search(r"^cpuid +(?:0x)?0*7 +(?:0x)?0+ +\S+ +\S+ +(\S+)", text, re.MULTILINE)
        has_vnni = int(leaf[1], 16) >> 11 & 1 if leaf else "avx512_vnni" in text
        if best.startswith("x86-64"):
            variant = cli("select", layer, "--host", folder / file).stdout.strip()
            assert variant == (VNNI if best == "x86-64-v4" and has_vnni else best), file
            chosen.add((file.split("/")[0], variant))
    assert {("cpuid", VNNI), ("cpuinfo", VNNI), ("cpuinfo", "x86-64-v4")} <= chosen


def test_a_varying_number_of_terms(cli, pack, tmp_path):
    text = """(uint8[3, k] x, int8[k, 5] w) => (int32[] y) { y = MatMulInteger(x, w, a, b) }"""
    onnx.save(graph(text, a=np.uint8(9), b=np.int8(-3)), tmp_path / "model.onnx")
    archive, net = pack(tmp_path / "model.onnx", "--dim=k=0..70", *ONE_VARIANT), Network(0)
    for terms in 70, 0, 1, 4, 7, 33:
        x, w = net.bytes((3, terms), np.uint8), net.bytes((terms, 5), np.int8)
        [got] = run_archive(cli, archive, [x, w], tmp_path)
        np.testing.assert_array_equal(got, (np.int64(x) - 9) @ (np.int64(w) + 3))


def test_narrow_weights_keep_their_size_and_their_answers(
    pack, runners, answers, weight_bytes, tmp_path
):
    net = narrow_weights(SEED)
    want = answers(narrow_weights(SEED, widened=True))
    archive = pack(net.save(tmp_path / "narrow.onnx"))
    # The last panel of each matrix is filled up to 16 columns.
    assert weight_bytes(archive) < 1.2 * sum(len(weight.raw_data) for weight in net.weights)
    for variant, runner in runners(archive).items():
        got = run_archive(
            runner, archive, list(net.inputs.values()), tmp_path, "--variant", variant
        )
        assert [bits(array) for array in got] == [bits(array) for array in want], variant


@pytest.mark.parametrize("kind", ["MatMulInteger", "DequantizeLinear", "Cast"])
def test_a_cortex_m_object_is_little_more_than_its_weights(cli, run, tmp_path, kind):
    net = Network(0)
    w, x = net.bytes((512, 512), np.int8), np.zeros((1, 512), np.float32)
    if kind == "MatMulInteger":
        net.node(kind, net.input(np.uint8(x)), net.constant(w), answer=np.int32(x))
    elif kind == "Cast":
        wide = net.node(kind, net.constant(np.float16(w[:, :256])), to=1)
        net.node("MatMul", net.input(x), wide, answer=x[:, :256])
    else:
        wide = net.node(kind, net.constant(w), net.constant(np.float32(0.5)))
        net.node("MatMul", net.input(x), wide, answer=x)
    model = net.save(tmp_path / "model.onnx")
    cli("export", model, "--target", "thumbv7em-none-eabihf", "--name", "m", "-o", tmp_path)
    sections = run("llvm-size-19", "-A", tmp_path / "m.o").stdout
    assert int(re.search(r"Total +(\d+)", sections)[1]) < w.nbytes + 32768
    scratch = re.search(r"SCRATCH\w* \D*(\d+)", (tmp_path / "m.h").read_text())
    assert int(scratch[1]) < 8192


def test_weights_with_a_scale_for_each_group_are_not_widened_in_every_call(cli, pack, tmp_path):
    net = Network(0)
    w, scales = net.bytes((4, 64, 256), np.int8), np.float32([1, 2, 4, 8])
    text = """(float[n, 256] x) => (float[] y) {
        groups = DequantizeLinear<axis = 0>(w, scales)
        whole = Reshape(groups, shape) y = MatMul(x, whole) }"""
    onnx.save(graph(text, w=w, scales=scales, shape=[256, 256]), tmp_path / "model.onnx")
    archive = pack(tmp_path / "model.onnx", *ONE_VARIANT)
    facts = json.loads(cli("inspect", archive, "--json").stdout)
    assert facts["scratch_size"] < 4 * w.size
    assert facts["facts"]["weight_bytes"] == 4 * w.size
    x = np.float32(net.random.integers(0, 4, (75, 256)))
    [got] = run_archive(cli, archive, [x], tmp_path)
    np.testing.assert_array_equal(got, x @ (w * scales[:, None, None]).reshape(256, 256))


def test_a_depthwise_kernel_keeps_its_size(pack, runners, weight_bytes, tmp_path):
    net = Network(0)
    x, w = net.bytes((1, 128, 8, 9), np.uint8), net.bytes((128, 1, 7, 7), np.int8)
    want = convolved(np.int64(x), np.int64(w), groups=128).astype(np.int32)
    net.node("ConvInteger", net.input(x), net.constant(w), answer=want, group=128)
    archive = pack(net.save(tmp_path / "model.onnx"))
    assert weight_bytes(archive) < 1.1 * w.size
    for variant, runner in runners(archive).items():
        [got] = run_archive(runner, archive, [x], tmp_path, "--variant", variant)
        np.testing.assert_array_equal(got, want, variant)


def dequantized(net, name, scale, *zero, **attributes):
    parameters = map(net.constant, (np.float32(scale), *zero))
    return net.node("DequantizeLinear", name, *parameters, **attributes)


def qdq_product(terms=40, axis=1, bias=1000, bias_scale=None, op="Gemm", **attributes):
    net = Network(0)
    x, w = np.full((3, terms), 255, np.uint8), net.bytes((terms, 6), np.int8)
    x[1:], w[:, 0] = net.bytes((2, terms), np.uint8), 127
    scales = net.random.uniform(0.01, 0.02, w.shape[axis]).astype(np.float32)
    zeros = np.full(len(scales), -128, np.int8)
    inputs = [
        dequantized(net, net.input(x), 0.25, np.uint8(0)),
        dequantized(net, net.constant(w), scales, zeros, axis=axis),
    ]
    if op == "Gemm":
        biases = net.constant(np.full(6, bias, np.int32))
        inputs.append(dequantized(net, biases, bias_scale or 0.25 * scales[:6], axis=0))
    net.node(op, *inputs, answer=np.zeros((3, 6), np.float32), **attributes)
    return net


@pytest.mark.parametrize(
    ("options", "on_integers"),
    [
        ({}, True),
        ({"op": "MatMul"}, True),
        ({"alpha": 0.5, "beta": 2.0}, True),
        ({"bias": 2**31 - 5}, True),
        ({"bias_scale": 3.0}, True),
        ({"terms": 33025}, True),
        ({"terms": 33026}, False),
        ({"terms": 48, "axis": 0}, False),
        ({"terms": 6, "axis": 0}, False),
    ],
    ids=str,
)
def test_qdq_uses_integers_only_where_they_are_right(
    cli, pack, variants, tmp_path, options, on_integers
):
    net = qdq_product(**options)
    model = net.save(tmp_path / "model.onnx")
    archive = pack(model)
    assert (VNNI in variants(archive)) == on_integers
    [got] = run_archive(cli, archive, list(net.inputs.values()), tmp_path)
    [want] = ReferenceEvaluator(str(model)).run(None, net.inputs)
    np.testing.assert_allclose(got, want, rtol=1e-3 if "terms" in options else 1e-5)


def test_moved_and_pooled_integers_keep_their_scale(answers, tmp_path):
    net = Network(0)
    x = dequantized(net, net.input(net.bytes((1, 2, 6, 6), np.int8)), 0.5, np.int8(3))
    negated = dequantized(net, net.input(net.bytes((1, 2, 6, 6), np.int8)), -0.5)
    shape, window = np.zeros((1, 2, 3, 3), np.float32), {"kernel_shape": [2, 2], "strides": [2, 2]}
    net.node("MaxPool", negated, answer=shape, **window)
    rows = net.node("Flatten", net.node("MaxPool", x, answer=shape, **window))
    w = dequantized(net, net.constant(net.bytes((4, 18))), [1, 2, 4, 8], axis=0)
    net.node("MatMul", rows, net.node("Transpose", w), answer=np.zeros((1, 4), np.float32))
    for scale, zero in (0.5, 3), (0.5, 4), (0.25, 3):
        parameters = net.constant(np.float32(scale)), net.constant(np.int8(zero))
        net.node("QuantizeLinear", rows, *parameters, answer=np.zeros((1, 18), np.int8))
    got = answers(net)
    want = ReferenceEvaluator(str(tmp_path / "model.onnx")).run(None, net.inputs)
    assert [bits(array) for array in got] == [bits(array) for array in want]


NETWORK = graph(
    """(float[n, 4, 8, 8] x) => (float[n, 5] y, float[n, 16, 2, 2] z) {
        a = Conv<pads = [1, 1, 1, 1]>(x, w, bias)
        b = LeakyRelu(a)
        c = Conv<group = 8, pads = [1, 1, 1, 1]>(b, depthwise)
        gate = Sigmoid(c)
        d = Mul(b, gate)
        e = Add(a, d)
        f = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(e)
        g = Concat<axis = 1>(f, f)
        z = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(g)
        h = GlobalAveragePool(g)
        i = Flatten(h)
        j = MatMul(i, square)
        k = Gemm<transB = 1>(j, head, shift)
        y = Softmax(k)
    }""",
    w=(8, 4, 3, 3),
    bias=(8,),
    depthwise=(8, 1, 3, 3),
    square=np.float32(np.random.default_rng(0).normal(0, 0.05, (16, 16))),
    head=(5, 16),
    shift=(5,),
)


class Examples(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.left = [{"x": x}]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_what_onnx_runtimes_quantiser_writes(cli, mnemonics, pack, tmp_path, form, per_channel):
    x = np.random.default_rng(0).normal(size=(6, 4, 8, 8)).astype(np.float32)
    paths = tmp_path / "float.onnx", tmp_path / "model.onnx"
    onnx.save(NETWORK, paths[0])
    # With larger weights, ONNX Runtime's own sums saturate on hosts without VNNI.
    options = {"per_channel": per_channel, "reduce_range": True}
    if form == "dynamic":
        quantization.quantize_dynamic(*paths, **options)
    else:
        options |= {"quant_format": quantization.QuantFormat[form]}
        options |= {"activation_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(*paths, Examples(x), **options)
    archive = pack(paths[1], f"--variants={VNNI}", *(["--dim=n=1..6"] if form == "dynamic" else []))
    assert "vpdpbusd" in mnemonics(archive, VNNI)
    wanted = reference(onnx.load(paths[1]), [x])
    for got, want in zip(run_archive(cli, archive, [x], tmp_path), wanted, strict=True):
        step = max(np.abs(want).max() / 100, 1 / 255)
        np.testing.assert_allclose(got, want, rtol=0, atol=step)
        assert np.median(np.abs(got - want)) < 1e-5


def test_the_fused_products_of_onnx_runtimes_optimiser(cli, pack, tmp_path):
    net = Network(0)
    model = graph(
        """(float[3, 21] x, uint8[3, 21] q, bool[3, 21] mask)
            => (float[] a, float[] b, float[] c, uint8[] d, uint8[] e, uint8[] f) {
            a = com.microsoft.DynamicQuantizeMatMul(x, w, scales, zeros, bias)
            b = com.microsoft.MatMulIntegerToFloat(q, w, scale, scales, zero, zeros, bias)
            c = com.microsoft.QGemm<alpha = 0.5>(q, scale, zero, w, scales, zeros, sums)
            d = com.microsoft.QuantizeLinear(x, scale, zero)
            e = com.microsoft.QLinearWhere(mask, q, scale, zero, d, other, zero, other, zero)
            cube = Reshape(q, shape)
            f = com.microsoft.QLinearSoftmax<opset = 11>(cube, scale, zero, step, none)
        }""",
        w=net.bytes((21, 7), np.int8) // 2,
        scales=np.linspace(0.01, 0.02, 7, dtype=np.float32),
        zeros=np.arange(7, dtype=np.int8),
        bias=(7,),
        sums=np.arange(7, dtype=np.int32) * 100,
        scale=np.float32(0.03),
        other=np.float32(0.07),
        zero=np.uint8(100),
        shape=[3, 3, 7],
        step=np.float32(1 / 256),
        none=np.uint8(0),
    )
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, tmp_path / "model.onnx")
    x = net.random.normal(size=(3, 21)).astype(np.float32)
    inputs = [x, net.bytes(x.shape, np.uint8), x > 0.3]
    got = run_archive(cli, pack(tmp_path / "model.onnx", *ONE_VARIANT), inputs, tmp_path)
    for mine, theirs in zip(got, reference(model, inputs), strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("QGemm(q, s, z, q, s, z, , s)", "both a scale and a zero point"),
        ("QLinearAdd(q, s, z, q, s, z)", "input 6, a scale, is missing"),
        (
            "QLinearAveragePool<kernel_shape = [2], ceil_mode = 1, count_include_pad = 1>"
            "(q, s, z, s)",
            "quantise in the QDQ form",
        ),
    ],
)
def test_what_onnx_runtime_would_answer_otherwise_is_refused(cli, tmp_path, node, words):
    text = f"(uint8[3, 3] q) => (uint8[] y) {{ y = com.microsoft.{node} }}"
    model = graph(text, s=np.float32(0.5), z=np.uint8(3))
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, tmp_path / "model.onnx")
    assert words in cli("pack", tmp_path / "model.onnx", "-o", tmp_path / "a", status=1).stderr
