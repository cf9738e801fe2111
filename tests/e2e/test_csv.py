"""`fatmodel predict` on CSV files as people save them."""

import json
import re
import subprocess

import numpy as np
import pytest

HEADER = "distance_km,weight_kg,hour,stops,rain_mm,carrier\n"
BODY = "74.4,1.96,16,7,8.8,rail\n24.4,15.38,0,4,,drone\n3.5,0.25,8,12,0.5,bike\n"
CLEAN = HEADER + BODY
CODES = "74.4,1.96,16,7,8.8,2\n24.4,15.38,0,4,,1\n3.5,0.25,8,12,0.5,0\n"
VALUES = np.genfromtxt(CODES.splitlines(), delimiter=",")


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def german(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def edited(root, pack, tmp_path_factory):
    """The example model with other names or labels."""

    def edit(names=None, labels=None, text_edit=("", "")):
        text = (root / "docs/examples/delivery/model.txt").read_text().replace(*text_edit)
        if names:
            text = re.sub("feature_names=.*", f"feature_names={names}", text)
        if labels is not None:
            text = text[: text.index("pandas_categorical:") + 19] + json.dumps(labels) + "\n"
        path = tmp_path_factory.mktemp("model") / "model.txt"
        path.write_text(text)
        return pack(path, "--variants", "x86-64")

    return edit


@pytest.fixture(scope="module")
def named(edited):
    return edited()


@pytest.fixture(scope="module")
def unnamed(edited):
    return edited(" ".join(f"Column_{i}" for i in range(6)), [])


@pytest.fixture(scope="module")
def scores_of(cli, named, tmp_path_factory):
    def of(values):
        path = tmp_path_factory.mktemp("rows") / "rows.npy"
        np.save(path, values)
        return cli("predict", named, path).stdout

    return of


@pytest.fixture(scope="module")
def want(scores_of):
    return scores_of(VALUES)


@pytest.fixture
def predict(cli, tmp_path):
    def on(archive, text, *flags, status=0):
        (tmp_path / "in.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return cli("predict", archive, tmp_path / "in.csv", *flags, status=status)

    return on


FORMS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mark": lambda text: "\ufeff" + text,
    "no last newline": lambda text: text.rstrip(),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": german,
    "tabs and decimal commas": lambda text: german(text).replace(";", "\t"),
    "title": lambda text: "Deliveries, by day\n\n" + text,
    "padded title": lambda text: "Deliveries, by day;;;;;\n;;;;;\n" + german(text),
    "sep line": lambda text: "sep=;\n" + german(text),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: each_line(text, lambda line: '"' + line.replace(",", '","') + '"'),
    "last separator": lambda text: text.replace("\n", ",\n"),
    "NA": lambda text: text.replace(",,", ",NA,"),
    "nan": lambda text: text.replace(",,", ",nan,"),
    "capitals": lambda text: text.replace("distance_km", "Distance KM"),
    "savetxt": lambda text: text.replace("distance", "# distance"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("header", [HEADER, ""], ids=["header", "bare"])
def test_every_form_gives_the_same(predict, named, unnamed, want, form, header):
    for archive, body in ((named, BODY), (unnamed, CODES)):
        done = predict(archive, FORMS[form](header + body))
        assert (done.stdout, done.stderr) == (want, "")


@pytest.mark.parametrize("command", [["musl/fatmodel"], ["qemu-aarch64", "aarch64/fatmodel"]])
def test_static_builds_read_csv(run, build, root, pack, want, tmp_path, command):
    archive = pack(root / "docs/examples/delivery/model.txt", "--variants", "x86-64,armv8")
    (tmp_path / "in.csv").write_text(german(CLEAN).replace("74,4", "74,4" + "0" * 30 + "1"))
    done = run(*command[:-1], build / command[-1], "predict", archive, tmp_path / "in.csv")
    assert done.stdout == want


def test_columns_in_any_order_among_others(predict, named, want):
    text = each_line(CLEAN, lambda line: ",".join(['"a\n""b"', *line.split(",")[::-1], '5" x']))
    assert predict(named, "Report for 2026,7\n" + text).stdout == want


def test_an_exact_name_comes_first(predict, named, want):
    assert predict(named, "HOUR," + HEADER + each_line(BODY, "99,{}".format)).stdout == want


def test_pandas_index_and_numbered_columns(predict, unnamed, want):
    assert predict(unnamed, ",0,1,2,3,4,5\n" + each_line(CODES, "7,{}".format)).stdout == want
    numbered = "0,1,2,3,4,5\n" + CODES
    done = predict(unnamed, numbered)
    assert done.stdout == want
    assert "--no-header" in done.stderr
    assert predict(unnamed, numbered, "--header").stderr == ""
    assert predict(unnamed, numbered, "--no-header").stdout.count("\n") == 5


def test_empty_rows_are_scored_unless_skipped(predict, named, want, scores_of):
    done = predict(named, CLEAN + ",,,,,\n")
    assert done.stdout == scores_of(np.vstack([VALUES, np.full(6, np.nan)]))
    assert "line 5" in done.stderr
    assert predict(named, CLEAN + ",,,,,\n", "--skip-empty-rows").stdout == want


def test_an_unseen_label_is_missing_and_reported(predict, named, scores_of):
    done = predict(named, CLEAN.replace("rail", "boat"))
    assert done.stdout == scores_of(np.where(VALUES == 2, np.nan, VALUES))
    assert 'line 2, column 6: "boat"' in done.stderr


def test_quotes_tell_the_empty_label_from_a_missing_one(predict, edited, want, scores_of):
    archive = edited(labels=[["bike", "drone", "", "truck", "van"]])
    quoted, bare = (predict(archive, CLEAN.replace("rail", cell)) for cell in ('""', ""))
    assert quoted.stdout == want
    assert 'line 2, column 6: "" counts as the empty category' in quoted.stderr
    assert bare.stdout == scores_of(np.where(VALUES == 2, np.nan, VALUES))
    assert 'line 2, column 6: "" counts as missing' in bare.stderr


@pytest.mark.parametrize(
    ("labels", "cells"),
    [
        (["NA", " pad", 'a,"b"', "007", "7"], ["NA", " pad", '"a,""b"""']),
        ([500, 30, 10, 20, 1], ["500.0", " 30", "1e1"]),
        ([2**60, 2**60 + 1, 2**60 + 2, 0, 1], [str(2**60 + i) for i in range(3)]),
    ],
)
def test_labels_become_codes(predict, edited, want, labels, cells):
    text = CLEAN
    for old, new in zip(("bike", "drone", "rail"), cells, strict=True):
        text = text.replace(old, new)
    assert predict(edited(labels=[labels]), text).stdout == want


def test_ordered_categories_are_found_by_their_labels(predict, edited, want):
    carriers = ["bike", "drone", "rail", "truck", "van"]
    hours = [f"h{hour}" for hour in range(99)]  # enough to be `stops` too
    text = CLEAN.replace(",16,", ",h16,").replace(",0,", ",h0,").replace(",8,", ",h8,")
    assert predict(edited(labels=[hours, carriers]), text).stdout == want
    done = predict(edited(labels=[list(range(1, 99)), carriers]), CLEAN, status=1)
    assert "does not record which column" in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("15.38", "heavy"), 'line 3, column 2 (weight_kg): "heavy" is not a number'),
        (CLEAN.replace("15.38", "0x10").replace("\n", "\r\n\r\n"), "line 5, column 2 (weight_kg)"),
        (CLEAN.replace("rail", '"a\nb"').replace("15.38", "1 2"), "line 4, column 2"),
        (CLEAN.replace("74.4", "\x1b[1m"), '"\\x1b[1m"'),
        (CLEAN.replace("hour", "time"), 'line 1: the header has no column "hour"'),
        ("a,b,c,d,e,f\n" + BODY, 'lacks 6 columns: "distance_km"'),
        ("hour," + CLEAN, 'ambiguous which column is "hour"'),
        ("HOUR," + CLEAN.replace("hour", "Hour"), 'ambiguous which column is "hour"'),
        (CLEAN + "1,2\n", "line 5: the row has 2 cells, but the header has 6"),
        (CLEAN + "1,2,3,4,5,van,7\n", "line 5: the row has 7 cells"),
        (german(CLEAN).replace("24,4", "1.024"), "line 2 has a decimal comma"),
        (CLEAN.replace("74.4", '"1,234"'), "is ambiguous"),
        (CLEAN.replace("drone", '"drone'), "line 3: a quote is never closed"),
        (CLEAN.replace("rail", '"rail" ').replace("drone", '"drone"'), "line 2: text follows"),
        (CLEAN.replace("rail", "träm").encode("latin-1"), "is not UTF-8"),
        (CLEAN.encode("utf-16"), "saved as UTF-8"),
        (CLEAN.replace(",", "|"), "commas, semicolons or tabs"),
        ("\n", "empty"),
    ],
    ids=lambda value: "" if len(value) > 70 else str(value),
)
def test_errors_name_place_and_cause(predict, named, text, cause):
    done = predict(named, text, status=1)
    assert "in.csv: " in done.stderr
    assert cause in done.stderr
    assert done.stdout == ""


