"""The answers that pack stores for verify, where variants do not promise the same bits."""

import struct
import tarfile

import numpy as np
import onnx
import pytest
from ir_models import compile_c
from onnx import numpy_helper, parser

WITHOUT_FMA = {"FATMODEL_DISABLE": "fma"}
NOTHING = "the archive stores no answers to compare"


def save_layer(path, step):
    """A quantiser turns a product's last bit into a whole step. In a large network some value
    always lies on the edge between two. Here a step as fine as a last bit puts many there."""
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g (float[N, 32] x) => (float[N, 16] y) {
            product = MatMul(x, w)
            steps = Div(product, step)
            whole = Round(steps)
            y = Mod<fmod = 1>(whole, levels)
        }""")
    weights = {"w": np.random.default_rng(0).normal(size=(32, 16)), "step": step, "levels": 256}
    for name, values in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(values, "f4"), name))
    onnx.save(model, path)
    return path


@pytest.fixture(scope="module")
def touchy(tmp_path_factory):
    return save_layer(tmp_path_factory.mktemp("touchy") / "model.onnx", 2.0**-22)


def bound_variants(archive):
    """The `variants` field of each check."""
    with tarfile.open(archive) as tar:
        checks = [tar.extractfile(name).read() for name in tar.getnames() if "check-" in name]
    return [struct.unpack_from("<Q", check, 32)[0] for check in checks]


def test_each_group_that_agrees_has_a_probe(cli, runners, touchy, tmp_path):
    archive = tmp_path / "m.fatm"
    assert cli("pack", touchy, "--relaxed", "-o", archive).stderr == ""
    assert bound_variants(archive) == [0b000011, 0b111100]
    for variant, start in runners(archive).items():
        lines = start("verify", archive, "--strict", "--variant", variant).stdout.splitlines()
        assert lines[-1].split() == [variant, "ok"]


def test_a_host_without_fma_writes_the_same_bytes(cli, pack, touchy, tmp_path):
    flags = ("--relaxed", "--variants", "x86-64-v3,armv8")
    cli("pack", touchy, *flags, "-o", tmp_path / "m.fatm", env=WITHOUT_FMA)
    assert (tmp_path / "m.fatm").read_bytes() == pack(touchy, *flags).read_bytes()
    assert bound_variants(tmp_path / "m.fatm") == [0b001, 0b110]


def test_an_archive_for_another_architecture_has_its_own_answers(qemu, pack, touchy):
    archive = pack(touchy, "--relaxed", "--variants", "armv8")
    qemu("cortex-a53")("verify", archive, "--strict")


def test_variants_that_are_close_share_a_probe(pack, tmp_path):
    coarse = save_layer(tmp_path / "model.onnx", 1)
    assert bound_variants(pack(coarse, "--relaxed", "--variants", "x86-64-v3")) == [0]


def test_an_export_stores_only_answers_that_all_its_code_gives(cli, touchy, tmp_path):
    flags = ("--relaxed", "--name", "m", "-o", tmp_path)
    assert "no self-test" in cli("export", touchy, "--target", "x86_64-linux-gnu", *flags).stderr
    assert "always returns 10" in (tmp_path / "m.h").read_text()
    assert cli("export", touchy, "--target", "aarch64-linux-gnu", *flags).stderr == ""
    assert "Runs stored inputs" in (tmp_path / "m.h").read_text()


def test_strict_fails_where_nothing_is_compared(cli, pack, tmp_path):
    source = (
        """void kernel(const float *x, float *y) { for (int i = 0; i < 4; i++) y[i] = x[i]; }"""
    )
    archive = pack(compile_c(tmp_path, source, probe=False), "--variants", "x86-64")
    assert NOTHING in cli("verify", archive).stdout
    done = cli("verify", archive, "--strict", status=1)
    assert "x86-64     FAILED" in done.stdout
    assert NOTHING in done.stderr


def test_ir_whose_variants_disagree_binds_only_those_that_ran(cli, qemu, tmp_path):
    """The result is the rounding error of a product, which only a fused multiply-add sees."""
    source = """void kernel(const float *x, float *y) {
        for (int i = 0; i < 4; i++) {
            volatile float rounded = x[i] * 0.7f;
            y[i] = (x[i] * 0.7f - rounded) * 1e9f;
        } }"""
    archive = tmp_path / "m.fatm"
    flags = ("--relaxed", "--variants", "x86-64-v3,armv8", "-o", archive)
    done = cli("pack", compile_c(tmp_path, source), *flags)
    if cli("select", archive).stdout != "x86-64-v3\n":
        pytest.skip("this host has no FMA")
    assert "no probe is stored for armv8" in done.stderr
    assert bound_variants(archive) == [0b001, 0b010]
    cli("verify", archive, "--strict")
    assert NOTHING in qemu("cortex-a53")("verify", archive, "--strict", status=1).stderr
