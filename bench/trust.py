"""What checking adds to loading a 32 MiB archive, over reading and hashing the file once."""

import hashlib
import subprocess
import tempfile
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import fatmodel


def main(folder: Path) -> None:
    path, key, secret = folder / "m.fatm", folder / "key.pub", folder / "key.sec"
    # The whole file is copied and hashed whatever it holds, so padding stands in for weights.
    path.write_bytes(Path("tests/fixtures/format-2/forest.fatm").read_bytes() + bytes(32 << 20))
    subprocess.run(["minisign", "-GW", "-p", key, "-s", secret], check=True, capture_output=True)
    subprocess.run(["minisign", "-S", "-s", secret, "-m", path], check=True)

    def hash_file(name: str) -> str:
        return hashlib.new(name, path.read_bytes()).hexdigest()

    options: dict[str, dict[str, Any]] = {
        "sha256": {"sha256": hash_file("sha256")},
        "blake2b": {"public_key": key},
    }
    load = partial(fatmodel.load, path)
    for name, option in options.items():
        calls = load, partial(load, **option), partial(hash_file, name)
        plain, checked, hashing = (min(timeit.repeat(call, number=1, repeat=5)) for call in calls)
        print(f"{next(iter(option))} adds {(checked - plain) / hashing:.2f} times one {name}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
