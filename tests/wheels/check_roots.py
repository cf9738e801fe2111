"""Each wheel at work: on Linux in a root with only a C library, Python and NumPy, or under Wine."""

import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

NUMPY = "numpy==2.2.6"  # the last release for glibc 2.17
OLD_NUMPY = "numpy==1.26.4"  # later ones need more than Wine 8 and Debian's musl 1.2.3 have
MACHINES = ["x86_64", "aarch64"]
UNUSED = {"distutils", "f2py", "testing", "tests"}  # of NumPy's folders
CACHE_BESIDE_SOURCE = {"PYTHONPYCACHEPREFIX": ""}
# Debian's Wine does not reserve the addresses that it needs, and fails if its heap lands there.
WINE = ["setarch", "--addr-no-randomize", "wine"]

PREDICT = """if True:
    import fatmodel, numpy, sys
    got = fatmodel.load(sys.argv[1]).predict(numpy.load("rows.npy"))
    assert numpy.allclose(got, numpy.load("expected.npy"), rtol=1e-14, atol=0), got
    numpy.save("got.npy", got)
"""
CHECK = """if True:
    import fatmodel, sys
    fatmodel.load("signed.fatm", **dict(word.split("=") for word in sys.argv[1:]))
"""
GRAPH = """
func.func public @main(%x: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %w = stablehlo.constant dense<[[0.5, -1.25], [3.0, 0.1]]> : tensor<2x2xf32>
  %e = stablehlo.exponential %w : tensor<2x2xf32>
  %y = stablehlo.dot_general %x, %e, contracting_dims = [1] x [0]
       : (tensor<4x2xf32>, tensor<2x2xf32>) -> tensor<4x2xf32>
  %z = stablehlo.log %y : tensor<4x2xf32>
  %c = stablehlo.constant dense<[[0.0, 1.0], [2.0, 3.0], [4.0, 0.0], [6.0, 7.0]]> : tensor<4x2xf32>
  %nans = stablehlo.divide %c, %c : tensor<4x2xf32>
  %sum = stablehlo.add %z, %nans : tensor<4x2xf32>
  return %sum : tensor<4x2xf32>
}
"""

# In a namespace of its own, which Linux gives a table of interpreters of its own since 6.7. The
# pattern is an ELF header with 0xb7, for AArch64, at byte 18.
EMULATE = r"""mount -t binfmt_misc none "$0/binfmt" &&
    printf %s ':arm:M:18:\xb7\x00::/qemu-aarch64:' > "$0/binfmt/register" && """
ENTER = 'exec unshare --root="$0" --wd=/work /python/bin/python "$@"'


@pytest.fixture(scope="session")
def install(run, build):
    """Has pip choose among all the wheels, as it would on that platform."""

    def into(folder, distribution, numpy, *platforms, extra=""):
        pip = [sys.executable, "-m", "pip", "install", "--no-compile", "--only-binary=:all:"]
        pip += ["--python-version=3.11", *(f"--platform={name}" for name in platforms)]
        # By file, so that no package of that name in an index can stand in for ours.
        fetch = [sys.executable, "-m", "pip", "download", *pip[5:], "--no-deps", "--no-index"]
        run(*fetch, "--find-links", build / "dist", "--dest", folder / "wheel", distribution)
        (wheel,) = (folder / "wheel").iterdir()
        run(*pip, "--target", folder, numpy, f"{wheel}{extra}")

    return into


def from_conda(folder):
    if not folder.exists() and not shutil.which("micromamba"):
        pytest.skip(f"{folder.name} comes from conda-forge, and micromamba is absent")
    return folder


def copy_glibc_and_python(parts, machine, release, root):
    sysroot = from_conda(parts / f"glibc-{release}") / f"{machine}-conda-linux-gnu/sysroot"
    (root / "lib64").mkdir()
    (root / "lib").symlink_to("lib64")
    for name in ("ld-linux*", "libc", "libdl", "libm", "libpthread", "librt", "libutil"):
        for library in sysroot.glob(f"lib64/{name}.so.*"):
            shutil.copy(library, root / "lib64")
    shutil.copytree(sysroot / "usr/lib64/gconv", root / "usr/lib64/gconv")
    shutil.copytree(parts / f"python-{machine}", root / "python", symlinks=True)


