"""The package away from the checkout: installed from a wheel, and on a Dask cluster."""

import shutil
import sys
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

PREDICT = """if True:
    import fatmodel, numpy
    assert "site-packages" in fatmodel.__file__
    got = fatmodel.load("model.fatm").predict(numpy.load("rows.npy"))
    numpy.testing.assert_allclose(got, numpy.load("expected.npy"), rtol=1e-14)
"""


@pytest.fixture
def wheel(build):
    """tests/wheels has the full wheel, and the runtime wheels of other platforms."""
    return max(build.glob("wheels/fatmodel_runtime-*.whl"), key=lambda path: path.stat().st_mtime)


@pytest.fixture
def inside(run, wheel, example, tmp_path):
    """Runs a program of a new environment that holds NumPy and the wheel alone."""
    venv.create(tmp_path / "env", symlinks=True)
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (next(tmp_path.glob("env/lib/*/site-packages")) / folder.name).symlink_to(folder)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python"]
    run(*pip, "install", "--no-index", "--no-compile", wheel, env={"PYTHONPATH": ""})
    work = shutil.copytree(example, tmp_path / "work")

    def run_there(program, *arguments, **options):
        program = tmp_path / "env/bin" / program
        return run(program, *arguments, cwd=work, env={"PYTHONPATH": ""}, **options)

    return run_there


def test_the_runtime_wheel_is_small_and_needs_only_libc(
    inside, wheel, run, pack, example, tmp_path
):
    assert wheel.stat().st_size < 300_000
    shutil.copy(pack(example / "model.txt"), tmp_path / "work/model.fatm")
    inside("python", "-c", PREDICT)
    assert inside("fatmodel", "select", "model.fatm").stdout.startswith("x86-64")
    for command in (
        ["fatmodel", "pack", "model.txt", "-o", "x"],
        ["python", "-c", "import fatmodel; fatmodel.pack('model.txt', 'x')"],
    ):
        assert "pip install" in inside(*command, status=1).stderr
    package = next(tmp_path.glob("env/lib/*/site-packages/fatmodel"))
    dynamic = run("readelf", "-d", package / "_native.abi3.so", package / "bin/fatmodel").stdout
    needed = {line.split()[-1] for line in dynamic.splitlines() if "NEEDED" in line}
    glibc = {"[libc.so.6]", "[libm.so.6]", "[libpthread.so.0]", "[ld-linux-x86-64.so.2]"}
    assert needed <= glibc


def test_dask_workers_on_different_variants_give_the_same_bits(
    run, cli, root, build, pack, example, tmp_path
):
    archive = pack(example / "model.txt")
    table = pd.read_csv(example / "rows.csv").sample(3000, replace=True, random_state=0)
    table.assign(distance_km=np.arange(3000) / 20).to_csv(tmp_path / "rows.csv", index=False)
    script = root / "docs/examples/dask_scoring.py"
    env = {"PYTHONPATH": str(build / "python")}
    lines = run(sys.executable, script, archive, tmp_path / "rows.csv", env=env).stdout.splitlines()
    best = cli("select", archive).stdout.strip()
    assert lines == ["x86-64 gave the same bits", f"{best} gave the same bits"]
