"""The Windows build under Wine, against the Linux one. `make test-ports` runs this."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest

X86 = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"]
MINGW = "x86_64-w64-mingw32-"
FORESTS = "cat_multiclass lgb_linear_tree lgb_unicode_names onnx_pipeline xgb_softprob"
TENSORS = "jax_elementary jax_kalman jax_mlp onnx_cnn"
# Debian's Wine does not reserve the addresses that it needs, and fails if its heap lands there.
WINE = ["setarch", "--addr-no-randomize", "wine"]


@pytest.fixture(scope="session", autouse=True)
def wine_server(build):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINEPREFIX", str(build / "wine"))
        patch.setenv("WINEDEBUG", "-all")
        patch.setenv("WINEDLLOVERRIDES", "mscoree,mshtml=")  # or Wine offers to download them
        patch.setenv("LC_ALL", "C.UTF-8")
        (build / "wine").mkdir(exist_ok=True)
        # Otherwise each run would start Wine's services, which keep its pipes open.
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(["wineserver", "--persistent=60"], check=False, **quiet)
        subprocess.run([*WINE, "wineboot"], check=True, **quiet)
        yield
        subprocess.run(["wineserver", "--kill"], check=False)


@pytest.fixture
def exe(run, build):
    return lambda *words, **options: run(*WINE, build / "windows/fatmodel.exe", *words, **options)


@pytest.fixture(autouse=True)
def here(tmp_path, fixtures, monkeypatch):
    """No single code page has all the letters of this folder and its files."""
    folder = tmp_path / "données 模型 🌲"
    shutil.copytree(fixtures / "format-2", folder)
    shutil.copy(folder / "forest.fatm", folder / "лес é.fatm")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def compare(cli, exe, here, record_property):
    """Each variant, in each mode by turns, must write the bytes that Linux does."""

    def written(path):
        return [file.read_bytes() for file in (sorted(path.iterdir()) if path.is_dir() else [path])]

    def on_each_variant(command, archive, inputs, suffix=""):
        archive = shutil.copy(archive, here / "模型 ü.fatm")
        inputs = [shutil.copy(path, here / f"вход ñ {path.name}") for path in inputs]
        for number, variant in enumerate(X86):
            if number and cli("select", archive, "--variant", variant, status=None).returncode:
                record_property("skipped variant", variant)
                continue
            out = here / f"结果 é {variant}{suffix}"
            flags = ["--variant", variant, *["--shared"] * (number % 2)]
            cli(command, archive, *inputs, "-o", f"linux{suffix}", *flags)
            exe(command, archive, *inputs, "-o", out, *flags)
            assert written(out) == written(here / f"linux{suffix}") != []

    return on_each_variant


def test_the_fixtures(compare, archive, example, here):
    compare("predict", archive, [example / "rows.csv"], ".csv")
    compare("predict", here / "forest.fatm", [here / "forest_rows.npy"], ".npy")
    compare("run", here / "graph.fatm", [here / "graph_input.npy"])


@pytest.mark.parametrize("name", FORESTS.split())
def test_a_forest_of_the_corpus(compare, pack, shared, name, here):
    case = shared / "corpus/forests" / name
    archive = pack(next(case.glob("model.*")), "--variants", ",".join(X86))
    compare("predict", archive, [case / "input.npy"], ".npy")
    np.savetxt(here / "rows.csv", np.load(case / "input.npy"), "%.17g", ",", "\r\n")
    compare("predict", archive, [here / "rows.csv"], ".csv")


@pytest.mark.parametrize("name", TENSORS.split())
def test_a_graph_of_the_corpus(compare, pack, shared, name):
    case = shared / "corpus/tensors" / name
    archive = pack(next(case.glob("model.*")), "--variants", ",".join(X86))
    compare("run", archive, sorted(case.glob("input_*.npy")))


def test_standard_streams_are_binary_and_threads_agree(build, archive, example, here):
    np.save("many.npy", np.tile(np.load(example / "rows.npy"), (100, 1)))
    given = (here / "many.npy").read_bytes()
    assert b"\x1a" in given  # the end of a file, in text mode
    words = ["predict", archive, "-", "--threads", "3"]
    linux, windows = (
        subprocess.run([*start, *words], input=given, capture_output=True, check=True).stdout
        for start in ([build / "fatmodel"], [*WINE, build / "windows/fatmodel.exe"])
    )
    assert windows == linux != b""


def test_a_result_is_replaced_whole_or_not_at_all(exe, here):
    result, before = here / "résultat.csv", set(here.iterdir())
    result.write_text("old")
    (here / "bad.csv").write_text("1,2\n")
    exe("predict", "forest.fatm", "bad.csv", "-o", result, status=1)
    assert result.read_text() == "old"
    exe("predict", "forest.fatm", "forest_rows.npy", "-o", result)
    assert result.read_text().count("\n") > 1
    exe("predict", "forest.fatm", "forest_rows.npy", "-o", "NUL")
    assert set(here.iterdir()) == before | {result, here / "bad.csv"}
    rows = (here / "forest_rows.npy").read_bytes()
    exe("predict", "forest.fatm", "forest_rows.npy", "-o", ".\\FOREST_ROWS.npy", status=1)
    assert (here / "forest_rows.npy").read_bytes() == rows


def test_folders_and_traces_are_made(cli, exe, here):
    cli("run", "graph.fatm", "graph_input.npy", "--trace", "linux.npy", "-o", "linux")
    exe("run", "graph.fatm", "graph_input.npy", "--trace", "след.npy", "-o", "é\\本\\ж")
    assert (here / "след.npy").read_bytes() == (here / "linux.npy").read_bytes()
    assert (here / "é/本/ж/output_0.npy").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["verify", "нет.fatm"], "нет.fatm: No such file or directory"),
        (["verify", "."], "Is a directory"),
        (["pack", "model.txt"], "pack runs on Linux only"),
        (["bench", "forest.fatm", "--perf-map"], "only Linux has"),
        (["predict", "forest.fatm", "forest_rows.npy", "-o", "no\\out.csv"], "No such file"),
    ],
)
def test_a_failure_names_its_cause(exe, words, cause):
    assert cause in exe(*words, status=1).stderr


def test_format_1_is_refused(exe, fixtures):
    done = exe("predict", fixtures / "format-1/forest.fatm", "forest_rows.npy", status=3)
    assert re.search("runs on Linux only.*pack", done.stderr)


def test_the_host_is_this_one_with_another_system(cli, exe, here):
    (here / "host é.json").write_text(exe("host", "--json").stdout)
    theirs = json.loads((here / "host é.json").read_text())
    assert theirs.items() <= json.loads(cli("host", "--os", "windows", "--json").stdout).items()
    assert theirs["fingerprint"] not in cli("host").stdout
    best = cli("select", "forest.fatm").stdout
    assert exe("select", "forest.fatm", "--host", "host é.json").stdout == best
    assert exe("select", "forest.fatm", env={"FATMODEL_DISABLE": "sse3"}).stdout == "x86-64\n"
    assert json.loads(exe("bench", "forest.fatm", "--seconds", 0.01, "--json").stdout)["variants"]


def test_a_c_program_uses_the_dll(run, root, build, here):
    source = [f"-I{root}/include", root / "tests/programs/library_user.c"]
    windows = build / "windows"
    run("gcc", *source, build / "libfatmodel.a", "-o", "user")
    parts = [windows / "fatmodel.lib", windows / "windows-manifest.o"]
    run(f"{MINGW}gcc", *source, *parts, "-o", "user.exe")
    shutil.copy(windows / "fatmodel.dll", here)
    for mode in ([], ["shared"]):
        expected = run("./user", "лес é.fatm", *mode).stdout
        assert expected.split()[1] == str(len(mode))
        assert run(*WINE, "user.exe", "лес é.fatm", *mode).stdout == expected


def test_the_dll_is_small_whole_and_needs_only_libc(run, build):
    dll = build / "windows/fatmodel.dll"
    assert int(run(f"{MINGW}size", dll).stdout.splitlines()[1].split()[0]) < 32 << 10
    for file in (dll, dll.with_suffix(".exe"), dll.with_name("_native.pyd")):
        needed = re.findall(r"DLL Name: (\S+)", run(f"{MINGW}objdump", "-p", file).stdout)
        others = {name for name in needed if not name.startswith("api-ms-win-crt-")}
        assert others == {"KERNEL32.dll", *["python3.dll"] * (file.suffix == ".pyd")}
    linux = run("nm", "-D", "--defined-only", build / "libfatmodel.so").stdout
    exported = re.findall(r"\] (fm\w+)", run(f"{MINGW}objdump", "-p", dll).stdout)
    assert set(exported) == set(re.findall(r" (fm\w+)", linux))