def copy_musl_and_python(run, parts, machine, root):
    """The root has no glibc: see glibc_names.c. It follows the installing of the wheel."""
    shutil.copytree(from_conda(parts / f"python-{machine}"), root / "python", symlinks=True)
    (root / "lib").mkdir()
    musl, names = f"ld-musl-{machine}.so.1", parts / f"glibc-names-{machine}.so"
    shutil.copy(parts / f"musl-{machine}/lib/{machine}-linux-musl/libc.so", root / "lib" / musl)
    shutil.copy(names, root / "lib")
    python = root / "python/bin/python3.11"
    run("patchelf", "--add-needed", names.name, python)
    run("patchelf", "--set-interpreter", f"/lib/{musl}", python)
    if machine == "aarch64":  # Python's modules name glibc's loader as a library
        (root / "lib/ld-linux-aarch64.so.1").symlink_to(musl)
    for module in list(root.glob("site/numpy/**/*-linux-musl.so")):
        module.rename(module.with_name(module.name.replace("-musl", "-gnu")))

    def symbols(kind, *files):
        return set(run("llvm-nm-19", "--dynamic", "-j", kind, *files).stdout.split())

    wanted = symbols("--undefined-only", root / "site/fatmodel/_native.abi3.so")
    assert "memcpy" in wanted
    assert not wanted & symbols("--defined-only", names), "Alpine lacks these"


def copy_emulator(run, root):
    """Its x86 libraries are of no use to an Arm program."""
    emulator = shutil.which("qemu-aarch64")
    shutil.copy(emulator, root)
    (root / "binfmt").mkdir()
    for library in re.findall(r"(/\S+) \(", run("ldd", emulator).stdout):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])


def compile_python_files(run, root):
    """This is much slower under the emulator."""
    library = root / "python/lib/python3.11"
    folders = [library, *(library / name for name in ("collections", "importlib", "json", "re"))]
    folders += [folder for folder in root.glob("site/**") if not UNUSED & set(folder.parts)]
    run(sys.executable, "-m", "compileall", "-ql", *folders, env=CACHE_BESIDE_SOURCE)


@pytest.fixture(scope="session")
def make_root(run, build, example, install, tmp_path_factory):
    """Returns a root's Python, and its working folder. There is no /proc, and /dev is a folder."""

    @functools.cache
    def make(distribution, libc, machine, extra=""):
        root = tmp_path_factory.mktemp("root")
        if libc == "musl":
            numpy, tags = OLD_NUMPY, ["musllinux_1_2", "musllinux_1_1"]
        else:
            numpy, tags = NUMPY, [f"manylinux_{libc.replace('.', '_')}", "manylinux2014"]
        install(
            root / "site", distribution, numpy, *(f"{tag}_{machine}" for tag in tags), extra=extra
        )
        if libc == "musl":
            copy_musl_and_python(run, build / "roots", machine, root)
        else:
            copy_glibc_and_python(build / "roots", machine, libc, root)
        shutil.copytree(example, root / "work")
        for folder in ("tmp", "dev"):
            (root / folder).mkdir()
        (root / "dev/null").touch()
        script = ENTER
        if machine == "aarch64":
            copy_emulator(run, root)
            compile_python_files(run, root)
            script = EMULATE + ENTER
        # conda-forge's Python needs /proc or LD_ORIGIN_PATH to find its own libraries.
        env = {"PYTHONHOME": "/python", "PYTHONPATH": "/site", "LD_ORIGIN_PATH": "/python/bin"}
        # On the oldest Arm core, a wheel that was compiled for a later one dies.
        cpu = "neoverse-n1" if libc == "musl" else "cortex-a53"
        env |= {"OPENBLAS_NUM_THREADS": "1", "QEMU_CPU": cpu, "TMPDIR": "/tmp"}
        enter = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, root]
        return functools.partial(run, *enter, env=env | CACHE_BESIDE_SOURCE), root / "work"

    yield make
    for root in tmp_path_factory.getbasetemp().glob("root[0-9]*"):
        shutil.rmtree(root)


@pytest.fixture
def predicts(cli, example, archive, tmp_path):
    """Asserts that the package and its command give the bits of this machine's own build."""

    def check(python, work):
        shutil.copy(archive, work / "модель é.fatm")
        cli("predict", archive, example / "rows.npy", "-o", tmp_path / "want.npy")
        python("-c", PREDICT, "модель é.fatm")
        got, want = ((work / "got.npy").read_bytes(), (tmp_path / "want.npy").read_bytes())
        assert got.partition(b"\n")[2] == want.partition(b"\n")[2] != b""  # after the header
        printed = python("-m", "fatmodel", "predict", "модель é.fatm", "rows.csv").stdout
        assert printed == cli("predict", archive, example / "rows.csv").stdout

    return check


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("libc", ["2.17", "musl"])
def test_the_runtime_wheel_predicts(make_root, predicts, libc, machine):
    python, work = make_root("fatmodel-runtime", libc, machine)
    predicts(python, work)
    assert (
        "pip install" in python("-m", "fatmodel", "pack", "model.txt", "-o", "x", status=1).stderr
    )


