"""Offsets give the library's own bits, by every way in."""

import catboost
import fatmodel
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn import ensemble

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3000, 3))
THREE = np.digitize(X[:, 0], [-0.5, 0.5])
OFFSETS = RANDOM.normal(size=(len(X), 3))


def pack(model, folder):
    return fatmodel.pack(model, folder / "model.fatm", variants="x86-64")


def poisson():
    return xgboost.XGBRegressor(n_estimators=5, objective="count:poisson", n_jobs=1).fit(X, THREE)


def xgboost_case(model, offsets):
    return model, offsets, model.predict(X, base_margin=offsets, output_margin=True)


def lightgbm_case():
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(X, THREE)
    return model, OFFSETS, model.predict(X, raw_score=True) + OFFSETS


def catboost_case():
    model = catboost.CatBoostRegressor(5, verbose=0, thread_count=1, allow_writing_files=False)
    offsets = OFFSETS[:, 0].astype("float32")  # as a pool holds them
    return model.fit(X, THREE), offsets, model.predict(catboost.Pool(X, baseline=offsets))


@pytest.mark.parametrize(
    "case",
    [
        lambda: xgboost_case(poisson(), OFFSETS[:, 0]),
        lambda: xgboost_case(xgboost.XGBClassifier(n_estimators=5).fit(X, THREE), OFFSETS),
        lightgbm_case,
        catboost_case,
    ],
)
def test_raw_scores_have_the_librarys_bits(case, cli, tmp_path):
    estimator, offsets, want = case()
    archive = pack(estimator, tmp_path)
    model = fatmodel.load(archive)
    for count in 1, 5, len(X):
        for rows in X[:count], X[:count].tolist():
            got = model.predict(rows, raw_score=True, base_margin=offsets[:count])
            np.testing.assert_array_equal(got, want[:count])
    np.savetxt(tmp_path / "rows.csv", X, delimiter=",")
    np.save(tmp_path / "offsets.npy", offsets)
    flags = ["--raw", "--base-margin", "offsets.npy", "-o", "out.npy"]
    cli("predict", archive, "rows.csv", *flags, cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), want)


def test_offsets_pass_through_the_transform(tmp_path):
    estimator = xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(X, THREE)
    model = fatmodel.load(pack(estimator, tmp_path))
    want = estimator.predict_proba(X, base_margin=OFFSETS)
    np.testing.assert_allclose(model.predict_proba(X, base_margin=OFFSETS), want, rtol=1e-5)
    assert (model.predict_class(X, base_margin=OFFSETS) == want.argmax(axis=1)).all()


def test_offsets_that_do_not_fit_are_refused(cli, tmp_path):
    np.save(tmp_path / "rows.npy", X[:4])
    forest = ensemble.RandomForestRegressor(2, max_depth=2).fit(X, THREE)
    for estimator, shapes, cause in [
        (poisson(), [3, 5, (4, 2)], "base.margin"),
        (forest, [4], "not a boosted forest"),
    ]:
        archive = pack(estimator, tmp_path)
        for shape in shapes:
            with pytest.raises(ValueError, match=cause):
                fatmodel.load(archive).predict(X[:4], base_margin=np.zeros(shape))
            np.save(tmp_path / "offsets.npy", np.zeros(shape))
            flags = ["rows.npy", "--base-margin", "offsets.npy"]
            assert "margin" in cli("predict", archive, *flags, cwd=tmp_path, status=1).stderr


def test_an_exported_model_takes_offsets(cli, run, tmp_path):
    estimator = poisson()
    estimator.save_model(tmp_path / "model.json")
    target = ["--target", "x86_64-linux-gnu", "--name", "m", "-o", "."]
    cli("export", "model.json", *target, cwd=tmp_path)
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "m.h"\n'
        "static char scratch[M_SCRATCH_SIZE];\n"
        "int main(void) { double row[] = {1, 2, 3}, offset = 0.25, out;\n"
        "  int status = m_predict_with_margin_f64(row, 1, &offset, &out, M_RAW, scratch);\n"
        '  printf("%.17g", out); return status; }'
    )
    run("cc", "main.c", "m.o", "-o", "main", cwd=tmp_path)
    want = estimator.predict([[1, 2, 3]], base_margin=np.array([0.25]), output_margin=True)
    assert float(run(tmp_path / "main").stdout) == float(want[0])
