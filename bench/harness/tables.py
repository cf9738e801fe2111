"""A run as Markdown tables, which also read well on a terminal."""

import re
from collections.abc import Iterable, Sequence

from harness.results import TOLERANCE, Run
from harness.targets import forest_targets, shape_targets


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Columns of figures are aligned to the right."""
    body = list(rows)
    columns = list(zip(head, *body, strict=True))
    widths = [max(3, *map(len, column)) for column in columns]
    right = [all(re.fullmatch(r"[\d,.]*x?", cell) for cell in column[1:]) for column in columns]
    layout = list(zip(widths, right, strict=True))
    rule = ["-" * (width - 1) + (":" if figures else "-") for width, figures in layout]
    return "\n".join(
        "| "
        + " | ".join(
            cell.rjust(width) if figures else cell.ljust(width)
            for cell, (width, figures) in zip(row, layout, strict=True)
        )
        + " |"
        for row in (head, rule, *body)
    )


def number(value: float | None) -> str:
    if not value:
        return ""
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def names(tables: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(name for names_in_table in tables for name in names_in_table))


def times(run: Run) -> str:
    variants = names(result.variants for result in run.results)
    peers = names(result.peers for result in run.results)
    rows = []
    for result in run.results:
        engines = result.variants | result.peers
        for batch in run.batches:
            lead = result.fastest_peer(batch)[1] / result.variants[result.best_variant][batch]
            cells = [number(engines.get(name, {}).get(batch)) for name in variants + peers]
            model = result.name if batch == run.batches[0] else ""
            rows.append([model, f"{int(batch):,}", f"{lead:.1f}x", *cells])
    return table(["Model", "Batch", "Lead", *variants, *peers], rows)


def per_model(run: Run) -> str:
    variants = names(result.row_by_row for result in run.results)
    rows = [
        [r.name, *(number(r.row_by_row.get(v)) for v in variants), number(r.scratch_bytes / 1024)]
        for r in run.results
    ]
    return table(["Model", *variants, "Scratch, KiB"], rows)


def rounded(run: Run) -> str:
    results = [result for result in run.results if result.rounded]
    variants = list(results[0].rounded)
    rows = [
        [r.name, *map(number, [*r.rounded.values(), r.rounded_row_by_row[r.best_variant]])]
        for r in results
    ]
    return table(["Model", *variants, f"{variants[-1]}, a call a row"], rows)


def packing(run: Run) -> str:
    head = ["Model", "Pack, CPU s", "Pack, elapsed s", "lleaves, CPU s"]
    rows = []
    for r in run.results:
        seconds = (r.pack_cpu_seconds, r.pack_wall_seconds, r.lleaves_compile_seconds)
        sizes = (r.archive_bytes / 1024, r.baseline_archive_bytes / 1024)
        rows.append([r.name, *map(number, seconds + sizes)])
    return table([*head, "Six variants, KiB", "Baseline only, KiB"], rows)


def verdicts(run: Run) -> str:
    """For those who work on the code; the manual leaves this out."""
    targets = shape_targets(run) if run.suite == "shapes" else forest_targets(run)
    rows = [[v.what, v.target, v.measured, v.status] for v in targets]
    return table(["What", "Target", "Measured", "Result"], rows)


def report(run: Run) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    parts = [
        f"Processor: {run.processor}. Best of up to {run.rounds} rounds.\n{versions}.",
        "Nanoseconds a row from Python. Lead is the fastest peer's time over that of the variant\n"
        "that the loader picks.",
        times(run),
        "Nanoseconds a row from C, with one `fm_predict_f64` call for each row.",
        per_model(run),
    ]
    if any(result.rounded for result in run.results):
        parts += [
            f"Nanoseconds a row with `--tolerance {TOLERANCE}`, in the largest batch and from C. "
            "A model that is not\nlisted stays exact.",
            rounded(run),
        ]
    if any(result.archive_bytes for result in run.results):
        parts += ["Packing all six variants, beside lleaves compiling for one CPU.", packing(run)]
    left_out = [
        [result.name, peer, why.replace("|", "\\|")]
        for result in run.results
        for peer, why in result.left_out.items()
    ]
    if left_out:
        parts.append(table(["Model", "Peer left out", "Why"], left_out))
    return "\n\n".join(parts)
