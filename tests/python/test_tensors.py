"""Packing JAX functions, calling tensor programs and binding by name, also with `fatmodel run`."""

import json
import os

import fatmodel
import jax
import jax.numpy as jnp
import numpy as np
import pytest

X = np.arange(6, dtype=np.float32).reshape(2, 3)
FEATURES = {"node_count": np.array([3], np.int32), "cost": np.array([1.5], np.float32)}


def packed(factory, function, *example_args, **options):
    path = factory.mktemp("tensor") / "model.fatm"
    return fatmodel.pack(function, path, example_args=example_args, variants="x86-64", **options)


def policy(features, unused, gain):
    return {"score": features["cost"] * gain, "big": features["node_count"] > 2}


@pytest.fixture(scope="module")
def policy_archive(tmp_path_factory):
    return packed(tmp_path_factory, policy, FEATURES, X, 2.0)


@pytest.fixture(scope="module")
def batched_archive(tmp_path_factory):
    def weigh(x, w):
        return x * w[:, None] + 1

    return packed(tmp_path_factory, jax.jit(weigh), X, X[:, 0], shapes=("b, 3", "b"))


@pytest.fixture(scope="module")
def model(policy_archive):
    return fatmodel.load(policy_archive)


@pytest.fixture(scope="module")
def batched(batched_archive):
    return fatmodel.load(batched_archive)


def as_lists(outputs):
    return [output.tolist() for output in outputs]


def test_unused_arguments_stay_and_pytrees_flatten(model):
    names = ["features['cost']", "features['node_count']", "unused", "gain"]
    assert [spec.name for spec in model.inputs] == names
    assert model.inputs[2] == ("unused", "float32", (2, 3))
    for arguments in (
        (FEATURES, X, 4),
        (jax.tree.map(jnp.asarray, FEATURES), X.tolist(), np.float32(4)),
        (FEATURES["cost"], FEATURES["node_count"], X, np.array(4, np.float32)),
    ):
        assert as_lists(model(*arguments)) == [[True], [6.0]]


@pytest.mark.parametrize("size", [0, 1, 5, 1000])
def test_any_batch_in_any_layout(batched, size):
    x = np.random.default_rng(0).normal(size=(size, 3)).astype(np.float32)
    assert batched.inputs[0].shape == (None, 3)
    for given in (x, np.asfortranarray(x), x.astype(">f4")):
        got = batched(given, x[:, 1])
        assert got.dtype == np.float32
        assert np.array_equal(got, x * x[:, 1:2] + 1)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ((X,), TypeError, "takes 2 inputs"),
        ((X.astype(float), X[:, 0]), TypeError, r"input 0 \(x\) must be float32\[batch, 3\]"),
        ((X.view(np.int32), X[:, 0].copy()), TypeError, "but is int32"),
        ((X.T, X[0]), ValueError, r"but is float32\[3, 2\]"),
        ((X, X[0]), ValueError, r"batch of 2, but input 1 \(w\) has a batch of 3"),
    ],
)
def test_wrong_inputs_are_refused(batched, arguments, error, cause):
    with pytest.raises(error, match=cause):
        batched(*arguments)


def test_a_fraction_is_not_cut_to_an_integer(model):
    with pytest.raises(TypeError, match="node_count"):
        model([1.0], [2.5], X, 1)


def test_dims_fix_a_symbolic_size(tmp_path_factory):
    with pytest.raises(fatmodel.PackError, match="--dim"):
        packed(tmp_path_factory, jnp.flip, X, shapes=("2, n",))
    model = fatmodel.load(packed(tmp_path_factory, jnp.flip, X, shapes=("2, n",), dims={"n": 3}))
    assert np.array_equal(model(X), np.flip(X))


def test_half_floats_and_keys(tmp_path_factory):
    def function(brain, half, key):
        return brain * 2, half + 1, jax.random.bits(key)

    arguments = X.astype(jnp.bfloat16), X.astype(np.float16), jax.random.key(7)
    model = fatmodel.load(packed(tmp_path_factory, function, *arguments))
    for got, want in zip(model(*arguments), function(*arguments), strict=True):
        assert got.dtype == want.dtype
        assert np.array_equal(got, want)
    with pytest.raises(TypeError, match="bfloat16"):
        model(arguments[1], *arguments[1:])


def test_a_call_by_name_reports_what_it_ignores(model):
    with pytest.warns(UserWarning, match="'newer'"):
        assert as_lists(model(newer=X, gain=2, unused=X, **FEATURES)) == [[True], [3.0]]
    assert as_lists(model([1.0], [0], X, gain=2)) == [[False], [2.0]]
    with pytest.raises(ValueError, match="node_count"):
        model(cost=FEATURES["cost"], unused=X, gain=2)


