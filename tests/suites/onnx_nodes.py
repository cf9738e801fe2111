"""Runs the test models that ship inside the onnx package through `fatmodel pack` and `run`.

Many of them take a shape or an axis as a run-time input, which fatmodel refuses. Such a test is
tried again with those inputs as constants, as an exporter would write them, and counted apart.

onnx_known.json lists the tests that do not simply pass. A test that does worse fails the run.
"""

import argparse
import collections
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

DATA = Path(onnx.__file__).parent / "backend/test/data"
KNOWN = Path(__file__).with_name("onnx_known.json")
BEST_FIRST = ["passed", "passed with constants", "explained", "refused", "FAILED"]
GROUPS = ["node", "pytorch-converted", "pytorch-operator", "simple"]
RTOL, ATOL, BFLOAT16_RTOL = 1e-3, 1e-7, 2**-6  # those of the package's own runner
NEEDS_CONSTANT = re.compile(r"(?:'([^']*)' )?decides a shape")
# These align the corners of a fractional size; we, like ONNX Runtime, those of the real result.
EXPLAINED = {f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("cubic", "linear")}
# These expect the rounding noise of their own sums, 2e-7, where we give the exact 0.
EXPLAINED |= {"test_dft_inverse", "test_dft_inverse_opset19"}


class Refused(Exception):
    pass


class Failed(Exception):
    pass


class Differs(Failed):
    pass


def call(*command):
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    except subprocess.TimeoutExpired as error:
        raise Failed("timed out") from error
    message = done.stderr.strip().rpartition("\n")[2]
    if done.returncode == 1 and command[1] == "pack" and "internal error" not in message:
        raise Refused(message.partition(".onnx: ")[2])
    if done.returncode:
        raise Failed(f"{command[1]} exits with {done.returncode}: {message}")


def pack(model, work, options):
    onnx.save(model, work / "model.onnx")
    variants = ["--variants", options.variant, "--no-baseline"]
    call(options.fatmodel, "pack", work / "model.onnx", "-o", work / "model.fatm", *variants)


def free_inputs(model):
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in constants]


def tensors(case, stem):
    paths = (case / "test_data_set_0").glob(f"{stem}_*.pb")
    return [onnx.load_tensor(p) for p in sorted(paths, key=lambda p: int(p.stem.split("_")[1]))]


def freeze(model, inputs, name):
    """Makes one input a constant; if `name` is not an input, the last one that is a short list."""
    if name not in inputs:
        short = [n for n, t in inputs.items() if len(t.dims) < 2 and np.prod(t.dims) <= 8]
        name = short[-1] if short else None
    if name is None or len(inputs) == 1:
        return False
    tensor = inputs.pop(name)
    tensor.name = name
    model.graph.initializer.append(tensor)
    return True


def compare(index, got, want):
    rtol = BFLOAT16_RTOL if want.dtype.name == "bfloat16" else RTOL
    if want.dtype.name == "bfloat16" and got.dtype.kind == "V":
        got, want = got.view(want.dtype).astype(np.float32), want.astype(np.float32)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        raise Failed(f"output {index} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}")
    floats = want.dtype.kind == "f"
    close = np.isclose(got, want, rtol, ATOL, equal_nan=True) if floats else got == want
    if not np.all(close):
        at = np.flatnonzero(~close)[0]
        raise Differs(f"output {index}, element {at}: {got.flat[at]}, not {want.flat[at]}")


def as_codes(texts, work, options):
    """For the one column of text that any of these tests has."""
    command = [options.fatmodel, "inspect", work / "model.fatm", "--json"]
    labels = json.loads(subprocess.check_output(command))["categories"][0]["labels"]
    return np.array([labels.index(t) if t in labels else len(labels) for t in texts], float)


def run(case, inputs, work, options):
    paths = [work / f"input_{i}.npy" for i in range(len(inputs))]
    for path, tensor in zip(paths, inputs, strict=True):
        array = numpy_helper.to_array(tensor)
        np.save(path, as_codes(array, work, options) if array.dtype == object else array)
    call(options.fatmodel, "run", work / "model.fatm", *paths, "-o", work)
    for i, want in enumerate(tensors(case, "output")):
        compare(i, np.load(work / f"output_{i}.npy"), numpy_helper.to_array(want))


