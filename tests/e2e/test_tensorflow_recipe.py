"""TensorFlow's own formats are refused with a recipe, and the recipe works.

`make test-tensorflow` runs this, with FATMODEL_TENSORFLOW_PYTHON set to TensorFlow's Python.
"""

import os

import numpy as np
import pytest

PYTHON = os.environ.get("FATMODEL_TENSORFLOW_PYTHON")
RECIPE = "docs/examples/tensorflow_to_stablehlo.py"

pytestmark = pytest.mark.skipif(not PYTHON, reason="`make test-tensorflow` runs this")


@pytest.fixture(scope="module")
def models(run, root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensorflow")
    run(PYTHON, root / "tests/e2e/make_tensorflow_models.py", folder)
    return folder


@pytest.mark.parametrize(
    ("name", "kind", "flags"),
    [
        ("model.keras", "Keras", []),
        ("model.h5", "Keras", []),
        ("saved", "SavedModel", []),
        ("frozen.pb", "GraphDef", ["--inputs", "x:0", "--outputs", "Identity:0"]),
    ],
)
def test_recipe(name, kind, flags, models, run, cli, root, tmp_path):
    text, archive = tmp_path / "model.mlir", tmp_path / "model.fatm"
    refusal = cli("pack", models / name, "-o", archive, status=1).stderr
    assert kind in refusal
    assert RECIPE in refusal
    run(PYTHON, root / RECIPE, models / name, text, "--batch", 3, *flags)
    cli("pack", text, "-o", archive, "--variants", "x86-64")
    cli("run", archive, models / "x.npy", "-o", tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), np.load(models / "y.npy"), 1e-4)
