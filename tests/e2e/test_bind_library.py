"""libfatmodel-bind from a C host, with its trace read back by NumPy."""

import re
import resource
import signal
import textwrap

import lightgbm
import numpy as np
import pytest
from numpy.lib.recfunctions import structured_to_unstructured

AWKWARD = 'it\'s \\ "né"\n'
RUNS = 3000  # several buffers of the trace


@pytest.fixture(scope="module")
def model(root):
    return root / "docs/examples/delivery/model.txt"


@pytest.fixture(scope="module")
def archive(pack, model):
    return pack(model, "--variants", "x86-64")


@pytest.fixture(scope="module")
def host(run, cli, root, build, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    cli("export", model, "--target", "x86_64-linux-gnu", "--name", "delivery", "-o", folder)
    flags = ["-Wall", "-Wextra", "-Werror", "-DLINKED", f"-I{root}/include", f"-I{folder}"]
    libraries = [f"-L{build}", f"-Wl,-rpath,{build}", "-lfatmodel-bind", "-lfatmodel"]
    sources = [root / "tests/e2e/bind_host.c", folder / "delivery.o"]
    run("gcc", *flags, *sources, *libraries, "-o", folder / "host")
    return folder / "host"


def test_the_trace_holds_every_feature_and_lightgbms_answers(run, host, archive, model, tmp_path):
    printed = run(host, archive, tmp_path / "trace.npy", RUNS).stdout
    trace = np.load(tmp_path / "trace.npy")
    features, predictions = trace["features"], trace["outputs"]["output_0"][:, 0]
    assert features.dtype.names[:3] == ("carrier", AWKWARD, "rain_mm")
    assert features[AWKWARD].shape == (RUNS, 2, 3)
    assert np.array_equal(features[AWKWARD][:, 1, 2], np.arange(RUNS))
    assert np.array_equal(predictions, np.array(printed.split(), float))

    booster = lightgbm.Booster(model_file=model)
    rows = structured_to_unstructured(features[booster.feature_name()], np.float64)
    np.testing.assert_allclose(predictions, booster.predict(rows), rtol=1e-14)


def test_archive_and_linked_model_agree_and_never_allocate(run, host, archive, tmp_path):
    for name, source in {"archive.npy": archive, "linked.npy": "linked"}.items():
        counts = run(host, source, tmp_path / name, RUNS).stderr
        assert re.fullmatch(r"allocations: [1-9]\d+, then 0\n", counts)
    assert (tmp_path / "archive.npy").read_bytes() == (tmp_path / "linked.npy").read_bytes()


def test_each_failed_allocation_is_reported(run, host, archive, tmp_path):
    arguments = (host, archive, tmp_path / "trace.npy", 1)
    whole = run(*arguments)
    outcomes = [
        run(*arguments, n, status=None) for n in range(int(re.findall(r"\d+", whole.stderr)[0]))
    ]
    failures = [done for done in outcomes if done.returncode]
    assert len(failures) > 20
    assert all(done.returncode == 1 and "memory" in done.stderr for done in failures)
    assert all(done.stdout == whole.stdout for done in outcomes if not done.returncode)


@pytest.mark.parametrize("survives", [True, False])
def test_a_trace_cut_short_still_loads(run, host, archive, tmp_path, survives):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN if survives else signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    path = tmp_path / "trace.npy"
    status = 1 if survives else -signal.SIGXFSZ
    done = run(host, archive, path, RUNS, status=status, preexec_fn=limit_file_size)
    if survives:
        assert len(done.stdout.split()) == RUNS
        assert f"{path}: cannot write the trace: File too large" in done.stderr
    logged = np.load(path)["features"][AWKWARD][:, 1, 2]
    assert 1000 < len(logged) < RUNS
    assert np.array_equal(logged, np.arange(len(logged)))


def test_the_manuals_example(run, root, build, archive, tmp_path):
    page = (root / "docs/binding.md").read_text()
    source = re.findall(r"```c\n(.*?)```", page, re.DOTALL)[0]
    (tmp_path / "host.c").write_text(re.sub(r"build/demo/\S*\.fatm", str(archive), source))
    libraries = [build / "libfatmodel-bind.a", build / "libfatmodel.a"]
    run("gcc", "-Wall", "-Werror", f"-I{root}/include", "host.c", *libraries, cwd=tmp_path)
    printed = run(tmp_path / "a.out", cwd=tmp_path).stdout
    assert printed.count("\n") == 2
    assert textwrap.indent(printed, "    ") in page


def test_the_static_library_defines_only_prefixed_names(run, build):
    listed = run("nm", "-g", "--defined-only", "-j", build / "libfatmodel-bind.a").stdout.split()
    assert "fm_bind_new" in listed
    assert [name for name in listed if not re.match(r"fm[brs]?_", name)] == []