def test_by_position_nothing_is_passed_over(predict, unnamed):
    assert "line 1, column 1" in predict(unnamed, CODES.replace("74.4", "x"), status=1).stderr
    assert "7 columns" in predict(unnamed, each_line(CODES, "7,{}".format), status=1).stderr


def test_streams_in_constant_memory(build, named, want, tmp_path):
    def peak_after(process, n_repeats):
        process.stdin.write(BODY.encode() * n_repeats)
        with open(f"/proc/{process.pid}/status") as status:
            return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])

    command = [build / "fatmodel", "predict", named, "-", "-o", tmp_path / "out.npy", "--threads=1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(HEADER.encode())
        first_kib = peak_after(process, 60_000)
        assert peak_after(process, 120_000) < first_kib + 1024
    scores = np.array(want.split()[1:], float)
    assert np.array_equal(np.load(tmp_path / "out.npy"), np.tile(scores, 180_000))


def test_corpus_files_give_their_cases_answers(shared, cli, pack, tmp_path):
    files = sorted(shared.glob("corpus/forests/*/input.csv"))
    assert files
    for path in files:
        archive = pack(next(path.parent.glob("model.*")), "--variants", "x86-64")
        cli("predict", archive, path, "-o", tmp_path / "out.npy")
        facts = json.loads((path.parent / "case.json").read_text())
        want = np.load(path.parent / "expected.npy")
        np.testing.assert_allclose(
            np.load(tmp_path / "out.npy"), want, facts["rtol"], facts["atol"]
        )
