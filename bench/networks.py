"""Times real networks against ONNX Runtime, in turns, and fails if a target is missed."""

import argparse
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import fatmodel
import numpy as np
import onnxruntime
from onnxruntime import quantization

DIMS = {
    "minilm": ["sequence_length=1..512"],
    "sst2": ["seq=1..512"],
    "resnet18": [],
    "mobilenetv3": [],
    "gpt2": ["seq=1..512", "past=0..511", "total=1..1023"],
}
# MiniLM is quantised over the whole batch, so that needs a bound.
QUANTIZED_DIMS = {"minilm_int8": ["batch_size=1", *DIMS["minilm"]], "resnet18_int8": []}
RANDOM = np.random.default_rng(0)
Network = Callable[..., Any]


@dataclass
class Bench:
    models: Path
    build: Path
    rounds: int
    variants: str | None
    missed: list[str] = field(default_factory=list)

    def pack(self, name: str, dims: Sequence[str], variants: str | None) -> tuple[Path, float, int]:
        """The archive, and the packer's seconds and peak bytes."""
        archive = self.archive(name, dims)
        archive.parent.mkdir(exist_ok=True)
        command: list[str | Path] = [
            self.build / "fatmodel-pack",
            "pack",
            self.models / f"{name}.onnx",
            "-o",
            archive,
        ]
        flags = [f"--dim={dim}" for dim in dims] + ([f"--variants={variants}"] if variants else [])
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen([*command, *flags]).pid, 0)
        if status:
            sys.exit(f"{name} does not pack")
        return archive, time.perf_counter() - start, usage.ru_maxrss * 1024

    def archive(self, name: str, dims: Sequence[str]) -> Path:
        return self.build / "bench" / f"{'-'.join([name, *dims])}.fatm"

    def ours(self, name: str, dims: Sequence[str] | None = None, threads: int = 1) -> Network:
        dims = DIMS[name] if dims is None else dims
        archive, packer = self.archive(name, dims), self.build / "fatmodel-pack"
        if not archive.exists() or archive.stat().st_mtime < packer.stat().st_mtime:
            self.pack(name, dims, self.variants)
        return fatmodel.load(archive, threads=threads)

    def peer(self, name: str) -> Network:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(self.models / f"{name}.onnx", options)
        names = [tensor.name for tensor in session.get_inputs()]
        return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))

    def race(self, label: str, *calls: Callable[[], Any]) -> list[float]:
        """Each call's best milliseconds. It is made twice a round, so that the second is warm."""
        best = [math.inf] * len(calls)
        for _ in range(self.rounds):
            for index, call in enumerate(calls):
                for _ in range(2):
                    start = time.perf_counter()
                    call()
                    best[index] = min(best[index], (time.perf_counter() - start) * 1e3)
        print(f"{label:<52}" + "".join(f"{ms:9.2f}" for ms in best), "ms", flush=True)
        return best

    def expect(self, claim: str, value: float, least: float = 0, most: float = math.inf) -> None:
        met = least <= value <= most
        target = f"at least {least}" if least else f"at most {most}"
        print(f"{'ok    ' if met else 'MISSED'} {claim}: {value:.3g} ({target})", flush=True)
        self.missed += [] if met else [claim]


def inputs_of(name: str, length: int = 128, rows: int = 1) -> list[Any]:
    if name in ("resnet18", "mobilenetv3"):
        return [RANDOM.standard_normal((rows, 3, 224, 224), np.float32)]
    ids = RANDOM.integers(1000, 20000, (rows, length))
    return [ids, np.ones_like(ids), np.zeros_like(ids)][: 3 if name == "minilm" else 2]


def packing(bench: Bench) -> None:
    for name, dims in DIMS.items():
        archive, seconds, peak = bench.pack(name, dims, None)
        growth = archive.stat().st_size / (bench.models / f"{name}.onnx").stat().st_size
        bench.expect(f"{name}, seconds to pack six variants", seconds, most=60)
        bench.expect(f"{name}, GB to pack", peak / 1e9, most=2)
        bench.expect(f"{name}, archive over ONNX file", growth, most=1.1)


def answers(bench: Bench) -> None:
    ours, peer = bench.ours("minilm"), bench.peer("minilm")
    cases = (inputs_of("minilm", length) for length in range(1, 513))
    worst = np.max([np.abs(ours(*case) - peer(*case)[0]).max() for case in cases])
    bench.expect("MiniLM, largest difference at lengths 1 to 512", worst, most=1e-4)


def lengths(bench: Bench) -> None:
    ours, peer, ratios = bench.ours("minilm"), bench.peer("minilm"), []
    for length in range(5, 101, 5):
        case = inputs_of("minilm", length)
        label = f"MiniLM at {length}: ours, ONNX Runtime"
        own, other = bench.race(label, partial(ours, *case), partial(peer, *case))
        ratios.append(other / own)
    bench.expect("MiniLM, speed-up over lengths 5 to 100", geometric_mean(ratios), least=1.2)


def fixed(bench: Bench) -> None:
    ours, ratios = bench.ours("minilm"), []
    for length in 1, 7, 29, 128, 500:
        case, rigid = (
            inputs_of("minilm", length),
            bench.ours("minilm", [f"sequence_length={length}"]),
        )
        label = f"MiniLM at {length}: any length, fixed"
        own, other = bench.race(label, partial(ours, *case), partial(rigid, *case))
        ratios.append(own / other)
    bench.expect("MiniLM, worst time over a fixed archive's", max(ratios), most=1.15)
    batch = inputs_of("minilm", rows=8)
    together, apart = bench.race(
        "MiniLM, 8 rows: in a batch, one by one",
        partial(ours, *batch),
        lambda: [ours(*(x[row : row + 1] for x in batch)) for row in range(8)],
    )
    # Equal times differ by this much from run to run.
    bench.expect("MiniLM, a row in a batch over a row alone", together / apart, most=1.02)


