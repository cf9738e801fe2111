"""Runs the AVX-512 variants of archives under Bochs, which has AVX-512 where QEMU has none."""

import os
import re
import struct
import subprocess
import tarfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
JOB_ADDRESS, HEAP_ADDRESS, SCRATCH_ADDRESS = 0x200000, 0x220000, 0x20000000
SECTOR, CYLINDER, CALL_F32 = 512, 512 * 63 * 16, 4
CALL = struct.Struct("<2I2Q2I8Q")  # struct fm_call, up to `sizes`
CALL_ROOM = 256  # as in runner.c
CPUS = {"x86-64-v4": "corei7_skylake_x", "x86-64-v4-vnni": "corei7_icelake_u"}
SETTINGS = """\
display_library: term
cpu: model={cpu}, reset_on_triple_fault=0
megs: 1024
romimage: file=boot.bin
vgaromimage: file=/usr/share/bochs/VGABIOS-lgpl-latest
optramimage1: file=runner.bin, address=0x100000
ata0-master: type=disk, path=job.bin, mode=flat
port_e9_hack: enabled=1
speaker: enabled=0
sound: driver=dummy
log: bochs.log
panic: action=fatal
"""


class Machine:
    """Collects calls; run() makes them all and returns each one's outputs."""

    def __init__(self, folder, variant="x86-64-v4"):
        self.folder, self.variant = folder, variant
        self.calls, self.heap, self.results = bytearray(), bytearray(), []

    def place(self, content, alignment=64):
        self.heap += bytes(-len(self.heap) % alignment)
        self.heap += content
        return HEAP_ADDRESS + len(self.heap) - len(content)

    def load(self, archive):
        with tarfile.open(archive) as members:
            code = members.extractfile(f"{self.variant}.so").read()
            data = members.extractfile("data").read()
            index = members.extractfile("fatmodel.index").read()
        offsets = struct.unpack_from("<2Q", index, index.rindex(self.variant.encode() + b"\0") + 56)
        base = self.place(code, 4096)
        self.entries = [offset and base + offset for offset in offsets]
        self.memory = self.place(data), SCRATCH_ADDRESS

    def add(self, entry, rows, flags, inputs, like):
        outputs = [self.place(bytes(array.nbytes)) for array in like]
        written = outputs[0], HEAP_ADDRESS + len(self.heap) - outputs[0]
        words = (inputs, outputs, [rows[1]])
        lists = [self.place(struct.pack(f"<{len(each)}Q", *each)) for each in words]
        call = CALL.pack(CALL_ROOM, flags, *self.memory, 0, 1, *rows, outputs[0], *lists)
        self.calls += struct.pack("<3Q", entry, *written) + call.ljust(CALL_ROOM, b"\0")
        self.results.append(
            [(at - outputs[0], array) for at, array in zip(outputs, like, strict=True)]
        )

    def predict(self, rows, like):
        layout = self.place(rows.tobytes()), len(rows), rows.shape[1], 1
        self.add(self.entries[0], layout, CALL_F32 * (rows.dtype == np.float32), [], [like])

    def call(self, inputs, batch, like):
        places = [self.place(array.tobytes()) for array in inputs]
        self.add(self.entries[1], (0, batch, 0, 0), 0, places, like)

    def build(self):
        flat = [
            "clang-19",
            "-O2",
            "-ffreestanding",
            "-nostdlib",
            "-static",
            "-fno-pic",
            "-fuse-ld=lld",
            "-Wl,--oformat=binary,--build-id=none",
        ]
        runner = [
            f"-I{HERE.parents[1]}/include",
            "-T",
            HERE / "runner.ld",
            "-Wl,-e,run_job",
            HERE / "runner.c",
        ]
        subprocess.run([*flat, *runner, "-o", "runner.bin"], cwd=self.folder, check=True)
        subprocess.run(
            [*flat, "-Wl,-e,0", HERE / "boot.S", "-o", "boot.bin"], cwd=self.folder, check=True
        )
        job = self.calls.ljust(HEAP_ADDRESS - JOB_ADDRESS - 8, b"\0") + self.heap
        job = struct.pack("<Q", len(job) // SECTOR + 2) + job + bytes(2 * SECTOR)
        (self.folder / "job.bin").write_bytes(job + bytes(-len(job) % CYLINDER))
        (self.folder / "bochsrc").write_text(SETTINGS.format(cpu=CPUS[self.variant]))

    def run(self):
        self.build()
        done = subprocess.run(
            ["bochs-bin", "-q", "-f", "bochsrc"],
            input=b"continue\nquit\n",
            cwd=self.folder,
            env={**os.environ, "TERM": "dumb"},
            capture_output=True,
            timeout=900,
            check=False,
        )
        lines = re.findall(rb"^=([0-9a-f]*)$", done.stdout, re.MULTILINE)
        assert len(lines) == len(self.results), (self.folder / "bochs.log").read_text()[-3000:]
        return [
            [
                np.frombuffer(bytes.fromhex(line.decode()), like.dtype, like.size, at).reshape(
                    like.shape
                )
                for at, like in outputs
            ]
            for line, outputs in zip(lines, self.results, strict=True)
        ]
