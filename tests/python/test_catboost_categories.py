"""CatBoost with categorical features, against CatBoost itself on raw rows."""

import json
import os

import catboost
import fatmodel
import numpy as np
import pandas as pd
import pytest

SEED = int(os.environ.get("FATMODEL_TEST_SEED", "1"))
N_MODELS = int(os.environ.get("FATMODEL_RANDOM_MODELS", "10"))
QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
POLICIES = ["SymmetricTree", "Depthwise", "SymmetricTree", "Lossguide"]
LOSSES = ["Logloss", "RMSE", "MultiClass", "MultiRMSE", "Poisson"]
COUNTERS = ["Borders", "Buckets", "BinarizedTargetMeanValue", "Counter"]
AWKWARD = ["", " a", "a", "é", "日本", "NA", "nan", "007", "7", "1.5", "True", 'say "x", y']
INTEGERS = [0, -1, 7, 10, -(2**63), 2**63 - 1, 2**53 + 1, 123456789, 99, -4000]


def draw_labels(random):
    kind = random.choice(["text", "text", "awkward", "integer", "boolean"])
    if kind == "text":
        lengths = random.integers(1, 140, random.choice([3, 8, 40]))
        return np.array(["".join(random.choice(list("abcé"), n)) for n in lengths], object)
    if kind == "boolean":
        return np.array([True, False])
    return np.array(AWKWARD, object) if kind == "awkward" else np.array(INTEGERS)


def draw_rows(random, labels, count, unseen):
    """`labels` has None for a column of numbers."""
    frame = {}
    for name, known in labels.items():
        if known is None:
            frame[name] = np.where(random.random(count) < 0.1, np.nan, random.normal(size=count))
            continue
        frame[name] = values = random.choice(known, count)
        if known.dtype != bool:
            values[random.random(count) < unseen] = "new" if known.dtype == object else 5
    return pd.DataFrame(frame)


def draw_target(random, frame, labels):
    """Products of the columns, so that combinations are worth their while."""
    signs = [
        np.where(frame[name].fillna(1) > 0, 1, -1)
        if known is None
        else frame[name].map(dict(zip(known, random.choice([-1, 1], len(known)), strict=True)))
        for name, known in labels.items()
    ]
    pairs = random.integers(len(signs), size=(4, 2))
    noise = random.normal(size=len(frame)) / 4
    return np.asarray(sum(signs[a] * (signs[b] + 0.5) for a, b in pairs) + noise, float)


def draw_model(random, number):
    kinds = [None] * random.integers(0, 4) + [draw_labels(random) for _ in range(3)]
    labels = {f"c{i}": kinds[at] for i, at in enumerate(random.permutation(len(kinds)))}
    frame = draw_rows(random, labels, 400, 0)
    signal, loss = draw_target(random, frame, labels), LOSSES[number % len(LOSSES)]
    ranks = signal.argsort().argsort()
    target = {
        "Logloss": ranks // 200,
        "MultiClass": ranks // 100,
        "MultiRMSE": np.column_stack([signal, draw_target(random, frame, labels)]),
        "Poisson": ranks // 50,
    }.get(loss, signal)
    options = {
        "loss_function": loss,
        "grow_policy": POLICIES[number % len(POLICIES)],
        "iterations": int(random.choice([10, 25])),
        "depth": int(random.integers(3, 7)),
        "learning_rate": 0.2,
        "max_ctr_complexity": 4,
        "one_hot_max_size": int(random.choice([2, 3, 10])),
        "nan_mode": str(random.choice(["Min", "Max"])),
        "cat_features": [name for name, known in labels.items() if known is not None],
        "random_seed": number,
    }
    if random.random() < 0.5:
        kinds = [str(kind) for kind in random.permutation(COUNTERS)[:2]]
        options |= {"simple_ctr": kinds, "combinations_ctr": kinds}
        options["ctr_target_border_count"] = 3 if loss == "RMSE" else None
    if random.random() < 0.2:
        options["ctr_leaf_count_limit"] = 6
    is_classifier = loss in ("Logloss", "MultiClass")
    kind = catboost.CatBoostClassifier if is_classifier else catboost.CatBoostRegressor
    return kind(**options, **QUIET).fit(frame, target), labels


