"""What the files of `make dist` hold, and what the packaging tools say of them."""

import email
import json
import sys
import zipfile

import pytest
from ports.check_macos import assert_pages_match_signature

MACHINES = ["x86_64", "aarch64"]
FULL = [f"manylinux_2_28_{machine}" for machine in MACHINES]
RUNTIME = [
    f"{libc}_{machine}" for libc in ("manylinux2014", "musllinux_1_2") for machine in MACHINES
]
RUNTIME += ["win_amd64", "macosx_11_0_arm64", "macosx_11_0_x86_64"]


@pytest.fixture
def tool(run):
    return lambda name, *words: run(sys.executable, "-m", name, *words).stdout


@pytest.fixture
def wheel(build):
    def for_platform(platform):
        (found,) = build.glob(f"dist/*[-.]{platform}[.]*whl")
        return found

    return for_platform


def test_pip_installs_from_a_git_url_that_holds_the_sdist(
    run, build, wheel, archive, example, tmp_path
):
    """This compiles everything again, so it starts first and does not optimise."""
    (sdist,) = build.glob("dist/*.tar.gz")
    run("tar", "-xf", sdist, "-C", tmp_path)
    (source,) = tmp_path.iterdir()
    assert not (source / "build").exists()
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in ("init", "add .", "commit --message sdist"):
        run(*git, *words.split())
    pip = ["pip", "install", "--no-deps", "--no-compile", "--target", tmp_path / "site"]
    run(sys.executable, "-m", *pip, f"git+{source.as_uri()}", env={"CFLAGS": "-O0"}, timeout=1800)

    ours = zipfile.ZipFile(wheel(FULL[0])).namelist()
    assert [name for name in ours if not (tmp_path / "site" / name).exists()] == []
    command = tmp_path / "site/fatmodel/bin/fatmodel"
    run(command, "pack", example / "model.txt", "-o", tmp_path / "m.fatm", env={"PATH": ""})
    assert (tmp_path / "m.fatm").read_bytes() == archive.read_bytes()


def test_twine_takes_every_file(tool, build):
    files = list(build.glob("dist/*"))
    assert len(files) == len(FULL + RUNTIME) + 1
    assert tool("twine", "--no-color", "check", "--strict", *files).count("PASSED") == len(files)


@pytest.mark.parametrize("platform", FULL + RUNTIME)
def test_pip_downloads_a_small_wheel_of_the_stable_abi(tool, build, root, platform, tmp_path):
    name, limit = ("fatmodel", 60_000_000) if platform in FULL else ("fatmodel-runtime", 400_000)
    choice = ["--platform", platform, "--python-version", "3.13", "--no-deps", "--no-index"]
    tool("pip", "download", *choice, "--find-links", build / "dist", "--dest", tmp_path, name)
    (found,) = tmp_path.iterdir()
    assert found.stat().st_size < limit

    with zipfile.ZipFile(found) as files:
        (about,) = (file for file in files.namelist() if file.endswith("/METADATA"))
        metadata = email.message_from_string(files.read(about).decode())
        extension = files.extract(
            next(f for f in files.namelist() if f.endswith((".so", ".pyd"))), tmp_path
        )
    assert metadata["Name"] == name
    assert metadata.get_all("Classifier")
    assert metadata.get_payload().strip() == (root / "README.md").read_text().strip()
    assert "_native" in extension
    assert "_native" in tool("abi3audit", "--strict", "--report", found)


@pytest.mark.parametrize("platform", [name for name in FULL + RUNTIME if "linux" in name])
def test_auditwheel_agrees_with_the_tag(tool, wheel, platform):
    report = json.loads(tool("auditwheel", "show", "--json", wheel(platform)))
    assert report["overall_tag"] == platform.replace("2014", "_2_17")
    assert not report["external_libs"]


@pytest.mark.parametrize("platform", [name for name in FULL + RUNTIME if "linux" in name])
def test_memory_is_copied_by_the_c_library(run, wheel, platform, tmp_path):
    """The compiler has a slow memcpy of its own, which a careless link prefers."""
    zipfile.ZipFile(wheel(platform)).extractall(tmp_path)
    for file in (tmp_path / "fatmodel/_native.abi3.so", *tmp_path.glob("fatmodel/bin/fatmodel*")):
        assert " U memcpy" in run("llvm-nm-19", "--dynamic", file).stdout, file.name


@pytest.mark.parametrize("platform", ["manylinux_2_28_x86_64", "manylinux2014_x86_64"])
def test_the_command_runs_on_the_first_x86_64(
    run, cli, wheel, archive, example, platform, tmp_path
):
    zipfile.ZipFile(wheel(platform)).extractall(tmp_path)
    command = tmp_path / "fatmodel/bin/fatmodel"
    command.chmod(0o755)
    predict = ["predict", archive, example / "rows.csv"]
    oldest = ["qemu-x86_64", "-cpu", "qemu64,-sse3,-cx16,-lahf-lm"]
    assert run(*oldest, command, *predict).stdout == cli(*predict).stdout


def test_the_packer_takes_little_from_libm(run, build):
    """The last bits of an inexact function differ between machines, and so would the archives."""

    def symbols(*words):
        return {name.partition("@")[0] for name in run("llvm-nm-19", "-j", *words).stdout.split()}

    libm = symbols("-D", "--defined-only", run("gcc", "-print-file-name=libm.so.6").stdout.strip())
    called = libm & symbols("--undefined-only", build / "plain/libpack.a")
    exact = "ceil copysign fabs floor fma fmax fmin fmod frexp ilogb ldexp nearbyint nextafter rint"
    exact += " round sqrt trunc"
    inexact = called - {name + suffix for name in exact.split() for suffix in ("", "f", "l")}
    # XGBoost's base score, computed as XGBoost does, and a first guess in quadrature.c.
    assert inexact == {"logf", "expm1f", "cos"}


@pytest.mark.parametrize("platform", FULL)
def test_the_full_wheel_has_the_notices_of_what_it_carries(wheel, platform):
    names = zipfile.ZipFile(wheel(platform)).namelist()
    notices = " ".join(name for name in names if ".dist-info/licenses/" in name)
    carried = "LICENSE llvm lld stdc++ zlib zstd archive xxhash json-c protobuf-c zydis cpuinfo"
    carried += " onnx sodium icu jsmn"
    assert [library for library in carried.split() if library not in notices] == []


@pytest.mark.parametrize("machine", ["arm64", "x86_64"])
def test_the_macos_wheels_are_linked_for_their_tag(run, wheel, machine, tmp_path):
    zipfile.ZipFile(wheel(f"macosx_11_0_{machine}")).extractall(tmp_path)
    for file in ("_native.abi3.so", "bin/fatmodel"):
        headers = run(
            "llvm-objdump-19", "--macho", "--private-headers", tmp_path / "fatmodel" / file
        )
        assert machine.upper() in headers.stdout
        assert "minos 11.0" in headers.stdout
        assert headers.stdout.count("LC_LOAD_DYLIB") == headers.stdout.count("libSystem") == 1
        if machine == "arm64":
            assert_pages_match_signature(run, tmp_path / "fatmodel" / file)
