"""The variants that few build hosts can run give the baseline's bits, in every kernel."""

import json
import os

import jax
import lightgbm
import numpy as np
import pytest
import xgboost
from bochs import CPUS, Machine

LENGTHS = [1, 2, 47, 100, 129, 300, 530]
# Rounds, leaves, features and classes, which between them select every forest kernel.
SHAPES = [(40, 31, 5, 1), (12, 64, 3, 4), (140, 24, 60, 1), (40, 200, 20, 1), (3, 700, 4, 1)]


def same_bits(got, want):
    return got.tobytes() == want.tobytes() or np.array_equal(got, want, equal_nan=True)


def train(folder, library, rounds, leaves, features, classes):
    random = np.random.default_rng(leaves)
    x = random.normal(size=(1500, features))
    x[:, 0] = random.integers(0, 60, len(x))
    y = random.integers(0, max(classes, 2), len(x))
    x[random.random(x.shape) < 0.03] = np.nan
    if library == "lightgbm":
        options = {"num_leaves": leaves, "min_data_in_leaf": 1, "num_class": classes, "verbose": -1}
        options["objective"] = "multiclass" if classes > 1 else "binary"
        data = lightgbm.Dataset(x, y, categorical_feature=[0] if features < 10 else [])
        lightgbm.train(options, data, rounds).save_model(folder / "model.txt")
        return folder / "model.txt", x
    options = {"max_leaves": leaves, "max_depth": 0, "grow_policy": "lossguide", "eta": 0.05}
    if classes > 1:
        options |= {"objective": "multi:softprob", "num_class": classes}
    xgboost.train(options, xgboost.DMatrix(x, y), rounds).save_model(folder / "model.ubj")
    return folder / "model.ubj", x.astype(np.float32)


def predict(cli, archive, rows, folder, variant):
    np.save(folder / "rows.npy", rows)
    (folder / "out.npy").unlink(missing_ok=True)
    cli("predict", archive, folder / "rows.npy", "-o", folder / "out.npy", "--variant", variant)
    return np.load(folder / "out.npy")


def check_forest(cli, archive, rows, folder):
    rows = np.resize(rows, (LENGTHS[-1], rows.shape[1]))
    want = predict(cli, archive, rows, folder, "x86-64")
    machine = Machine(folder)
    machine.load(archive)
    for length in LENGTHS:
        machine.predict(rows[:length], want[:length])
    for length, [got] in zip(LENGTHS, machine.run(), strict=True):
        assert same_bits(got, want[:length]), length
    return want


def check_program(cli, archive, paths, folder, variant="x86-64-v4"):
    cli("run", archive, *paths, "-o", folder, "--variant", "x86-64")
    facts = json.loads(cli("inspect", archive, "--json").stdout)
    inputs = [np.load(path) for path in paths]
    want = [np.load(folder / f"output_{i}.npy") for i in range(len(facts["outputs"]))]
    pairs = zip(facts["inputs"], inputs, strict=True)
    batch = next((len(array) for spec, array in pairs if spec["shape"][:1] == [-1]), 1)
    machine = Machine(folder, variant)
    machine.load(archive)
    machine.call(inputs, batch, want)
    [got] = machine.run()
    assert all(same_bits(*pair) for pair in zip(got, want, strict=True))


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_forest(cli, qemu, pack, tmp_path, library, shape):
    model, rows = train(tmp_path, library, *shape)
    archive = pack(model, "--variants", "x86-64-v4,armv8")
    want = check_forest(cli, archive, rows, tmp_path)
    for length in (2, 100, 530):
        got = predict(qemu("cortex-a53"), archive, rows[:length], tmp_path, "armv8")
        assert same_bits(got, want[:length]), length


@pytest.mark.parametrize("features", [30, 120])
def test_arm_scans_rows_of_two_and_of_eight_windows(cli, qemu, pack, tmp_path, features):
    model, rows = train(tmp_path, "lightgbm", 140, 24, features, 1)
    archive = pack(model, "--variants", "x86-64,armv8")
    want = predict(cli, archive, rows[:2], tmp_path, "x86-64")
    assert same_bits(predict(qemu("cortex-a53"), archive, rows[:2], tmp_path, "armv8"), want)


def test_tensor_program(cli, pack, tmp_path):
    random = np.random.default_rng(0)
    filters, weights = (random.normal(size=s).astype(np.float32) for s in [(19, 3, 3, 3), (19, 70)])

    def network(images):
        hidden = jax.nn.gelu(jax.lax.conv(images, filters, (1, 1), "SAME")).max((2, 3))
        return jax.nn.softmax(jax.numpy.tanh(hidden) @ weights), hidden.argsort()

    images = random.normal(size=(5, 3, 11, 21)).astype(np.float32)
    np.save(tmp_path / "images.npy", images)
    (tmp_path / "model.mlir").write_text(jax.jit(network).lower(images).as_text())
    archive = pack(tmp_path / "model.mlir", "--variants", "x86-64-v4")
    check_program(cli, archive, [tmp_path / "images.npy"], tmp_path)


@pytest.mark.parametrize("variant", CPUS)
def test_products_of_bytes(cli, pack, tmp_path, variant):
    random = np.random.default_rng(0)
    filters = random.integers(-128, 128, (37, 6, 3, 3), np.int8)
    small, few = (random.integers(-64, 65, (126, columns), np.int8) for columns in (72, 4))

    def network(images):
        rows = images.reshape(-1, 126)
        sums = [jax.lax.dot(rows, each, preferred_element_type=np.int32) for each in (small, few)]
        return jax.lax.conv(images, filters, (1, 1), "SAME", preferred_element_type=np.int32), sums

    images = random.integers(-128, 128, (2, 6, 11, 21), np.int8)
    np.save(tmp_path / "images.npy", images)
    (tmp_path / "model.mlir").write_text(jax.jit(network).lower(images).as_text())
    archive = pack(tmp_path / "model.mlir", "--variants", variant)
    check_program(cli, archive, [tmp_path / "images.npy"], tmp_path, variant)
    for i, want in enumerate(jax.tree.leaves(network(images))):
        np.testing.assert_array_equal(np.load(tmp_path / f"output_{i}.npy"), want, strict=True)


@pytest.mark.skipif("FATMODEL_CORPUS" not in os.environ, reason="FATMODEL_CORPUS is not set")
def test_corpus(cli, pack, shared, tmp_path):
    """FATMODEL_CORPUS is a pattern such as "tensors/*"."""
    failures = []
    models = sorted(shared.glob(f"corpus/{os.environ['FATMODEL_CORPUS']}/model.*"))
    assert models, "FATMODEL_CORPUS matches no case"
    for model in models:
        case = model.parent
        facts = json.loads((case / "case.json").read_text()) if case.parent.name != "bench" else {}
        dims = [f"--dim={name}={size}" for name, size in facts.get("dims", {}).items()]
        archive = pack(model, "--variants", "x86-64-v4", *dims)
        inputs = sorted(case.glob("input_*.npy"), key=lambda path: int(path.stem[6:]))
        rows = [*case.glob("input.npy"), *case.glob("rows.npy")]
        try:
            if rows and "leaves" in cli("inspect", archive, "--json").stdout:
                check_forest(cli, archive, np.load(rows[0]), tmp_path)
            else:
                check_program(cli, archive, inputs or rows, tmp_path)
        except AssertionError:
            failures.append(case.name)
    assert not failures