@pytest.mark.parametrize("machine", MACHINES)
def test_the_full_wheel_packs_the_same_bytes(make_root, predicts, pack, archive, fixtures, machine):
    python, work = make_root("fatmodel", "2.28", machine)
    python("-c", "import fatmodel; fatmodel.pack('model.txt', 'model.fatm')")
    assert (work / "model.fatm").read_bytes() == archive.read_bytes()
    predicts(python, work)

    (work / "graph.mlir").write_text(GRAPH, "utf-16")  # needs the system's iconv
    shutil.copy(fixtures / "forests/onnx_forest/pipeline.onnx", work)
    shutil.copy(fixtures / "forests/xgboost/labels.json", work)
    for name, *flags in (
        ("graph.mlir", "--variants=x86-64,armv8"),
        ("pipeline.onnx", "--variants=x86-64,armv8"),
        ("labels.json", "--variants=x86-64", "--contributions"),  # calls libm's logf and cos
    ):
        python("-m", "fatmodel", "pack", name, "-o", "other.fatm", *flags)
        assert (work / "other.fatm").read_bytes() == pack(work / name, *flags).read_bytes(), name


@pytest.fixture
def sign(run, archive):
    """Leaves signed.fatm and key.pub in a folder, and returns the archive's SHA-256."""

    def into(work):
        shutil.copy(archive, work / "signed.fatm")
        run("minisign", "-G", "-W", "-f", "-p", "key.pub", "-s", "key.sec", cwd=work)
        run("minisign", "-S", "-s", "key.sec", "-m", "signed.fatm", cwd=work)
        return hashlib.sha256(archive.read_bytes()).hexdigest()

    return into


def damage(path):
    path.write_bytes(path.read_bytes()[:-1] + b"x")


@pytest.mark.parametrize("machine", MACHINES)
def test_the_full_wheels_command_checks_hashes_and_signatures(make_root, sign, machine):
    python, work = make_root("fatmodel", "2.28", machine)
    options = {"--sha256": sign(work), "--public-key": "key.pub"}
    predict = ["-m", "fatmodel", "predict", "signed.fatm", "rows.csv"]
    python(*predict, *(f"{name}={value}" for name, value in options.items()))
    damage(work / "signed.fatm")
    for option, cause in zip(options.items(), ["its SHA-256 is", "does not match"], strict=True):
        assert cause in python(*predict, *option, status=1).stderr


def test_python_checks_hashes_alone_and_signatures_with_the_extra(make_root, sign):
    python, work = make_root("fatmodel-runtime", "2.17", "x86_64")
    python("-c", CHECK, f"sha256={sign(work)}")
    assert "pip install PyNaCl" in python("-c", CHECK, "public_key=key.pub", status=1).stderr

    python, work = make_root("fatmodel-runtime", "2.17", "x86_64", "[signatures]")
    python("-c", CHECK, f"sha256={sign(work)}", "public_key=key.pub")
    damage(work / "signed.fatm")
    assert "does not match" in python("-c", CHECK, "public_key=key.pub", status=1).stderr


def test_pip_installs_the_full_wheel_inside_the_root(make_root, build):
    python, work = make_root("fatmodel", "2.28", "x86_64")
    shutil.copytree(build / "dist", work / "wheels")
    pip = ["-m", "pip", "install", "--no-index", "--find-links=wheels", "--no-compile"]
    python(*pip, "--ignore-installed", "--no-deps", "--prefix=/work/env", "fatmodel")
    target = "armv7-linux-gnueabihf"
    python(
        "env/bin/fatmodel", "export", "model.txt", "-o", "out", "--target", target, "--name", "m"
    )
    assert (work / "out/m.o").read_bytes().startswith(b"\x7fELF")


def test_the_full_wheels_command_names_the_processor(run, cli, install, tmp_path):
    install(tmp_path, "fatmodel", NUMPY, "manylinux_2_28_x86_64", "manylinux2014_x86_64")
    described = run(tmp_path / "fatmodel/bin/fatmodel", "host", "--json").stdout
    assert json.loads(described).keys() == json.loads(cli("host", "--json").stdout).keys()


def test_the_windows_wheel_predicts_under_wine(run, build, example, install, predicts, tmp_path):
    python = [*WINE, from_conda(build / "roots/python-windows") / "python.exe"]
    install(tmp_path / "site", "fatmodel-runtime", OLD_NUMPY, "win_amd64")
    work = shutil.copytree(example, tmp_path / "données")
    env = {"WINEPREFIX": str(build / "roots/wine"), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
    env |= {"WINEDLLOVERRIDES": "mscoree,mshtml=", "PYTHONPATH": f"Z:{tmp_path}/site"}
    # Started by a later command, Wine's services would keep that command's pipes open.
    quiet = {"env": os.environ | env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    (build / "roots/wine").mkdir(exist_ok=True)
    subprocess.run(["wineserver", "--persistent=60"], check=False, **quiet)
    try:
        subprocess.run([*WINE, "wineboot"], check=True, **quiet)
        predicts(functools.partial(run, *python, env=env, cwd=work, stdin=subprocess.PIPE), work)
    finally:
        subprocess.run(["wineserver", "--kill"], check=False, **quiet)
