"""Runs the self-checking programs of a checkout of openxla/stablehlo through fatmodel.

Each program's constant inputs become arguments, so that nothing is folded when packing, and both
sides of each check become outputs. A program must pass or be refused with a message.
"""

import argparse
import collections
import math
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np

DTYPES = {
    "i1": np.bool_,
    "bf16": ml_dtypes.bfloat16,
    **{f"i{bits}": np.dtype(f"i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": np.dtype(f"u{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
}
TYPE = r"tensor<(?:[^<>]|<[^<>]*>)*>"
CONSTANT = re.compile(rf"(%\w+) = stablehlo\.constant dense<([^>]*)> : ({TYPE})")
CALL_CHECK = re.compile(
    rf"stablehlo\.custom_call @check\.(\w+)\((\S+), (\S+)\) .*? : \(({TYPE}).*", re.MULTILINE
)
OP_CHECK = re.compile(
    rf"check\.(expect_\w+?)(?:_const)? (%[\w#]+),\s*(%[\w#]+|dense<[^>]*>)(.*?):\s*({TYPE}).*"
)
REFUSAL = re.compile(r"mlir: line \d+: (.*(not supported|the limit|cannot be reinterpreted).*)")
MOST_ULPS = 3  # the suite's own limit for expect_close
# The suite's answers carry the rounding of another math library and another order of summing.
# Where its own limit is missed, the error may be this many epsilons of the largest answer.
NEAR_EPSILONS = 4
KNOWN_DIFFERENCES = {
    "top_k_float32_5_chlo": "a NaN's sign differs between hosts, so every NaN ranks highest",
    "reduce_precision#1": "a NaN stays a NaN with no mantissa bits, as in XLA",
}


def decode(literal, type_text):
    """The array that dense<literal> stands for, or None if its type is one that we refuse."""
    if "complex<" in type_text:  # as its parts, along one more axis
        return decode(re.sub("[()]", "", literal), re.sub(r"complex<(\w+)>", r"2x\1", type_text))
    *sizes, element = type_text[len("tensor<") : -1].split("x")
    if element not in DTYPES or not all(size.isdigit() for size in sizes):
        return None
    dtype, shape = np.dtype(DTYPES[element]), tuple(map(int, sizes))
    if literal.startswith('"0x'):
        raw = np.frombuffer(bytes.fromhex(literal[3:-1]), np.uint8)
        if element == "i1" and raw.size != math.prod(shape):
            raw = np.unpackbits(raw, bitorder="little")[: math.prod(shape)]
        return np.resize(raw.view(dtype), shape)

    def number(word):
        if word.startswith("0x"):
            return np.array(int(word, 16), f"u{dtype.itemsize}").view(dtype)
        if word in ("true", "false"):
            return np.array(word == "true")
        return np.array(float(word) if "f" in element else int(word)).astype(dtype)

    return np.resize(np.array([number(w) for w in re.findall(r"[^][,\s]+", literal)], dtype), shape)


class Program:
    """One test, rewritten: `text` takes `inputs`, and returns found and wanted for each check."""

    def __init__(self, text):
        self.inputs, self.parameters, self.checks, self.results = [], [], [], []
        start = (
            re.search(r"func\.func (public )?@main\(.*", text)
            or list(re.finditer(r"func\.func (public )?@\w+\(\).*", text))[-1]
        )
        indent = re.search(r" *$", text[: start.start()]).group()
        length = re.search(rf"^{indent}}}", text[start.end() :], re.MULTILINE).start()
        body = self.lift_inputs(text[start.end() : start.end() + length], text, indent)
        body = OP_CHECK.sub(self.lift_op_check, CALL_CHECK.sub(self.lift_call_check, body))
        body = body[: list(re.finditer(r"(func\.)?\breturn\b", body))[-1].start()]
        names, types = (", ".join(column) for column in zip(*self.results, strict=True))
        self.text = (
            f"{text[: start.start()]}func.func @main({', '.join(self.parameters)}) -> ({types}) {{"
            f"{body}return {names} : {types}\n{text[start.end() + length :]}"
        )

    def add_input(self, name, literal, type_text):
        array = decode(literal, type_text)
        if array is not None:
            self.inputs.append(array)
            self.parameters.append(f"{name}: {type_text}")
        return array is not None

    def lift_inputs(self, body, text, indent):
        call = re.search(r"(%\w+)(:\d+)? = call @inputs\(\).*", body)
        if not call:
            if re.search(r"dynamic_(?!slice|update)", body):  # sizes have to stay constant
                return body
            outermost = re.compile(rf"^{indent}  {CONSTANT.pattern}", re.MULTILINE)
            return outermost.sub(lambda m: "" if self.add_input(*m.groups()) else m.group(), body)
        function = re.search(r"func\.func private @inputs\(.*?return ([^:]*):", text, re.DOTALL)
        constants = {name: rest for name, *rest in CONSTANT.findall(function.group())}
        returned = [constants.get(name.strip()) for name in function.group(1).split(",")]
        if any(constant is None or decode(*constant) is None for constant in returned):
            return body
        for i, constant in enumerate(returned):
            self.add_input(f"%input{i}", *constant)
        use = rf"{call.group(1)}(?:#(\d+))?\b"
        return re.sub(use, lambda m: f"%input{m.group(1) or 0}", body.replace(call.group(), ""))

    def add_check(self, kind, tolerance, found, wanted, type_text):
        self.checks.append((kind, tolerance))
        self.results += [(found, type_text), (wanted, type_text)]

    def lift_call_check(self, match):
        self.add_check(match.group(1), 1e-3, *match.groups()[1:])
        return ""

    def lift_op_check(self, match):
        kind, found, wanted, _, type_text = match.groups()
        given = re.search(r"tolerance = ([-+.\deE]+)", match.group())
        name = wanted if wanted.startswith("%") else f"%wanted{len(self.checks)}"
        self.add_check(kind, float(given.group(1)) if given else 1e-4, found, name, type_text)
        return "" if name == wanted else f"{name} = stablehlo.constant {wanted} : {type_text}"


def ordinals(x):
    """Floats as integers that count the floats between them."""
    bits = x.view(f"i{x.itemsize}").astype(object)
    return np.where(bits < 0, -(2 ** (8 * x.itemsize - 1)) - bits, bits)


def judge(kind, tolerance, found, wanted):
    if found.dtype.kind in "biu":
        return ("passed", "") if np.array_equal(found, wanted) else ("wrong", "integers differ")
    if found.dtype.kind == "V":
        found, wanted = found.view(ml_dtypes.bfloat16), wanted.view(ml_dtypes.bfloat16)
    found, wanted = found.reshape(-1), wanted.reshape(-1)
    x, y = found.astype(np.float64), wanted.astype(np.float64)
    differs = (x != y) & ~(np.isnan(x) & np.isnan(y))
    if not differs.any():
        return "passed", ""
    error = np.abs(x[differs] - y[differs]).max()
    if not np.isfinite(error):
        return "wrong", "NaN or infinity differs"
    ulps = np.abs(ordinals(found[differs]) - ordinals(wanted[differs])).max()
    if {"expect_close": ulps <= MOST_ULPS, "expect_almost_eq": error <= tolerance}.get(kind):
        return "passed", ""
    scale = float(ml_dtypes.finfo(found.dtype).eps) * np.abs(y[np.isfinite(y)]).max()
    near = kind != "expect_eq" and error <= NEAR_EPSILONS * scale
    return "near" if near else "wrong", f"{kind}: {ulps} ulp, {error / scale:.3g} epsilons"


def run_program(text, options):
    try:
        program = Program(text)
    except (AttributeError, IndexError, ValueError):
        return "skipped", "it has no check that the harness can turn into outputs"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.mlir").write_text(program.text)
        inputs = [f"input_{i}.npy" for i in range(len(program.inputs))]
        for path, array in zip(inputs, program.inputs, strict=True):
            np.save(folder / path, array)
        pack = [
            "pack",
            "model.mlir",
            "-o",
            "a.fatm",
            "--variants",
            options.variant,
            "--no-baseline",
        ]
        for command in (pack, ["run", "a.fatm", *inputs, "-o", "."]):
            done = subprocess.run(
                [options.fatmodel, *command],
                cwd=folder,
                capture_output=True,
                text=True,
                check=False,
            )
            if done.returncode:
                cause = REFUSAL.search(done.stderr)
                if cause and done.returncode == 1:
                    return "refused", cause.group(1)
                return "failed", f"status {done.returncode}: {done.stderr.strip()[-300:]}"
        outputs = [np.load(folder / f"output_{i}.npy") for i in range(len(program.results))]
    verdicts = [
        judge(*check, *outputs[2 * i : 2 * i + 2]) for i, check in enumerate(program.checks)
    ]
    return max(verdicts, key=lambda verdict: ["passed", "near", "wrong"].index(verdict[0]))


def find_programs(folder, pattern):
    for path in sorted(folder.glob("*.mlir")):
        pieces = path.read_text().split("// -----")
        for i, piece in enumerate(pieces):
            name = path.stem + (f"#{i}" if len(pieces) > 1 else "")
            if re.search(pattern, name):
                yield name, re.sub(r"//.*", "", piece)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--folder", default="testdata", choices=["testdata", "tests/interpret"])
    parser.add_argument("--fatmodel", type=lambda p: Path(p).resolve(), default="build/fatmodel")
    parser.add_argument("--variant", default="x86-64-v3")
    parser.add_argument("--only", default="", help="a regular expression for the tests' names")
    parser.add_argument("--every", type=int, default=1, help="run a sample of one test in so many")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    folder = options.checkout / "stablehlo" / options.folder
    programs = list(find_programs(folder, options.only))[:: options.every]
    if not programs:
        sys.exit(f"{folder} has no such tests")
    counts = collections.Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = pool.map(lambda program: run_program(program[1], options), programs)
        for (name, _), found in zip(programs, verdicts, strict=True):
            known = found[0] == "wrong" and name in KNOWN_DIFFERENCES
            verdict, detail = ("different", KNOWN_DIFFERENCES[name]) if known else found
            counts[verdict] += 1
            if verdict != "passed":
                print(f"{verdict} {name}: {detail}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    sys.exit(bool(counts["wrong"] + counts["failed"]))


if __name__ == "__main__":
    np.seterr(all="ignore")
    main()
