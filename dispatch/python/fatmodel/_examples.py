"""Hands example rows to the packer, which reads them as CSV."""

import csv
import os
from pathlib import Path
from typing import Any

from fatmodel._frames import as_frame
from fatmodel._rows import plain

_MOST_ROWS = 1000


def example_flags(rows: Any, path: Path) -> list[str]:
    """Writes `path`, unless the rows are a file already."""
    if isinstance(rows, str | os.PathLike):
        return ["--example-rows", os.fspath(rows)]
    flags = ["--example-rows", str(path)]
    if (frame := as_frame(rows)) is None:
        records = [rows] if isinstance(rows, dict) else rows
        if not (isinstance(records, list) and records and isinstance(records[0], dict)):
            raise TypeError("example_rows takes a frame, dicts, or the path of a CSV file")
    else:
        records = frame.records(_MOST_ROWS)
        # CSV has no types, and which columns are categories is what the packer wants to know.
        flags += ["--example-types", "".join("c" if is_so else "-" for is_so in frame.categories())]
    headings = list(records[0]) if frame is None else frame.headings
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(headings)
        writer.writerows([plain(record.get(key)) for key in headings] for record in records)
    return flags
