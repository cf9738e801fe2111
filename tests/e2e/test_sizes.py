"""Sizes that vary within bounds, threads within a call, and weights that are stored once."""

import json
import os
import subprocess
from pathlib import Path

import fatmodel
import jax
import jax.numpy as jnp
import numpy as np
import onnx.numpy_helper
import onnx.parser
import onnxruntime
import pytest

BUILD = Path(os.environ.get("FATMODEL_BUILD", "build"))
RANDOM = np.random.default_rng(0)

CACHE = """
<ir_version: 8, opset_import: ["" : 18]>
g (float[batch, seq, 32] x, float[batch, past, 32] cache, float[batch, 1, total] mask)
    => (float[batch, seq, 32] y, float[batch, all, 32] keys) {
    keys = Concat<axis = 1>(cache, x)
    turned = Transpose<perm = [0, 2, 1]>(keys)
    scores = MatMul(x, turned)
    masked = Add(scores, mask)
    weights = Softmax(masked)
    mixed = MatMul(weights, keys)
    shape = Shape(x)
    y = Reshape(mixed, shape)
}
"""
BOUNDS = {"seq": (1, 70), "past": (0, 500), "total": (1, 540)}


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def pack(model, path, **options):
    return fatmodel.pack(model, path, variants=["x86-64-v3"], **options)


