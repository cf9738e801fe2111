"""What checking adds to loading a 32 MiB archive, over reading and hashing the file once."""

import argparse
import hashlib
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import fatmodel

Call = Callable[[], object]
TURNS = 15


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, capture_output=True)


def hash_file(name: str, path: Path) -> str:
    return hashlib.new(name, path.read_bytes()).hexdigest()


def print_row(check: str, peer: str, calls: tuple[Call, Call, Call]) -> None:
    """The calls load without the check, load with it, and only hash."""
    turns = [[timeit.timeit(call, number=1) * 1e3 for call in calls] for _ in range(TURNS)]
    plain, checked, hashing = map(min, zip(*turns, strict=True))
    added = checked - plain
    print(f"| {check} | {added:.0f} | {peer} | {hashing:.0f} | {added / hashing:.2f} |")


def main(folder: Path, build: Path) -> None:
    path, key, secret = folder / "m.fatm", folder / "key.pub", folder / "key.sec"
    # The whole file is copied and hashed whatever it holds, so padding stands in for weights.
    path.write_bytes(Path("tests/fixtures/format-2/forest.fatm").read_bytes() + bytes(32 << 20))
    run("minisign", "-GW", "-p", key, "-s", secret)
    run("minisign", "-S", "-s", secret, "-m", path)
    digest = hash_file("sha256", path)

    print("| Check | Adds, ms | Peer | Peer, ms | Ratio |\n|---|--:|---|--:|--:|")
    load = partial(fatmodel.load, path)
    for check, name, checked in (
        ("`sha256=`", "sha256", partial(load, sha256=digest)),
        ("`public_key=`", "blake2b", partial(load, public_key=key)),
    ):
        print_row(check, f"`hashlib.{name}`", (load, checked, partial(hash_file, name, path)))
    verify = partial(run, build / "fatmodel", "verify", path)
    for flag, value, peer in ("--sha256", digest, "sha256sum"), ("--public-key", str(key), "b2sum"):
        calls = verify, partial(verify, flag, value), partial(run, peer, path)
        print_row(f"`{flag}`", f"`{peer}`", calls)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args().build)