def predict(case, work, options):
    """A graph that is one tree ensemble is packed as a forest, which predicts in float64."""
    rows, want = (numpy_helper.to_array(tensors(case, stem)[0]) for stem in ("input", "output"))
    np.save(work / "rows.npy", rows)
    call(options.fatmodel, "predict", work / "model.fatm", work / "rows.npy", "-o", work / "y.npy")
    compare(0, np.load(work / "y.npy").astype(want.dtype).reshape(want.shape), want)


def attempt(case, work, options):
    model = onnx.load(case / "model.onnx")
    values = free_inputs(model)
    plain = all(value.type.HasField("tensor_type") for value in values)
    inputs = dict(
        zip([v.name for v in values], tensors(case, "input") if plain else [], strict=plain)
    )
    verdict = "passed"
    while True:
        try:
            pack(model, work, options)
            break
        except Refused as refusal:
            wanted = NEEDS_CONSTANT.search(str(refusal))
            if not wanted or not freeze(model, inputs, wanted[1]):
                raise
            verdict = "passed with constants"
    if [node.op_type for node in model.graph.node] == ["TreeEnsemble"]:
        predict(case, work, options)
    else:
        run(case, list(inputs.values()), work, options)
    return verdict


def judge(case, options):
    with tempfile.TemporaryDirectory() as work:
        try:
            return attempt(case, Path(work), options), ""
        except Refused as refusal:
            return "refused", str(refusal)
        except Failed as failure:
            explained = case.name in EXPLAINED and isinstance(failure, Differs)
            return "explained" if explained else "FAILED", str(failure)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the tests that match it")
    parser.add_argument("--fatmodel", type=Path, default="build/fatmodel")
    parser.add_argument("--variant", default="x86-64-v3")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--sample", type=int, help="run only this many, chosen by --seed")
    parser.add_argument("--seed", type=int, default=os.environ.get("FATMODEL_TEST_SEED", "1"))
    parser.add_argument("--report", type=Path, help="write each verdict and message here, as JSON")
    parser.add_argument("--record", action="store_true", help=f"write verdicts to {KNOWN.name}")
    return parser.parse_args()


def choose_cases(options):
    cases = [case for group in GROUPS for case in sorted((DATA / group).glob("test_*"))]
    cases = [case for case in cases if re.search(options.pattern, case.name)]
    if options.sample is not None and options.sample < len(cases):
        print(f"{options.sample} of {len(cases)} tests, seed {options.seed}")
        cases = sorted(random.Random(options.seed).sample(cases, options.sample))
    if not cases:
        sys.exit(f"{DATA} has no such tests")
    return cases


def record(verdicts):
    listed = {name: verdict for name, verdict in verdicts.items() if verdict != "passed"}
    KNOWN.write_text(json.dumps(listed, indent=0, sort_keys=True) + "\n")


def main():
    options, known = parse_options(), json.loads(KNOWN.read_text())
    cases = choose_cases(options)
    counts, report, n_worse = collections.Counter(), {}, 0
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(lambda case: judge(case, options), cases)
        for case, (verdict, message) in zip(cases, results, strict=True):
            name = f"{case.parent.name}/{case.name}"
            counts[case.parent.name, verdict] += 1
            report[name] = [verdict, message]
            before = known.get(name, "passed")
            if BEST_FIRST.index(verdict) > BEST_FIRST.index(before):
                n_worse += 1
                print(f"FAILED {name}: was {before}, is {verdict}: {message}", flush=True)
            elif verdict != before:
                print(f"better {name}: was {before}, is {verdict}; keep that with --record")
    for (group, verdict), count in sorted(counts.items()):
        print(f"{group}: {count} {verdict}")
    if options.report:
        options.report.write_text(json.dumps(report, indent=1))
    if options.record:
        record(known | {name: found for name, (found, _) in report.items() if found != "FAILED"})
    return n_worse > 0


if __name__ == "__main__":
    sys.exit(main())
