"""Contributions have the same bits on every variant, and in every exported object."""

import lightgbm
import numpy as np
import pytest
from test_export import CORTEX_M, RUNNABLE, Case, drive, export, link_driver


@pytest.fixture(scope="module")
def case(cli, pack, tmp_path_factory):
    """Three classes, categories, gaps, and paths of over 8 features. 35 rows use both kernels."""
    folder, random = tmp_path_factory.mktemp("contributions"), np.random.default_rng(0)
    rows = random.normal(size=(1500, 14))
    rows[:, 0] = random.integers(0, 60, len(rows))
    target = np.digitize(rows[:, 1:].sum(axis=1) + rows[:, 0] % 5, [0, 3])
    rows[random.random(rows.shape) < 0.05] = np.nan
    parameters = {"objective": "multiclass", "num_class": 3, "num_leaves": 120, "verbose": -1}
    parameters |= {"min_data_in_leaf": 2, "min_data_per_group": 5, "num_threads": 1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(rows, target, categorical_feature=[0]), 1)
    booster.save_model(model := folder / "model.txt")
    np.save(folder / "rows.npy", rows := rows[:35])
    archive = pack(model, "--contributions")
    cli("predict", archive, folder / "rows.npy", "--contributions", "-o", folder / "out.npy")
    values = np.load(folder / "out.npy")
    np.testing.assert_allclose(values, booster.predict(rows, pred_contrib=True), atol=1e-13)
    return Case(model, [rows], len(rows), [values])


def test_every_variant(case, pack, runners, tmp_path):
    archive, rows = pack(case.model, "--contributions"), case.model.with_name("rows.npy")
    for variant, runner in runners(archive).items():
        out = tmp_path / f"{variant}.npy"
        runner("predict", archive, rows, "--contributions", "--variant", variant, "-o", out)
        assert np.load(out).tobytes() == case.outputs[0].tobytes(), variant


@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "armv7-linux-gnueabihf", CORTEX_M])
def test_an_exported_object(case, cli, run, root, tmp_path, target):
    export(cli, case.model, target, tmp_path, "--contributions")
    header = (tmp_path / "model.h").read_text()
    assert "#define MODEL_CONTRIBUTIONS_WIDTH 45\n" in header
    driver = link_driver(run, root, case, target, tmp_path)
    for emulator, variant in RUNNABLE[target][1].items():
        assert drive(run, emulator, driver) == [variant, "000000", case.outputs[0].tobytes().hex()]
