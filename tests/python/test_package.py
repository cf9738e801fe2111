"""Packing live models, loading, pickling and the lleaves drop-in."""

import concurrent.futures
import os
import pickle
import re
import shutil
import sys
import tarfile

import catboost
import fatmodel
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from fatmodel import lleaves
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Ridge


@pytest.fixture(scope="module")
def rows(example):
    return np.load(example / "rows.npy")


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 3))
    classes = (rows[:, 0] + random.normal(size=400) > 0).astype(int) + (rows[:, 1] > 1)
    rows[::9, 0] = np.nan
    return rows, classes


@pytest.fixture
def packed(tmp_path):
    return lambda model, **options: fatmodel.load(
        fatmodel.pack(model, tmp_path / "model.fatm", variants=["x86-64"], **options)
    )


@pytest.mark.parametrize(
    ("classifier", "n_classes"),
    [
        (catboost.CatBoostClassifier(5, thread_count=1, silent=True, allow_writing_files=False), 2),
        (xgboost.XGBClassifier(n_estimators=4, n_jobs=1, objective="multi:softmax"), 3),
        (RandomForestClassifier(4, random_state=0), 3),
        (HistGradientBoostingClassifier(max_iter=4), 2),
    ],
    ids=lambda value: type(value).__name__,
)
def test_classifiers(packed, data, classifier, n_classes):
    rows, classes = data
    model = packed(classifier.fit(rows, classes % n_classes))
    np.testing.assert_allclose(model.predict_proba(rows), classifier.predict_proba(rows), 1e-6)
    assert model.classes == tuple(range(n_classes))


def test_wrappers_honour_early_stopping(packed, data):
    rows, classes = data
    training, held_out = (rows[:200], classes[:200]), (rows[200:], classes[200:])

    wrapper = xgboost.XGBClassifier(early_stopping_rounds=3, n_jobs=1)
    wrapper.fit(*training, eval_set=[held_out], verbose=False)
    np.testing.assert_allclose(packed(wrapper).predict(rows), wrapper.predict_proba(rows), 1e-6)
    with pytest.warns(UserWarning, match="best"):
        whole = packed(wrapper.get_booster())
    want = wrapper.get_booster().predict(xgboost.DMatrix(rows), output_margin=True)
    assert np.array_equal(whole.predict(rows, raw_score=True), want)

    wrapper = lightgbm.LGBMRegressor(learning_rate=0.5, verbose=-1, n_jobs=1)
    stopping = lightgbm.early_stopping(3, verbose=False)
    model = packed(
        wrapper.fit(*training, eval_X=held_out[0], eval_y=held_out[1], callbacks=[stopping])
    )
    assert np.array_equal(model.predict(rows), wrapper.predict(rows))
    with pytest.raises(ValueError, match="no probabilities"):
        model.predict_proba(rows)


def test_iterations_override_a_live_boosters_best(packed, example, rows):
    booster = lightgbm.Booster(model_file=example / "model.txt")
    booster.best_iteration = 3
    for iterations, rounds in (("best", 3), (7, 7)):
        got = packed(booster, iterations=iterations).predict(rows, raw_score=True)
        assert np.array_equal(got, booster.predict(rows, raw_score=True, num_iteration=rounds))


def test_what_cannot_be_packed(packed, data, example, tmp_path):
    (tmp_path / "model.fatm").write_text("old")
    with pytest.raises(FileNotFoundError):
        packed("nowhere.txt")
    with pytest.raises(fatmodel.PackError, match=r"^bytes: "):
        packed((example / "model.txt").read_bytes()[:5000])
    with pytest.raises(fatmodel.PackError, match="Ridge: it is not fitted"):
        packed(Ridge())
    with pytest.raises(TypeError, match="example_args"):
        packed(abs)
    with pytest.raises(TypeError, match="dict"):
        packed({})
    with pytest.raises(fatmodel.PackError, match="gblinear"):
        packed(xgboost.XGBRegressor(n_estimators=1, booster="gblinear", n_jobs=1).fit(*data))
    assert (tmp_path / "model.fatm").read_text() == "old"


def test_agrees_with_the_command_line(cli, archive):
    model = fatmodel.load(archive)
    assert model.variant == cli("select", archive).stdout.strip()
    assert f'"{fatmodel.host().fingerprint}"' in cli("host", "--json").stdout
    assert fatmodel.__version__ in cli("--version").stdout
    assert (model.library, model.n_features, model.feature_names[2]) == ("LightGBM", 6, "hour")
    assert fatmodel.load(archive, disable="popcnt", shared=True).variant == "x86-64"