def run(*arguments):
    command = [BUILD / "fatmodel", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def cache_inputs(seq, past, rows=2):
    return floats(rows, seq, 32), floats(rows, past, 32), floats(rows, 1, past + seq)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    onnx.save(onnx.parser.parse_model(CACHE), folder / "cache.onnx")
    return pack(folder / "cache.onnx", folder / "cache.fatm", dims=BOUNDS)


@pytest.mark.parametrize(("seq", "past"), [(1, 0), (21, 500)])
def test_a_growing_cache_has_the_bits_of_a_fixed_one(cache, tmp_path, seq, past):
    dims = {"seq": seq, "past": past, "total": seq + past}
    fixed = fatmodel.load(pack(cache.with_suffix(".onnx"), tmp_path / "fixed.fatm", dims=dims))
    inputs = cache_inputs(seq, past)
    for threads in 1, 3:
        for got, want in zip(
            fatmodel.load(cache, threads=threads)(*inputs), fixed(*inputs), strict=True
        ):
            np.testing.assert_array_equal(got, want, strict=True)


def test_bad_sizes_are_named(cache):
    model = fatmodel.load(cache)
    assert model.dims == BOUNDS
    assert model.inputs[0].shape == (None, "seq", 32)
    with pytest.raises(
        ValueError, match="the size seq is 71, but the archive was packed for 1 to 70"
    ):
        model(*cache_inputs(71, 0))
    x, past, _ = cache_inputs(3, 4)
    with pytest.raises(ValueError, match=r"total is 9, but must be \w+ \+ \w+, which is 7"):
        model(x=x, cache=past, mask=floats(2, 1, 9))


def test_commands_take_sizes_from_the_files(cache, tmp_path):
    inputs = cache_inputs(5, 11)
    files = [tmp_path / f"{name}.npy" for name in ("x", "cache", "mask")]
    for file, array in zip(files, inputs, strict=True):
        np.save(file, array)
    named = [f"{file.stem}={file}" for file in reversed(files)]
    assert run("run", cache, *named, "--threads", 2, "-o", tmp_path / "out").returncode == 0
    np.testing.assert_array_equal(
        np.load(tmp_path / "out/output_0.npy"), fatmodel.load(cache)(*inputs)[0]
    )
    assert run("verify", "--strict", cache).returncode == 0
    assert run("bench", cache, *files, "--seconds", 0.01).returncode == 0
    assert "float32[batch, seq, 32]" in run("inspect", cache).stdout
    size = json.loads(run("inspect", cache, "--json").stdout)["sizes"][1]
    assert size == {"name": "seq", "formula": None, "min": 1, "max": 70}
    np.save(files[1], floats(2, 501, 32))
    refused = run("run", cache, *files, "-o", tmp_path / "none")
    assert "the size past is 501" in refused.stderr
    assert not (tmp_path / "none").exists()


def test_every_variant_gives_the_same_bits_on_threads(cache, tmp_path):
    archive = fatmodel.pack(cache.with_suffix(".onnx"), tmp_path / "all.fatm", dims=BOUNDS)
    inputs = cache_inputs(37, 150, rows=1)
    files = [tmp_path / f"{index}.npy" for index in range(3)]
    for file, array in zip(files, inputs, strict=True):
        np.save(file, array)
    native, arm = [BUILD / "fatmodel"], ["qemu-aarch64", BUILD / "aarch64/fatmodel"]
    for command, variant in (native, "x86-64"), (arm, "armv8"), (arm, "armv8.2"):
        flags = ["--variant", variant, "--threads", "2", "-o", tmp_path / variant]
        subprocess.run([*command, "run", archive, *files, *flags], check=True)
        got = np.load(tmp_path / variant / "output_0.npy")
        np.testing.assert_array_equal(got, fatmodel.load(cache)(*inputs)[0])


def test_an_exported_object_takes_sizes(cache, tmp_path):
    dims = [f"--dim={name}={low}..{high}" for name, (low, high) in BOUNDS.items()]
    done = run(
        "export",
        cache.with_suffix(".onnx"),
        *dims,
        "--target=x86_64-linux-gnu",
        "--name",
        "cache",
        "-o",
        tmp_path,
    )
    assert done.returncode == 0, done.stderr
    (tmp_path / "main.c").write_text("""
        #include "cache.h"
        static unsigned char scratch[CACHE_SCRATCH_SIZE];
        int main(void) {
            int64_t good[] = {1, 3, 4, -1}, bad[] = {1, 3, 4, 8};
            return cache_self_test(scratch) || cache_complete_sizes(good) || good[3] != 7 ||
                   !cache_complete_sizes(bad);
        }""")
    subprocess.run(["cc", "main.c", "cache.o", "-o", "main"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "main"], check=True)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_survive_fork(cache):
    model, inputs = fatmodel.load(cache, threads=2), cache_inputs(70, 300)
    want = model(*inputs)[0]
    if (child := os.fork()) == 0:
        same = np.array_equal(model(*inputs)[0], want)
        del model
        os._exit(0 if same else 1)
    assert os.waitpid(child, 0)[1] == 0


def halved(row):
    return jax.lax.while_loop(lambda v: jnp.abs(v).max() > 0.5, lambda v: v / 2, row)


@pytest.mark.parametrize(
    ("function", "shape", "dims"),
    [
        (lambda x: x[jnp.arange(x.shape[0]), x.argmax(1)], "b, 6", {}),
        (lambda x: jax.lax.map(jnp.tanh, x), "b, 6", {"b": (1, 99)}),
        (jax.vmap(halved), "b, 6", {"b": (1, 99)}),
        (lambda x: jnp.cumsum(x[1:] - x.mean(0), 0).reshape(-1, 12), "2*b + 1, 6", {"b": (1, 49)}),
    ],
)
def test_jax_programs_at_any_size(tmp_path, function, shape, dims):
    options = {"example_args": (floats(3, 6),), "shapes": (shape,), "dims": dims}
    model = fatmodel.load(pack(function, tmp_path / "f.fatm", **options))
    for x in floats(3, 6), floats(77, 6):
        np.testing.assert_allclose(model(x), function(x), atol=1e-4)


def test_a_size_may_be_as_long_as_a_recording(tmp_path):
    def centred(x):
        y = jax.lax.reduce_window(x, 0.0, jax.lax.add, (3,), (2,), "SAME")
        return jax.nn.softmax(y - x.mean())

    options = {"example_args": (floats(9),), "shapes": ("n",), "dims": {"n": (1, 5_000_000)}}
    model = fatmodel.load(pack(centred, tmp_path / "f.fatm", **options))
    for x in floats(1), floats(1001):
        np.testing.assert_allclose(model(x), centred(x), rtol=1e-4)


def enlargement(mode, mapping, target):
    return onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 18]>
        g (float[b, 2, h, w] x) => (float[b, 2, H, W] y) {{
            scales = Constant<value_floats = [1.0, 1.0, 2.0, 3.0]>()
            factors = Constant<value_ints = [1, 1, 2, 3]>()
            shape = Shape(x)
            sizes = Mul(shape, factors)
            y = Resize<mode = "{mode}", coordinate_transformation_mode = "{mapping}">(x, {target})
        }}""")


@pytest.mark.parametrize(
    "how",
    [
        ("nearest", "half_pixel", ", scales"),
        ("nearest", "asymmetric", ", , sizes"),
        ("linear", "pytorch_half_pixel", ", , sizes"),
        ("cubic", "half_pixel", ", scales"),
    ],
)
def test_a_picture_of_any_size_is_enlarged(tmp_path, how):
    graph = enlargement(*how)
    model = fatmodel.load(pack(graph, tmp_path / "a.fatm", dims={"h": (1, 9), "w": (1, 20)}))
    peer = onnxruntime.InferenceSession(graph.SerializeToString())
    for height, width in (1, 1), (9, 20), (2, 3), (5, 17):
        x = floats(3, 2, height, width)
        np.testing.assert_allclose(model(x), peer.run(None, {"x": x})[0], atol=1e-4, strict=True)
    fixed = fatmodel.load(pack(graph, tmp_path / "fixed.fatm", dims={"h": height, "w": width}))
    np.testing.assert_array_equal(model(x), fixed(x))


def test_aligned_corners_need_a_number(tmp_path):
    graph = enlargement("linear", "align_corners", ", , sizes")
    with pytest.raises(fatmodel.PackError, match="the size 'h', which must be fixed"):
        pack(graph, tmp_path / "a.fatm", dims={"h": (1, 9), "w": 4})


def test_an_op_that_needs_a_number_names_the_size(tmp_path):
    options = {"example_args": (floats(3, 3),), "shapes": ("n, n",), "dims": {"n": (1, 9)}}
    with pytest.raises(fatmodel.PackError, match="the size 'n', which must be fixed"):
        pack(jnp.linalg.cholesky, tmp_path / "f.fatm", **options)


@pytest.mark.parametrize(
    ("first_use", "width"),
    [("Gather(table, ids)", 96), ("MatMul(x, table)", 96), ("MatMul(x, table)", 99)],
)
def test_tied_weights_are_stored_once(tmp_path, first_use, width):
    table, x, ids = floats(3001, width), floats(9, 3001), np.array([0, 17, 3000, -1, *range(5)])
    graph = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 18]>
        g (int64[b] ids, float[b, 3001] x) => (float[b, 3001] y) {{
            hidden = {first_use}
            y = MatMul(hidden, turned)
        }}""")
    for name, array in ("table", table), ("turned", table.T.copy()):
        graph.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    archive = pack(graph, tmp_path / "tied.fatm")
    assert (
        json.loads(run("inspect", archive, "--json").stdout)["facts"]["weight_bytes"]
        < 1.05 * table.nbytes
    )
    hidden = table[ids] if "Gather" in first_use else x @ table
    np.testing.assert_allclose(
        fatmodel.load(archive)(ids, x), hidden @ table.T, rtol=1e-3, atol=1e-2
    )
