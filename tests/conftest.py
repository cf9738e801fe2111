"""Fixtures that all Python tests share."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("FATMODEL_BUILD", ROOT / "build")).resolve()
ARM_CPUS = ["cortex-a53", "neoverse-n1", "max"]  # oldest first; QEMU's max has every feature
NO_VARIANT = 3  # the exit status

sys.path.insert(0, str(BUILD / "python"))  # where `make python` lays the package out


class Command:
    """Runs a program, and asserts its exit status unless `status` is None."""

    def __init__(self, *start):
        self.start = start

    def __call__(self, *arguments, status=0, env=None, timeout=300, **options):
        done = subprocess.run(
            [str(word) for word in (*self.start, *arguments)],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **(env or {})},
            timeout=timeout,
            check=False,
            **options,
        )
        assert status is None or done.returncode == status, done.stderr
        return done


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def fixtures():
    return ROOT / "tests/fixtures"


@pytest.fixture(scope="session")
def example():
    """The demo's folder: model.txt, rows.npy, rows.csv and expected.npy."""
    return ROOT / "docs/examples/delivery"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data. A test that asks for it is skipped where it is absent."""
    folder = ROOT.parent / "shared"
    if not (folder / "corpus").is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(scope="session")
def run():
    """run(program, *arguments, status=0) returns the CompletedProcess."""
    return Command()


@pytest.fixture(scope="session")
def cli():
    """cli("select", archive, status=0, env={...}) returns the CompletedProcess."""
    return Command(BUILD / "fatmodel")


@pytest.fixture(scope="session")
def qemu():
    """qemu("Nehalem") or qemu("cortex-a53", "-p", 65536) is `cli` on that emulated CPU."""

    def on(cpu, *options):
        if cpu.startswith(("cortex", "neoverse", "a64fx", "max")):
            return Command("qemu-aarch64", "-cpu", cpu, *options, BUILD / "aarch64/fatmodel")
        return Command("qemu-x86_64", "-cpu", cpu, *options, BUILD / "fatmodel")

    return on


@pytest.fixture(scope="session")
def pack(cli, tmp_path_factory):
    """pack(model, *flags) returns an archive's path. Repeats are cached: copy it to change it."""
    folder = tmp_path_factory.mktemp("archives")
    numbers = itertools.count()
    archives = {}

    def pack_once(model, *flags):
        key = (str(model), Path(model).stat().st_mtime_ns, *map(str, flags))
        if key not in archives:
            archive = folder / f"{next(numbers)}.fatm"
            cli("pack", model, "-o", archive, *flags)
            archives[key] = archive
        return archives[key]

    return pack_once


@pytest.fixture(scope="session")
def archive(pack, example):
    """The demo's model, packed for every variant."""
    return pack(example / "model.txt")


@pytest.fixture(scope="session")
def variants(cli):
    """variants(archive) maps each of its variants to its architecture."""

    def of(archive):
        listed = json.loads(cli("inspect", archive, "--json").stdout)["variants"]
        return {variant["name"]: variant["arch"] for variant in listed}

    return of


@pytest.fixture
def runners(cli, qemu, variants, record_property):
    """runners(archive) maps each of its variants to a `cli` that runs it.

    An x86 variant that this host cannot run is left out, and reported as skipped.
    """

    def can_run(runner, archive, variant):
        done = runner("select", archive, "--variant", variant, status=None)
        assert done.returncode in (0, NO_VARIANT), done.stderr
        return done.returncode == 0

    def for_archive(archive):
        found = {}
        for variant, arch in variants(archive).items():
            candidates = {"x86_64": [cli], "aarch64": map(qemu, ARM_CPUS)}[arch]
            if runner := next((c for c in candidates if can_run(c, archive, variant)), None):
                found[variant] = runner
            else:
                assert arch == "x86_64", f"no emulated processor runs {variant}"
                record_property("skipped variant", variant)
        assert cli in found.values(), "this host runs no variant of the archive"
        return found

    return for_archive


def pytest_terminal_summary(terminalreporter):
    for report in (*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")):
        for key, variant in dict.fromkeys(getattr(report, "user_properties", ())):
            if key == "skipped variant":
                terminalreporter.line(f"SKIPPED {report.nodeid} - this host cannot run {variant}")