def classifiers(bench: Bench) -> None:
    ratios = []
    for name in "sst2", "resnet18", "mobilenetv3":
        ours, peer, case = bench.ours(name), bench.peer(name), inputs_of(name)
        np.testing.assert_allclose(ours(*case), peer(*case)[0], rtol=1e-3, atol=1e-3)
        label = f"{name}: ours, ONNX Runtime"
        own, other = bench.race(label, partial(ours, *case), partial(peer, *case))
        ratios.append(other / own)
    bench.expect("classifiers, mean speed-up", geometric_mean(ratios), least=1.2)
    bench.expect("classifiers, least speed-up", min(ratios), least=1)


def generate(network: Network, prompt: list[int], count: int = 24) -> list[int]:
    tokens, done = list(prompt), 0
    cache = [np.zeros((1, 12, 0, 64), np.float32)] * 12
    for _ in range(count):
        mask, positions = np.ones((1, len(tokens)), np.int64), np.arange(done, len(tokens))[None]
        logits, *cache = network(np.array([tokens[done:]]), mask, positions, *cache)
        done = len(tokens)
        tokens.append(int(logits.argmax()))
    return tokens


def generation(bench: Bench) -> None:
    prompt = RANDOM.integers(300, 5000, 32).tolist()
    ours, peer = (
        partial(generate, net, prompt) for net in (bench.ours("gpt2"), bench.peer("gpt2"))
    )
    bench.expect("distilgpt2, tokens that differ", np.not_equal(ours(), peer()).sum(), most=0)
    own, other = bench.race("distilgpt2, 24 tokens after 32: ours, ONNX Runtime", ours, peer)
    bench.expect("distilgpt2, speed-up", other / own, least=1)


def threads(bench: Bench) -> None:
    for name in "minilm", "resnet18":
        case = inputs_of(name)
        calls = [partial(bench.ours(name, threads=count), *case) for count in (1, 2)]
        np.testing.assert_array_equal(calls[0](), calls[1]())
        one, two = bench.race(f"{name}: one thread, two", *calls)
        bench.expect(f"{name}, speed-up on two threads", one / two, least=1.6)


def fallback(bench: Bench) -> None:
    archive, _, _ = bench.pack("minilm", DIMS["minilm"], None)
    case = inputs_of("minilm")
    try:
        variants = [fatmodel.load(archive, variant=name) for name in ("x86-64", "x86-64-v3")]
    except fatmodel.NoVariantError:
        print("skipped: the fallback, as this host cannot run x86-64-v3")
        return
    calls = [partial(variant, *case) for variant in variants]
    np.testing.assert_array_equal(calls[0](), calls[1]())
    software, hardware = bench.race("MiniLM at 128: x86-64, x86-64-v3", *calls)
    bench.expect("MiniLM, time without FMA over time with it", software / hardware, most=20)


class Pictures:
    """The examples that ONNX Runtime's quantiser asks for."""

    def __init__(self, model: Path) -> None:
        name = onnxruntime.InferenceSession(model).get_inputs()[0].name
        self.left = [{name: inputs_of("resnet18")[0]} for _ in range(4)]

    def get_next(self) -> dict[str, Any] | None:
        return self.left.pop() if self.left else None


def quantized(bench: Bench) -> None:
    plain, qdq = bench.models / "resnet18.onnx", bench.models / "resnet18_int8.onnx"
    if not qdq.exists():
        # With signed activations, ONNX Runtime computes most layers in floats.
        options = {"activation_type": quantization.QuantType.QUInt8, "per_channel": True}
        quantization.quantize_static(plain, qdq, Pictures(plain), **options)
    for (name, dims), least in zip(QUANTIZED_DIMS.items(), (1, 0.9), strict=True):
        archive, _, _ = bench.pack(name, dims, None)
        growth = archive.stat().st_size / (bench.models / f"{name}.onnx").stat().st_size
        bench.expect(f"{name}, archive over ONNX file", growth, most=1.2)
        origin = name.removesuffix("_int8")
        case, floats = inputs_of(origin), bench.ours(origin)
        calls = [partial(net, *case) for net in (bench.ours(name, dims), bench.peer(name), floats)]
        own, other, wide = bench.race(f"{name}: ours, ONNX Runtime, our float32", *calls)
        bench.expect(f"{name}, speed-up", other / own, least=least)
        bench.expect(f"{name}, speed-up over our float32", wide / own, least=1)
        for variant in "x86-64-v4", "x86-64-v3":
            paths = archive, bench.archive(origin, DIMS[origin])
            try:
                lower = [
                    partial(fatmodel.load(p, variant=variant, threads=1), *case) for p in paths
                ]
            except fatmodel.NoVariantError:
                print(f"skipped: {variant}, which this host or archive lacks")
                continue
            np.testing.assert_array_equal(lower[0](), calls[0]())
            bench.race(f"{name} on {variant}: ours, our float32", *lower)


def main() -> None:
    every = packing, answers, lengths, fixed, classifiers, generation, threads, fallback, quantized
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, required=True, help="from network_models.py")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--variants", help="for the archives that only get timed")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    bench = Bench(options.models, options.build, options.rounds, options.variants)
    for name in options.only:
        parts[name](bench)
    sys.exit(f"missed: {'; '.join(bench.missed)}" if bench.missed else 0)


if __name__ == "__main__":
    main()
