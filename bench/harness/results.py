"""What a run measured, as it is saved."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

TOLERANCE = "1e-5"


@dataclass
class Result:
    """One model. Times are ns a row; the keys of `peers` and `variants` are name, then batch."""

    name: str
    library: str
    peers: dict[str, dict[str, float]] = field(default_factory=dict)
    variants: dict[str, dict[str, float]] = field(default_factory=dict)  # lowest first
    row_by_row: dict[str, float] = field(default_factory=dict)
    # Packed with TOLERANCE, by variant: the largest batch, and a call a row. Empty if still exact.
    rounded: dict[str, float] = field(default_factory=dict)
    rounded_row_by_row: dict[str, float] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # peer: why
    n_trees: int = 0
    scratch_bytes: int = 0
    # The rest is measured only when all variants are packed.
    pack_cpu_seconds: float = 0
    pack_wall_seconds: float = 0
    lleaves_compile_seconds: float = 0
    archive_bytes: int = 0
    baseline_archive_bytes: int = 0

    @property
    def best_variant(self) -> str:
        """The one that the loader picks."""
        return list(self.variants)[-1]

    def fastest_peer(self, batch: str) -> tuple[str, float]:
        name = min(self.peers, key=lambda peer: self.peers[peer][batch])
        return name, self.peers[name][batch]


@dataclass
class Run:
    suite: str
    processor: str
    host_variants: list[str]  # lowest first
    batches: list[str]  # smallest first
    rounds: int
    versions: dict[str, str]
    results: list[Result]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Run":
        fields = json.loads(path.read_text())
        return Run(**fields | {"results": [Result(**result) for result in fields["results"]]})