def raw(model, rows):
    return model.predict(rows, prediction_type="RawFormulaVal")


def same_bits(got, want):
    np.testing.assert_array_equal(got, np.reshape(want, np.shape(got)))


@pytest.fixture
def packed(tmp_path):
    def pack(model, name="model.fatm", variants="x86-64", **options):
        return fatmodel.load(fatmodel.pack(model, tmp_path / name, variants=variants, **options))

    return pack


def score_csv(runner, archive, rows, *flags):
    lines = runner("predict", archive, rows, "--raw", *flags).stdout.splitlines()[1:]
    return np.array([line.split(",") for line in lines], float)


@pytest.mark.parametrize("number", range(N_MODELS))
def test_random_model(number, packed, cli, tmp_path):
    random = np.random.default_rng([SEED, number])
    model, labels = draw_model(random, number)
    rows = draw_rows(random, labels, 700, 0.1)
    want, ours = raw(model, rows), packed(model)
    same_bits(ours.predict(rows, raw_score=True), want)
    categories = {name: "category" for name, known in labels.items() if known is not None}
    same_bits(ours.predict(rows.astype(categories), raw_score=True), want)
    records = rows[:20].to_dict("records")
    same_bits([ours.predict(record, raw_score=True)[0] for record in records], want[:20])
    same_bits(ours.predict([list(r.values()) for r in records], raw_score=True), want[:20])
    same_bits(ours.predict(rows, pred_leaf=True), model.calc_leaf_indexes(rows))
    if ours.classes:
        np.testing.assert_allclose(ours.predict_proba(rows), model.predict_proba(rows), atol=1e-14)
        same_bits(ours.predict_class(rows), model.predict(rows))
    else:
        np.testing.assert_allclose(ours.predict(rows), model.predict(rows), rtol=1e-14)

    # A cell has no type, so these texts could be other labels too.
    clear = ~rows.isin(["", " a", "007"]).any(axis=1)
    rows[clear].to_csv(tmp_path / "rows.csv", index=False)
    same_bits(score_csv(cli, tmp_path / "model.fatm", tmp_path / "rows.csv"), want[clear])

    model.save_model(str(tmp_path / "model.json"), format="json")
    try:
        from_json = packed(tmp_path / "model.json", "json.fatm")
    except fatmodel.PackError as error:
        assert model.get_params()["loss_function"] == "MultiRMSE" and ".cbm" in str(error)
    else:
        same_bits(from_json.predict(rows, raw_score=True), want)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A model with every kind of part in its combinations, as .cbm and JSON, and rows for it."""
    random = np.random.default_rng(0)
    labels = {"x": None, "city": np.array([f"city {i}" for i in range(12)], object)}
    labels |= {"y": None, "store": np.arange(-3, 6), "member": np.array([True, False])}
    frame = draw_rows(random, labels, 800, 0)
    signs = (frame.x > 0) ^ (frame.city > "city 3") ^ frame.member
    model = catboost.CatBoostRegressor(
        60, depth=5, max_ctr_complexity=4, cat_features=["city", "store", "member"], **QUIET
    ).fit(frame, signs + 0.3 * (frame.store % 2 ^ frame.member) + 0.3 * (frame.city > "city 5"))
    folder = tmp_path_factory.mktemp("catboost")
    for suffix in ("cbm", "json"):
        model.save_model(str(folder / f"model.{suffix}"), format=suffix)
    counters = json.loads((folder / "model.json").read_text())["features_info"]["ctrs"]
    assert len({part["combination_element"] for c in counters for part in c["elements"]}) == 3
    archive = fatmodel.pack(folder / "model.cbm", folder / "model.fatm")
    return model, archive, draw_rows(random, labels, 600, 0.1)


def test_all_variants_agree(trained, runners, tmp_path):
    model, archive, rows = trained
    for count in (1, 5, len(rows)):
        rows[:count].to_csv(tmp_path / "rows.csv", index=False)
        for variant, runner in runners(archive).items():
            got = score_csv(runner, archive, tmp_path / "rows.csv", "--variant", variant)
            same_bits(got, raw(model, rows[:count]))


def test_every_length_of_label_hashes_as_in_catboost(packed):
    labels = ["".join(chr(33 + (7 * i + n) % 90) for i in range(n)) for n in range(200)]
    frame = pd.DataFrame({"label": labels * 2})
    target = [n * 37 % 200 for n in range(200)] * 2
    model = catboost.CatBoostRegressor(
        300, depth=2, learning_rate=1, one_hot_max_size=255, cat_features=["label"], **QUIET
    ).fit(frame, target)
    assert len(set(model.predict(frame))) > 150
    same_bits(packed(model).predict(frame), model.predict(frame))


def test_other_containers(trained):
    model, archive, rows = trained
    ours, want = fatmodel.load(archive), model.predict(rows)
    same_bits(ours.predict(rows.astype({"store": "Int64", "member": "boolean"})), want)
    same_bits(ours.predict(rows.astype({"store": str})), want)
    same_bits(ours.predict(rows.to_numpy(object)), want)
    same_bits(ours.predict(pytest.importorskip("polars").from_pandas(rows)), want)


@pytest.mark.parametrize(
    ("value", "cause"), [(None, "missing"), (np.nan, "missing"), (2.0, "integer"), (2.5, "integer")]
)
def test_what_catboost_refuses_is_refused(trained, value, cause):
    model, archive, rows = trained
    rows = rows[:3].astype({"store": object})
    rows.loc[1, "store"] = value
    with pytest.raises((catboost.CatBoostError, TypeError)):
        model.predict(rows)
    for given in (rows, rows.to_dict("records")[1]):
        with pytest.raises((ValueError, TypeError), match=f"'store'.*{cause}"):
            fatmodel.load(archive).predict(given)


def test_an_array_holds_integer_labels(packed):
    random = np.random.default_rng(0)
    rows = random.choice([0, 1, -7, 40, 10**15, 1 - 2**53], (300, 2))
    model = catboost.CatBoostRegressor(20, depth=3, cat_features=[0, 1], **QUIET)
    ours = packed(model.fit(rows, rows.sum(axis=1) % 5))
    for given in (rows, rows.astype(float)):
        same_bits(ours.predict(given), model.predict(rows))
    assert np.isnan(
        ours.predict(np.array([[0.5, 1], [1, np.nan], [2.0**53, 1], [np.inf, 1]]))
    ).all()


def test_cells_as_people_write_them(trained, cli, tmp_path):
    model, archive, _ = trained
    path = tmp_path / "rows.csv"
    path.write_text("x,city,y,store,member\n1, city 4 ,0,3.0,TRUE\n1,city 4,0,03,1\n")
    same_bits(score_csv(cli, archive, path), [raw(model, [1.0, "city 4", 0.0, 3, True])] * 2)
    assert "integer that it spells" in cli("predict", archive, path).stderr
    for row, cause in [(b"1,,0,3,1", "missing value"), (b"1,Z\xfcrich,0,3,1", "UTF-8")]:
        path.write_bytes(b"x,city,y,store,member\n" + row)
        assert cause in cli("predict", archive, path, status=1).stderr


def test_sums_and_shortened_models(trained, packed):
    model, _, rows = trained
    other = catboost.CatBoostRegressor(
        10, one_hot_max_size=10, cat_features=["city", "store", "member"], **QUIET
    ).fit(rows, rows.store % 3 + (rows.city > "city 7"))
    total = catboost.sum_models([model, other], [0.5, 2])
    same_bits(packed(total).predict(rows), total.predict(rows))
    same_bits(packed(model, iterations=7).predict(rows), model.predict(rows, ntree_end=7))
    wider = rows.assign(same="a")[["same", *rows]]
    other = catboost.CatBoostRegressor(5, cat_features=["same", "city", "store"], **QUIET)
    other.fit(wider, rows.city > "city 7").drop_unused_features()
    same_bits(packed(other).predict(wider), other.predict(wider.assign(same=0)))


def test_json_that_lost_a_table_is_refused(trained, packed, tmp_path):
    _, _, rows = trained
    counters = ["Borders:TargetBorderCount=1", "Borders:TargetBorderCount=4"]
    model = catboost.CatBoostRegressor(30, simple_ctr=counters, cat_features=["city"], **QUIET)
    model.fit(rows[["city"]], rows.city.str[-1].map(ord)).save_model(str(tmp_path / "m"), "json")
    same_bits(packed(model).predict(rows), model.predict(rows[["city"]]))
    with pytest.raises(fatmodel.PackError, match=r"Save the model as \.cbm"):
        packed(tmp_path / "m")


def test_embeddings_are_refused(packed):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"e": list(random.normal(size=(40, 3)))})
    model = catboost.CatBoostClassifier(2, embedding_features=["e"], **QUIET)
    with pytest.raises(fatmodel.PackError, match="has embedding features"):
        packed(model.fit(frame, np.arange(40) % 2))


C_PROGRAM = """
#include <stdio.h>
#include "fatmodel_rows.h"
#include "shop.h"
#include <stdlib.h>
int main(int count, char **words)
{
    static unsigned char scratch[SHOP_SCRATCH_SIZE];
    double row[] = {0.5, shop_hashed_label("city 4", 6), -1, 3, shop_hashed_label("1", 1)}, out[2];
    fm_field fields[] = {
        {{"x", 1}, {FM_VALUE_NUMBER, .number = 0.5}},
        {{"y", 1}, {FM_VALUE_NUMBER, .number = -1}},
        {{"city", 4}, {FM_VALUE_TEXT, .text = {"city 4", 6}}},
        {{"store", 5}, {FM_VALUE_INTEGER, .integer = 3}},
        {{"member", 6}, {FM_VALUE_BOOLEAN, .integer = 1}},
    };
    fm_model *model;
    fm_encoder *encoder;
    return shop_self_test(scratch) || shop_predict_f64(row, 1, out, 0, scratch) ||
           fm_open(words[count - 1], NULL, &model, NULL) || fm_encoder_new(model, &encoder, NULL) ||
           fm_encode_record(encoder, fields, 5, row, NULL, NULL) ||
           fm_predict_f64(model, row, 1, out + 1, 0, aligned_alloc(64, sizeof scratch & -64),
                          fm_scratch_size(model)) ||
           printf("%.17g %.17g", out[0], out[1]) < 0;
}
"""


def test_from_c_and_exported(trained, cli, run, root, build, tmp_path):
    model, archive, _ = trained
    named = ("--name", "shop", "-o", tmp_path)
    for target in ("thumbv7em-none-eabihf", "x86_64-linux-gnu"):
        cli("export", archive.with_suffix(".cbm"), "--target", target, *named)
    (tmp_path / "main.c").write_text(C_PROGRAM)
    libraries = [build / "libfatmodel-rows.a", build / "libfatmodel.a", "-lm"]
    run("gcc", f"-I{root}/include", "main.c", "shop.o", *libraries, cwd=tmp_path)
    got = [float(word) for word in run(tmp_path / "a.out", archive).stdout.split()]
    assert got == [model.predict([0.5, "city 4", -1.0, 3, True])] * 2
