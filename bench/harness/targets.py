"""The project's speed and size targets, judged on a run."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from harness.results import TOLERANCE, Result, Run

TIMES_LLEAVES = {"x86-64-v4": 16, "x86-64-v3": 11, "x86-64": 5}
ROUNDED_TIMES_LLEAVES = {"x86-64-v4": 22, "x86-64-v3": 15}
ROW_BY_ROW_TIMES_LLEAVES, WORST_ROW_BY_ROW_TIMES_LLEAVES = 3, 1.2
TIMES_OWN_LIBRARY = {"XGBoost": 20, "CatBoost": 2, "ONNX Runtime": 4}
PACK_TIMES_LLEAVES = 20
CHOSEN_OVER_FASTEST = 1.1
SLOWER_THAN_VARIANT_BELOW = 1.05
ARCHIVE_FACTOR, ARCHIVE_ALLOWANCE = 1.5, 384 << 10
SCRATCH_LIMIT = 16 << 20
FULL_BATCH = "16384"

# A ratio, and where it was measured.
Figure = tuple[float, str]


@dataclass
class Verdict:
    what: str
    target: str
    measured: str
    status: str


def judge(what: str, figures: Sequence[Figure], limit: float, is_floor: bool = True) -> Verdict:
    """The worst of the figures decides."""
    target = f"{'at least' if is_floor else 'at most'} {limit:g}x"
    if not figures:
        return Verdict(what, target, "", "not run")
    ratio, where = min(figures) if is_floor else max(figures)
    misses = sum(figure < limit if is_floor else figure > limit for figure, _ in figures)
    status = f"missed in {misses} of {len(figures)}" if len(figures) > 1 else "missed"
    measured = f"{ratio:.2f}x ({where})" if where else f"{ratio:.2f}x"
    return Verdict(what, target, measured, status if misses else "met")


def mean(ratios: Sequence[float]) -> list[Figure]:
    return [(geometric_mean(ratios), "")] if ratios else []


def beside_lleaves(run: Run) -> list[Result]:
    return [result for result in run.results if FULL_BATCH in result.peers.get("lleaves", {})]


def times_lleaves(run: Run, variant: str) -> list[float]:
    return [
        result.peers["lleaves"][FULL_BATCH] / result.variants[variant][FULL_BATCH]
        for result in beside_lleaves(run)
        if variant in result.variants
    ]


def rounded_times_lleaves(run: Run, variant: str) -> list[float]:
    """A forest that stays exact counts with its exact time."""
    return [
        result.peers["lleaves"][FULL_BATCH]
        / result.rounded.get(variant, result.variants[variant][FULL_BATCH])
        for result in beside_lleaves(run)
        if variant in result.variants
    ]


def batches_against_lleaves(run: Run) -> Iterator[Verdict]:
    for floors, ratios, how in (
        (TIMES_LLEAVES, times_lleaves, "exact"),
        (ROUNDED_TIMES_LLEAVES, rounded_times_lleaves, f"within {TOLERANCE}"),
    ):
        for variant, floor in floors.items():
            what = f"{variant}, {how}, against lleaves, 16,384 rows, geometric mean"
            verdict = judge(what, mean(ratios(run, variant)), floor)
            if variant not in run.host_variants:
                verdict.status = "not runnable on this processor"
            yield verdict


def rows_against_lleaves(run: Run) -> Iterator[Verdict]:
    figures = [
        (result.peers["lleaves"][FULL_BATCH] / result.row_by_row[result.best_variant], result.name)
        for result in beside_lleaves(run)
    ]
    what = "One `fm_predict_f64` call a row against lleaves in a batch"
    ratios = [ratio for ratio, _ in figures]
    yield judge(f"{what}, geometric mean", mean(ratios), ROW_BY_ROW_TIMES_LLEAVES)
    yield judge(f"{what}, worst model", figures, WORST_ROW_BY_ROW_TIMES_LLEAVES)
    ratios = [
        r.peers["lleaves"][FULL_BATCH] / (r.rounded_row_by_row or r.row_by_row)[r.best_variant]
        for r in beside_lleaves(run)
    ]
    yield judge(f"{what}, within {TOLERANCE}", mean(ratios), ROW_BY_ROW_TIMES_LLEAVES)


def against_own_library(run: Run) -> Iterator[Verdict]:
    for library, floor in TIMES_OWN_LIBRARY.items():
        figures = [
            (r.peers[library][FULL_BATCH] / r.variants[r.best_variant][FULL_BATCH], r.name)
            for r in run.results
            if r.library == library and FULL_BATCH in run.batches
        ]
        yield judge(f"Against {library} on its own model, 16,384 rows", figures, floor)


def against_fastest_peer(run: Run) -> Verdict:
    figures = []
    for result, batch in itertools.product(run.results, run.batches):
        peer, ns = result.fastest_peer(batch)
        ours = result.variants[result.best_variant][batch]
        figures.append((ns / ours, f"{result.name}, batch {batch}, {peer}"))
    return judge("Against the fastest peer, worst model and batch", figures, 1)


def against_variant_below(run: Run) -> Verdict:
    figures = [
        (r.variants[upper][batch] / r.variants[lower][batch], f"{r.name}, batch {batch}, {upper}")
        for r, batch in itertools.product(run.results, run.batches)
        for lower, upper in itertools.pairwise(r.variants)
    ]
    what = "A variant's time over that of the one below, worst case"
    return judge(what, figures, SLOWER_THAN_VARIANT_BELOW, is_floor=False)


def against_other_variants(run: Run) -> Verdict:
    figures = []
    for r in run.results:
        in_batch = {variant: ns[run.batches[-1]] for variant, ns in r.variants.items()}
        for how, ns in (("a batch", in_batch), ("one row", r.row_by_row)):
            figures.append((ns[r.best_variant] / min(ns.values()), f"{r.name}, {how}"))
    what = "The chosen variant's time over that of the fastest, worst case"
    return judge(what, figures, CHOSEN_OVER_FASTEST, is_floor=False)


def packing(run: Run) -> Iterator[Verdict]:
    packed = [result for result in run.results if result.archive_bytes]
    compiled = [result for result in packed if result.lleaves_compile_seconds]
    most_trees = sorted(compiled, key=lambda result: result.n_trees)[-1:]
    figures = [(r.lleaves_compile_seconds / r.pack_cpu_seconds, r.name) for r in most_trees]
    what = "Packing six variants against lleaves compiling one, model with most trees"
    yield judge(what, figures, PACK_TIMES_LLEAVES)

    figures = [
        (max(r.archive_bytes - ARCHIVE_ALLOWANCE, 0) / r.baseline_archive_bytes, r.name)
        for r in packed
    ]
    what = "Six-variant archive, less 384 KiB, over a baseline-only one, worst model"
    yield judge(what, figures, ARCHIVE_FACTOR, is_floor=False)


def forest_targets(run: Run) -> list[Verdict]:
    return [
        *batches_against_lleaves(run),
        *rows_against_lleaves(run),
        *against_own_library(run),
        against_fastest_peer(run),
        against_variant_below(run),
        against_other_variants(run),
        *packing(run),
    ]


def shape_targets(run: Run) -> list[Verdict]:
    scratch = [(result.scratch_bytes / SCRATCH_LIMIT, result.name) for result in run.results]
    what = "Scratch over 16 MiB, worst model"
    return [against_fastest_peer(run), judge(what, scratch, 1, is_floor=False)]
