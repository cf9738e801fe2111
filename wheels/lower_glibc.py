"""lower_glibc.py LIBRARY COPY: makes a copy of Debian's cpuinfo that loads with glibc 2.28.

Debian has no static cpuinfo, and the shared one asks for pthread_once@GLIBC_2.34. That is the old
function, which 2.34 moved from libpthread to libc, and it answers to its first version in both.
"""

import io
import struct
import sys
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

TOO_NEW = "GLIBC_2.34"
FIRST = {"x64": "GLIBC_2.2.5", "AArch64": "GLIBC_2.17"}
ENTRY = "<IHHI"  # Elf64_Vernaux begins with the name's hash, flags, an index and the name


def lower(library: bytes) -> bytearray:
    elf: Any = ELFFile(io.BytesIO(library))
    needs = elf.get_section_by_name(".gnu.version_r")
    entries, start = {}, needs["sh_offset"]
    for file, versions in needs.iter_versions():
        offset = start + file["vn_aux"]
        for version in versions:
            entries[version.name] = version, offset
            offset += version["vna_next"]
        start += file["vn_next"]
    (new, offset), (old, _) = entries[TOO_NEW], entries[FIRST[elf.get_machine_arch()]]

    symbols = elf.get_section_by_name(".gnu.version").iter_symbols()
    if (names := [s.name for s in symbols if s["ndx"] == new["vna_other"]]) != ["pthread_once"]:
        raise ValueError(f"the library needs {TOO_NEW} for {names}, not just for pthread_once")
    copy = bytearray(library)
    struct.pack_into(ENTRY, copy, offset, old["vna_hash"], 0, new["vna_other"], old["vna_name"])
    return copy


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(lower(Path(sys.argv[1]).read_bytes()))
