"""Times fatmodel beside its peers on forests. docs/performance.md gives the method."""

import argparse
import sys
from importlib.metadata import version
from pathlib import Path

from harness.cache import Cache
from harness.cases import Case, find_cases
from harness.measure import Settings, WrongAnswerError, measure
from harness.ours import Fatmodel
from harness.peers import PEERS
from harness.results import Run
from harness.tables import report, verdicts
from harness.training import EVERYDAY_MODELS, EXTREME_SHAPES, train_missing

PACKAGES = {"XGBoost": "xgboost-cpu", "ONNX Runtime": "onnxruntime", "oneDAL": "daal"}


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def peer_names(text: str) -> list[str]:
    known = {name.lower().replace(" ", ""): name for name in PEERS}
    try:
        return [known[word.lower().replace(" ", "")] for word in words(text)]
    except KeyError as unknown:
        raise argparse.ArgumentTypeError(f"{unknown} is none of {', '.join(known)}") from None


def batch_sizes(text: str) -> list[int]:
    sizes = sorted(set(map(int, words(text))))
    if not sizes or sizes[0] < 1:
        raise argparse.ArgumentTypeError("a batch has at least one row")
    return sizes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suite", choices=["forests", "shapes"], help="shapes: extreme models, own library only")
    add("--build", type=Path, default=Path("build"), help="where make put fatmodel")
    add("--cache", type=Path, default=Path("build/bench-cache"), help="for compiled peers")
    add("--models", type=Path, help="has a folder for each model; default: train some")
    add("--only", type=words, metavar="A,B", help="models whose names hold one of these words")
    add("--peers", type=peer_names, metavar="A,B", help="besides each model's own library")
    add("--variants", type=words, default=[], metavar="A,B", help="pack and time only these")
    add("--batches", type=batch_sizes, default=[1, 10, 100, 1000, 16384], metavar="N,M")
    add("--rounds", type=int, default=10, help="samples of which the best counts")
    add("--save", type=Path, metavar="FILE.json", help="default: BUILD/bench/SUITE.json")
    return parser.parse_args()


def chosen_cases(arguments: argparse.Namespace) -> list[Case]:
    def is_chosen(name: str) -> bool:
        return not arguments.only or any(word in name for word in arguments.only)

    recipes = EXTREME_SHAPES if arguments.suite == "shapes" else EVERYDAY_MODELS
    folder = arguments.models or train_missing(
        {name: recipe for name, recipe in recipes.items() if is_chosen(name)},
        arguments.cache / arguments.suite,
    )
    cases = [case for case in find_cases(folder) if is_chosen(case.name)]
    if not cases:
        sys.exit(f"{folder}: no chosen folder in it has a model.txt, .ubj, .json or .onnx")
    for case in cases:
        if not case.model.with_name("rows.npy").exists():
            sys.exit(f"{case.model.parent}: has no rows.npy")
    return cases


def main() -> None:
    arguments = parse_arguments()
    fatmodel = Fatmodel(arguments.build.resolve())
    if unfit := set(arguments.variants) - set(fatmodel.host_variants()):
        sys.exit(f"this host does not run {', '.join(sorted(unfit))}")
    peers = arguments.peers
    if peers is None:
        peers = list(PEERS) if arguments.suite == "forests" else []
    cache = Cache(arguments.cache)
    settings = Settings(
        cache, fatmodel, peers, arguments.variants, arguments.batches, arguments.rounds
    )

    results = []
    for case in chosen_cases(arguments):
        print(f"{case.name}: measuring", file=sys.stderr, flush=True)
        try:
            results.append(measure(case, settings))
        except WrongAnswerError as error:
            sys.exit(str(error))

    used = [peer for peer in PEERS if any(peer in result.peers for result in results)]
    run = Run(
        suite=arguments.suite,
        processor=fatmodel.host()["processor"],
        host_variants=fatmodel.host_variants(),
        batches=[str(batch) for batch in arguments.batches],
        rounds=arguments.rounds,
        versions={peer: version(PACKAGES.get(peer, peer)) for peer in used},
        results=results,
    )
    run.save(arguments.save or fatmodel.build / "bench" / f"{run.suite}.json")
    print(report(run), verdicts(run), sep="\n\n")


if __name__ == "__main__":
    main()
