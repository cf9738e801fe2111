"""Writes saved runs of forests.py into the manual: tables, chart and the README's headline."""

import argparse
import re
import textwrap
from pathlib import Path
from statistics import geometric_mean

from harness.chart import chart
from harness.results import TOLERANCE, Run
from harness.tables import report
from harness.targets import rounded_times_lleaves, times_lleaves

ROOT = Path(__file__).resolve().parent.parent


def replace_section(page: Path, name: str, content: str) -> None:
    """Replaces what stands between <!-- NAME --> and <!-- /NAME -->."""
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    section = f"{start}\n{content}\n{end}"
    text, found = re.subn(f"{start}.*?{end}", lambda _: section, page.read_text(), flags=re.DOTALL)
    if not found:
        raise SystemExit(f"{page}: has no {start} ... {end} section")
    page.write_text(text)


def headline(run: Run) -> str:
    best = run.host_variants[-1]
    means = {variant: geometric_mean(times_lleaves(run, variant)) for variant in run.host_variants}
    lower = ", ".join(f"{means[v]:.1f} for {v}" for v in reversed(run.host_variants[:-1]))
    sentence = (
        f"On {len(times_lleaves(run, best))} LightGBM models in large batches, the {best} variant "
        f"is {means[best]:.1f} times as fast as lleaves compiled for the same {run.processor}. "
        f"The factor is {lower}. With a "
        f"[tolerance](docs/forests.md#trading-digits-for-speed) of {TOLERANCE}, {best} reaches "
        f"{geometric_mean(rounded_times_lleaves(run, best)):.1f} "
        "(geometric means; [method and tables](docs/performance.md))."
    )
    image = "![Prediction speed of fatmodel and its peers](docs/forests.svg)"
    return f"{textwrap.fill(sentence, 100, break_on_hyphens=False)}\n\n{image}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="JSON files that forests.py saved")
    runs = [Run.load(path) for path in parser.parse_args().runs]
    for run in runs:
        if run.suite == "forests" and not all(times_lleaves(run, v) for v in run.host_variants):
            parser.error("the headline needs a run with lleaves, every variant and 16,384 rows")
    for run in runs:
        replace_section(ROOT / "docs/performance.md", run.suite, report(run))
        if run.suite == "forests":
            (ROOT / "docs/forests.svg").write_text(chart(run))
            replace_section(ROOT / "README.md", "headline", headline(run))


if __name__ == "__main__":
    main()
