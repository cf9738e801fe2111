"""SHAP contributions on one thread, against each model's library, shap and WOODELF."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from time import process_time
from typing import Any

import catboost
import fatmodel
import lightgbm
import numpy as np
import pandas as pd
import shap
import xgboost
from harness.cases import Rows, find_cases
from harness.timing import Predictor, race
from harness.training import EVERYDAY_MODELS, classes, sample, train_missing
from sklearn.ensemble import RandomForestClassifier
from woodelf import WoodelfExplainer

BATCH, ROUNDS = 64, 3
LEAST_IN_BATCHES, LEAST_FOR_ONE_ROW = 30, 15  # times LightGBM, as geometric means
VARIANTS = ("x86-64-v4", "x86-64-v3")

Explain = Callable[[Rows], Any]


@dataclass
class Subject:
    name: str
    library: str
    model: Any
    rows: Rows
    own: Explain | None = None  # the library's contributions


def load_subject(name: str, library: str, path: Path, rows: Rows) -> Subject:
    if library == "LightGBM":
        booster = lightgbm.Booster(model_file=path)
        own = partial(booster.predict, pred_contrib=True, num_threads=1)
        return Subject(name, library, booster, rows, own)
    model: Any
    if library == "XGBoost":
        model = xgboost.Booster({"nthread": 1}, model_file=path)
        explain = partial(model.predict, pred_contribs=True)
        return Subject(name, library, model, rows, lambda x: explain(xgboost.DMatrix(x, nthread=1)))
    model = catboost.CatBoostClassifier().load_model(str(path), format="json")
    explain = partial(model.get_feature_importance, type="ShapValues", thread_count=1)
    return Subject(name, library, model, rows, lambda x: explain(catboost.Pool(x, thread_count=1)))


def subjects(folder: Path, is_chosen: Callable[[str], bool]) -> Iterator[Subject]:
    for case in find_cases(folder):
        if is_chosen(case.name) and case.library != "ONNX Runtime":  # which has no covers
            yield load_subject(case.name, case.library, case.model, case.rows)
    if is_chosen("random_forest"):
        training, target, rows = sample(8000, 28)
        forest = RandomForestClassifier(30, random_state=1).fit(training, classes(target, 2))
        yield Subject("random_forest", "scikit-learn", forest, rows)


def our_predictors(subject: Subject) -> list[Predictor]:
    with tempfile.TemporaryDirectory() as folder:
        archive = fatmodel.pack(subject.model, Path(folder, "m.fatm"), contributions=True)
        models = [fatmodel.load(archive)]
        if models[0].variant == VARIANTS[0]:
            models.append(fatmodel.load(archive, VARIANTS[1]))
    return [Predictor(m.variant, partial(m.predict, pred_contrib=True, n_jobs=1)) for m in models]


def difference(ours: Any, theirs: Any, n_features: int) -> float:
    """Relative to the largest value. A peer may leave the bias out, and put its classes last."""
    theirs = np.asarray(theirs)
    if theirs.size == ours.size:
        return float(np.abs(ours - theirs.reshape(ours.shape)).max() / np.abs(ours).max())
    ours = ours.reshape(len(ours), -1, n_features + 1)[:, :, :-1].transpose(0, 2, 1)
    theirs = theirs.reshape(len(ours), n_features, -1)[:, :, -ours.shape[2] :]
    if theirs.shape != ours.shape:
        return np.inf
    return float(np.abs(ours - theirs).max() / np.abs(ours).max())


def show(subject: Subject, peer: str, batch: int, times: dict[str, float], gap: float) -> float:
    """Returns the ratio of the slower variant."""
    theirs = times.pop(peer)
    ours = " / ".join(f"{time / 1e3:,.1f}" for time in times.values())
    ratios = " / ".join(f"{theirs / time:,.1f}" for time in times.values())
    cells = f"`{subject.name}`", peer, f"{batch:,}", f"{theirs / 1e3:,.1f}", ours, ratios
    print("| " + " | ".join(cells) + f" | {gap:.0e} |", flush=True)
    return theirs / max(times.values())


def compare(subject: Subject, ours: list[Predictor], peer: Predictor, batch: int) -> float:
    rows = subject.rows[: max(batch, BATCH)]
    if batch <= BATCH:
        theirs = peer.predict(rows[:8])
        times = race([*ours, peer], rows, batch, ROUNDS)
    else:  # it takes seconds, so one call is enough
        start = process_time()
        theirs = peer.predict(rows)[:8]
        times = {peer.name: (process_time() - start) * 1e9 / len(rows)}
        times |= race(ours, rows, 8 * BATCH, ROUNDS)
    gap = difference(ours[0].predict(rows[:8]), theirs, rows.shape[1])
    return show(subject, peer.name, min(batch, len(rows)), times, gap)


def woodelf_of(subject: Subject) -> Predictor | None:
    explainer = WoodelfExplainer(subject.model)

    def explain(rows: Rows) -> Any:
        return explainer.shap_values(pd.DataFrame(rows).rename(columns=str), verbose=False)

    try:
        explainer.shap_values(pd.DataFrame(subject.rows[:2]).rename(columns=str), 1, verbose=False)
    except Exception as error:  # it has no error type of its own
        print(f"| `{subject.name}` | WOODELF | refuses: {str(error)[:60]!r} | | | | |", flush=True)
        return None
    return Predictor("WOODELF", explain)


def contests(subject: Subject, peers: str, large: int) -> Iterator[tuple[Predictor, int]]:
    """CatBoost and WOODELF first make tables for each tree, so they get a large batch."""
    batch = large if subject.library == "CatBoost" else BATCH
    if subject.own and "own" in peers:
        yield Predictor(subject.library, subject.own), batch
        yield Predictor(subject.library, subject.own), 1
    if "shap" in peers:
        explainer = shap.TreeExplainer(subject.model)
        yield Predictor("shap", partial(explainer.shap_values, check_additivity=False)), batch
    if "woodelf" in peers and (woodelf := woodelf_of(subject)):
        yield woodelf, large


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="for the trained models")
    parser.add_argument("--models", type=Path, help="a folder for each model; default: train some")
    parser.add_argument("--only", default="", help="models whose names hold one of these words")
    parser.add_argument("--peers", default="own,shap,woodelf", help="some of these three")
    parser.add_argument("--large", type=int, default=16_384, help="rows of a large batch")
    arguments = parser.parse_args()
    recipes = {name: recipe for name, recipe in EVERYDAY_MODELS.items() if name != "random_forest"}
    folder = arguments.models or train_missing(recipes, arguments.cache / "contributions")
    words = arguments.only.split(",")
    print("| Model | Peer | Rows a call | Peer, µs a row | fatmodel | Times as fast | Difference |")
    print("|---|---|--:|--:|--:|--:|--:|")
    ratios: dict[tuple[str, int], list[float]] = {}
    for subject in subjects(folder, lambda name: any(word in name for word in words)):
        ours = our_predictors(subject)
        for peer, batch in contests(subject, arguments.peers, arguments.large):
            ratios.setdefault((peer.name, batch), []).append(compare(subject, ours, peer, batch))
    is_met = all(min(found) > 1 for found in ratios.values())
    for batch, least in ((BATCH, LEAST_IN_BATCHES), (1, LEAST_FOR_ONE_ROW)):
        if found := ratios.get(("LightGBM", batch)):
            mean = geometric_mean(found)
            print(f"\n{batch} rows a call: {mean:.1f} times LightGBM on the slower variant", end="")
            print(f", as a geometric mean; at least {least}")
            is_met &= mean >= least
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
