"""Measures one model: loads the peers, packs, checks every answer, then times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.cache import Cache
from harness.cases import Case, Rows
from harness.ours import Archive, Fatmodel, raw_scores, row_by_row_name
from harness.peers import LLEAVES_DEFAULT_BLOCK, PEERS, compile_lleaves
from harness.results import TOLERANCE, Result
from harness.timing import Predictor, race

# A peer that rounds thresholds to float32 sends a few rows down another branch.
PEER_TOLERANCE, PEER_SHARE_OF_WRONG_ROWS = 1e-3, 0.01


class WrongAnswerError(Exception):
    pass


@dataclass
class Settings:
    cache: Cache
    fatmodel: Fatmodel
    peers: Sequence[str]  # besides the model's own library
    variants: Sequence[str]  # empty for all
    batches: Sequence[int]
    rounds: int


def answers(predictor: Predictor, rows: Rows) -> Rows:
    output = predictor.predict(np.asarray(rows, order=predictor.order))
    return np.asarray(output, np.float64).reshape(len(rows), -1)


def share_of_wrong_rows(got: Rows, expected: Rows, tolerance: float) -> float:
    """Of a binary classifier's two probabilities, some engines give only the second."""
    if {got.shape[1], expected.shape[1]} == {1, 2}:
        got, expected = got[:, -1:], expected[:, -1:]
    margin = tolerance * np.abs(expected).mean()
    return float(1 - np.isclose(got, expected, rtol=tolerance, atol=margin).all(axis=1).mean())


def load_peers(case: Case, settings: Settings, result: Result) -> tuple[list[Predictor], Rows]:
    """The peers that give the answers of the model's own library, and those answers."""
    accepted = list(PEERS[case.library][0](case, settings.cache))
    expected = answers(accepted[0], case.rows)
    for name in settings.peers:
        peer, libraries = PEERS[name]
        if name == case.library or case.library not in libraries:
            continue
        try:
            for predictor in peer(case, settings.cache):
                wrong = share_of_wrong_rows(answers(predictor, case.rows), expected, PEER_TOLERANCE)
                if wrong > PEER_SHARE_OF_WRONG_ROWS:
                    result.left_out[name] = f"other answers on {wrong:.0%} of the rows"
                else:
                    accepted.append(predictor)
        except ImportError:
            raise
        except Exception as refusal:  # peers refuse a model with exceptions of every type
            result.left_out[name] = "fails: " + str(refusal).strip().partition("\n")[0][-120:]
    return accepted, expected


def check_ours(case: Case, predictors: Sequence[Predictor], expected: Rows) -> None:
    first = answers(predictors[0], case.rows)
    tolerance = 1e-12 if case.library == "LightGBM" else 2e-5
    if wrong := share_of_wrong_rows(first, expected, tolerance):
        raise WrongAnswerError(f"{case.name}: {wrong:.3%} of rows differ from {case.library}'s")
    check_same_bits(case, predictors)


def check_same_bits(case: Case, predictors: Sequence[Predictor]) -> None:
    first = answers(predictors[0], case.rows)
    for predictor in predictors:
        for size in (1, 10, 100, 1000, len(case.rows)):
            if answers(predictor, case.rows[:size]).tobytes() != first[:size].tobytes():
                raise WrongAnswerError(f"{case.name}: {predictor.name}: other bits at {size} rows")


def pack_exact(case: Case, settings: Settings, result: Result) -> tuple[Archive, list[str]]:
    """The archive, and those of its variants that are timed."""
    fatmodel = settings.fatmodel
    archive = fatmodel.pack(case, settings.variants)
    variants = [v for v in fatmodel.host_variants() if v in (settings.variants or [v])]
    description = fatmodel.inspect(archive)
    result.scratch_bytes = description["scratch_size"]
    result.n_trees = description["facts"].get("trees", 0)
    if not settings.variants:
        result.pack_cpu_seconds = archive.cpu_seconds
        result.pack_wall_seconds = archive.wall_seconds
        result.archive_bytes = archive.path.stat().st_size
        result.baseline_archive_bytes = fatmodel.pack(case, variants[:1]).path.stat().st_size
    return archive, variants


def load_ours(
    case: Case, fatmodel: Fatmodel, archive: Archive, variants: Sequence[str]
) -> tuple[list[Predictor], list[Predictor]]:
    """A predictor for each variant from Python, and one that calls it row by row in C."""
    python = [fatmodel.from_python(archive, variant) for variant in variants]
    n_outputs = answers(python[0], case.rows[:1]).shape[1]
    return python, [fatmodel.row_by_row_in_c(archive, variant, n_outputs) for variant in variants]


def rounded_name(name: str) -> str:
    return f"{name}, rounded"


def load_rounded(
    case: Case, fatmodel: Fatmodel, exact: Archive, variants: Sequence[str]
) -> list[Predictor]:
    """Both kinds of predictor with a tolerance, or none if the forest stays exact."""
    archive = fatmodel.pack(case, variants, f"--tolerance={TOLERANCE}")
    bound = fatmodel.inspect(archive).get("error_bound")
    if not bound:
        return []
    error = np.abs(raw_scores(archive, case.rows) - raw_scores(exact, case.rows)).max()
    if not error <= bound <= float(TOLERANCE):
        raise WrongAnswerError(f"{case.name}: off by {error:g}, with a bound of {bound:g}")
    python, row_by_row = load_ours(case, fatmodel, archive, variants)
    predictors = [replace(p, name=rounded_name(p.name)) for p in python + row_by_row]
    check_same_bits(case, predictors)
    return predictors


def measure(case: Case, settings: Settings) -> Result:
    result = Result(case.name, case.library)
    peers, expected = load_peers(case, settings, result)
    archive, variants = pack_exact(case, settings, result)
    python, row_by_row = load_ours(case, settings.fatmodel, archive, variants)
    check_ours(case, python + row_by_row, expected)
    rounded = load_rounded(case, settings.fatmodel, archive, variants)

    for batch in settings.batches:
        # These are compared with the peers' largest batch, so they run beside that.
        others = row_by_row + rounded if batch == max(settings.batches) else []
        ns = race(peers + python + others, case.rows, batch, settings.rounds)
        for table, predictors in ((result.peers, peers), (result.variants, python)):
            for predictor in predictors:
                table.setdefault(predictor.name, {})[str(batch)] = ns[predictor.name]
        if others:
            result.row_by_row = {v: ns[row_by_row_name(v)] for v in variants}
        if others and rounded:
            result.rounded = {v: ns[rounded_name(v)] for v in variants}
            result.rounded_row_by_row = {v: ns[rounded_name(row_by_row_name(v))] for v in variants}

    result.left_out = {k: why for k, why in result.left_out.items() if k not in result.peers}
    if "lleaves" in result.peers:
        built = compile_lleaves(case, settings.cache, LLEAVES_DEFAULT_BLOCK)
        result.lleaves_compile_seconds = built.seconds
    return result