def test_binding_refuses_values_that_it_would_change(model):
    import pandas

    binding = fatmodel.Binding('\ufeff[{"name": "n", "type": "int32_t", "shape": [2, 2]}]')
    binding["n"] = np.int64(7)
    with pytest.raises(OverflowError, match="'n' is int32"):
        binding["n"] = np.int64(2**40)
    with pytest.raises(ValueError, match="'n' has shape"):
        binding["n"] = [1, 2]
    assert (binding["n"] == 7).all()
    with pytest.raises(TypeError, match="'cost' has a category type"):
        model(cost=pandas.Series([10], dtype="category"))


def test_binding_and_trace(model, tmp_path):
    specs = [
        {"name": "newer", "type": "int64_t", "shape": [2]},
        {"name": "node_count", "type": "int32_t", "shape": [1]},
        {"name": "cost", "type": "float", "shape": [1]},
        {"name": "unused", "type": "float", "shape": [2, 3]},
        {"name": "gain", "type": "float", "shape": []},
    ]
    binding = model.bind(json.dumps({"features": specs}))
    assert binding.ignored == ("newer",)
    cost = binding["cost"]
    with binding.trace(tmp_path / "trace.npy"):
        for step in range(3):
            cost[0] = step
            assert binding.run(gain=10, newer=[step, 7])[1] == 10 * step
    trace = np.load(tmp_path / "trace.npy")
    assert trace["features"]["newer"].tolist() == [[0, 7], [1, 7], [2, 7]]
    del binding
    assert cost[0] == 2
    with pytest.raises(ValueError, match=r"'cost' is float64\[1\]"):
        model.bind([(spec["name"], float, spec["shape"]) for spec in specs])


def test_integer_features_feed_forest_columns(example, pack):
    forest = fatmodel.load(pack(example / "model.txt"))
    binding = forest.bind([(name, "int16", ()) for name in ("new", *forest.feature_names[::-1])])
    row = [40, 2, 8, 5, 0, 3]
    got = binding.run(**dict(zip(forest.feature_names, row, strict=True)))
    assert got.ravel() == forest.predict([row])
    assert binding.ignored == ("new",)


@pytest.fixture
def run_files(cli, tmp_path):
    """Saves arrays, each alone or as (name, array), and gives them to `fatmodel run`."""

    def run(archive, *inputs, flags=(), status=0):
        words = []
        for index, given in enumerate(inputs):
            name, array = given if isinstance(given, tuple) else (None, given)
            path = tmp_path / f"step={index}.npy"
            np.save(path, array)
            words.append(f"{name}={path}" if name else path)
        return cli("run", archive, *words, "-o", tmp_path / "new/out", *flags, status=status)

    return run


def test_run_takes_any_order_of_bytes_and_axes(run_files, batched_archive, tmp_path):
    for x in (np.asfortranarray(X).astype(">f4"), X[:0]):
        run_files(batched_archive, x, x[:, 1])
        assert np.array_equal(np.load(tmp_path / "new/out/output_0.npy"), x * x[:, 1:2] + 1)


def test_run_by_name(run_files, policy_archive, tmp_path):
    named = [("gain", np.float32(2)), ("newer", X), ("unused", X), *FEATURES.items()]
    done = run_files(policy_archive, *named, flags=["--trace", tmp_path / "trace.npy"])
    assert "'newer'" in done.stderr
    assert as_lists(np.load(tmp_path / f"new/out/output_{i}.npy") for i in (0, 1)) == [[True], [3]]
    assert np.array_equal(np.load(tmp_path / "trace.npy")["features"]["newer"], [X])
    assert "'gain'" in run_files(policy_archive, *named[1:], status=1).stderr


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ((X,), "takes 2 inputs"),
        ((X.astype(float), X[:, 0]), "input 0 (x) must be float32[batch, 3]"),
        ((X, X[0]), "batch of 3"),
        ((X, ("w", X)), "'w' is float32[2, 3]"),
    ],
)
def test_run_refuses_wrong_inputs(run_files, batched_archive, tmp_path, inputs, cause):
    assert cause in run_files(batched_archive, *inputs, status=1).stderr
    assert not (tmp_path / "new").exists()


def test_run_replaces_all_outputs_or_none(run_files, policy_archive, tmp_path):
    folder = tmp_path / "new/out"
    (folder / "output_1.npy").mkdir(parents=True)
    (folder / "output_0.npy").write_text("old")
    inputs = FEATURES["cost"], FEATURES["node_count"], X, np.float32(1)
    assert "output_1.npy" in run_files(policy_archive, *inputs, status=1).stderr
    assert (folder / "output_0.npy").read_text() == "old"
    assert len(os.listdir(folder)) == 2


def test_a_call_takes_dlpack_and_complex_arrays(tmp_path):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    z = np.complex64([1, 2j, 3, -1 - 1j])
    path = fatmodel.pack(jnp.fft.fft, tmp_path / "a.fatm", example_args=(z,), variants="x86-64")
    model = fatmodel.load(path)
    for given in z, np.repeat(z, 2)[::2], Foreign(z):
        np.testing.assert_allclose(model(given).view(z.dtype)[..., 0], np.fft.fft(z), 1e-6)
