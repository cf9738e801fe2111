"""The macOS builds, which are only compiled and linked. `make test-ports` runs this."""

import hashlib
import re
import struct

import pytest

FILES = ["fatmodel", "libfatmodel.dylib", "_native.abi3.so"]


@pytest.mark.parametrize("arch", ["arm64", "x86_64"])
def test_they_need_only_libc_and_the_loader_is_small(run, build, arch):
    folder = build / f"macos-{arch}"
    for name in FILES:
        headers = run("llvm-objdump-19", "--macho", "--private-headers", folder / name).stdout
        assert arch.upper() in headers
        needed = re.findall(r"LC_LOAD_DYLIB\n.*\n +name (\S+)", headers)
        assert needed == ["/usr/lib/libSystem.B.dylib"]
    sizes = run("llvm-size-19", "-m", folder / "libfatmodel.dylib").stdout
    assert int(re.search(r"__TEXT:.*?total (\d+)", sizes, re.DOTALL)[1]) < 32 << 10


@pytest.mark.parametrize("name", FILES)
def test_each_arm64_page_matches_its_signature(run, build, name):
    assert_pages_match_signature(run, build / "macos-arm64" / name)


def assert_pages_match_signature(run, path):
    headers = run("llvm-objdump-19", "--macho", "--private-headers", path).stdout
    start = int(re.search(r"LC_CODE_SIGNATURE\n.*\n +dataoff (\d+)", headers)[1])
    data = path.read_bytes()
    directory = data[start + struct.unpack_from(">I", data, start + 16)[0] :]
    magic, _, _, flags, hashes, _, _, count, limit = struct.unpack_from(">9I", directory)
    assert (magic, flags & 2, limit) == (0xFADE0C02, 2, start)  # a code directory, ad hoc
    page = 1 << directory[39]
    pages = [data[at : min(at + page, limit)] for at in range(0, limit, page)]
    assert directory[hashes:][: 32 * count] == b"".join(hashlib.sha256(p).digest() for p in pages)