def test_errors_carry_the_loaders_message(archive, example):
    with pytest.raises(FileNotFoundError, match=r"nowhere\.fatm"):
        fatmodel.load("nowhere.fatm")
    with pytest.raises(fatmodel.ArchiveError, match=r"model\.txt"):
        fatmodel.load(example / "model.txt")
    with pytest.raises(fatmodel.NoVariantError, match="armv8"):
        fatmodel.load(archive, variant="armv8")


def test_damage_is_a_warning_and_a_lower_variant(archive, rows):
    sound = fatmodel.load(archive)
    content = bytearray(archive.read_bytes())
    with tarfile.open(archive) as members:
        content[next(m for m in members if sound.variant in m.name).offset_data + 200] ^= 1
    with pytest.warns(fatmodel.FallbackWarning, match=re.escape(sound.variant)):
        model = fatmodel.load(bytes(content))
    assert model.variant != sound.variant
    assert np.array_equal(model.predict(rows), sound.predict(rows))
    with pytest.raises(fatmodel.ArchiveError):
        fatmodel.load(bytes(content), strict=True)


def test_a_pickle_holds_the_archive_and_selects_again(archive, rows, tmp_path):
    model = fatmodel.load(shutil.copy(archive, tmp_path / "copy.fatm"), variant="x86-64")
    (tmp_path / "copy.fatm").write_text("gone")
    again = pickle.loads(pickle.dumps(model))
    assert again.variant == fatmodel.load(archive).variant
    assert np.array_equal(again.predict(rows), model.predict(rows))


def test_threads_share_a_model(archive, rows):
    model = fatmodel.load(archive)
    want = model.predict(rows)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for start, got in enumerate(pool.map(lambda i: model.predict(rows[i:]), range(200))):
            assert np.array_equal(got, want[start:])


def test_no_thread_outlives_a_call_so_fork_is_safe(run, build, archive):
    script = """if True:
        import os, sys, numpy, fatmodel
        model, rows = fatmodel.load(sys.argv[1]), numpy.ones((100_000, 6))
        want = model.predict(rows, n_jobs=4)
        if os.fork() == 0:
            os._exit(not numpy.array_equal(model.predict(rows, n_jobs=4), want))
        print(os.wait()[1], len(os.listdir("/proc/self/task")))
    """
    env = {"PYTHONPATH": str(build / "python"), "OPENBLAS_NUM_THREADS": "1"}
    assert run(sys.executable, "-c", script, archive, env=env).stdout.split() == ["0", "1"]


def test_lleaves_drop_in(example, rows, tmp_path):
    source, cache = tmp_path / "model.txt", tmp_path / "model.o"
    booster = lightgbm.Booster(model_file=shutil.copy(example / "model.txt", source))
    model = lleaves.Model(model_file=source)
    assert (model.num_feature(), model.num_model_per_iteration(), model.num_trees()) == (6, 1, 50)
    with pytest.raises(RuntimeError, match="compile"):
        model.predict(rows)

    cache.write_bytes(b"\x7fELF" + bytes(4000))  # as lleaves leaves it
    model.compile(cache=cache, fblocksize=10)
    np.testing.assert_allclose(model.predict(rows, n_jobs=1), booster.predict(rows), 1e-14)
    frame = pd.read_csv(example / "rows.csv", dtype={"carrier": "category"})
    assert np.array_equal(model.predict(frame.add_prefix("other_")), model.predict(rows[:5]))

    built = cache.stat()
    model.compile(cache, raw_score=True, use_fp64=False)
    assert cache.stat().st_ino == built.st_ino
    assert np.array_equal(model.predict(rows), booster.predict(rows, raw_score=True).astype("f4"))

    booster.save_model(source, num_iteration=2)
    os.utime(source, (0, 0))
    model.compile(cache, raw_score=True)
    want = booster.predict(rows, raw_score=True, num_iteration=2)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(rows), want)


@pytest.mark.parametrize("kind", [bytearray, memoryview])
def test_loads_from_the_buffers_that_engines_hand_out(archive, rows, kind):
    got = fatmodel.load(kind(archive.read_bytes())).predict(rows)
    np.testing.assert_array_equal(got, fatmodel.load(archive).predict(rows))
