"""Random pipelines against scikit-learn, on raw rows. `make test-releases` runs this too.

FATMODEL_RANDOM_PIPELINES is how many of each family are drawn, and FATMODEL_TEST_SEED the seed.
"""

import contextlib
import os
import re

import fatmodel
import numpy as np
import pytest
from random_pipelines import Drawer

COUNT = int(os.environ.get("FATMODEL_RANDOM_PIPELINES", "6"))
SEED = int(os.environ.get("FATMODEL_TEST_SEED", "0"))
FAMILIES = ["forest", "linear", "wrapper"]

pytestmark = pytest.mark.filterwarnings("ignore")


def fitted_case(family, number):
    """Some draws are pipelines that scikit-learn itself cannot fit or apply."""
    for attempt in range(20):
        seed = [SEED, FAMILIES.index(family), number, attempt]
        case = Drawer(seed).case(family)
        np.random.seed(seed)
        try:
            case.estimator.fit(case.train, case.target).predict(case.train[:5])
        except (ValueError, TypeError, AttributeError):
            continue
        return case
    raise AssertionError("no draw could be fitted")


def is_classifier(estimator):
    return len(getattr(estimator, "classes_", ())) > 0


def is_refused(model, record):
    try:
        model.predict(record)
    except ValueError as error:
        assert re.search("column '|no answer", str(error))
        return True
    return False


def taken_rows(model, estimator, rows):
    """Leaves out the rows that the model refuses, for each of which the library has no answer."""
    refused = rows.index[[is_refused(model, record) for record in rows.to_dict("records")]]
    for row in refused:
        with contextlib.suppress(ValueError):
            assert np.isnan(estimator.predict(rows.loc[[row]])).any()
        with pytest.raises(ValueError, match=r"column '|no answer"):
            model.predict(rows.loc[[row]])
    return rows.drop(refused)


def raw_scores(whole, rows):
    last, rows = whole[-1], whole[:-1].transform(rows)
    library = type(last).__module__.partition(".")[0]
    options = {
        "lightgbm": {"raw_score": True},
        "xgboost": {"output_margin": True},
        "catboost": {"prediction_type": "RawFormulaVal"},
    }
    if library in options:
        return last.predict(rows, **options[library])
    if hasattr(last, "decision_function"):
        return last.decision_function(rows)
    if not hasattr(last, "predict_proba"):
        return last.predict(rows)
    shares = last.predict_proba(rows)
    return shares[:, 1] if shares.shape[1] == 2 else shares


def compare(model, estimator, rows, tolerance):
    def close(got, want):
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)

    want = estimator.predict(rows)
    if not is_classifier(estimator):
        close(model.predict(rows), want)
    elif want.ndim == 2 and want.shape[1] > 1:
        targets = estimator.predict_proba(rows)
        close(model.predict(rows), np.hstack([p[:, 1:] if p.shape[1] == 2 else p for p in targets]))
    else:
        differs = model.predict_class(rows) != want.ravel()
        if hasattr(estimator, "predict_proba"):
            shares = estimator.predict_proba(rows)
            close(
                model.predict_proba(rows),
                np.where(np.isnan(shares), model.predict_proba(rows), shares),
            )
            gaps = np.diff(np.sort(shares)[:, -2:])[:, 0]
            differs &= (gaps == 0) | (gaps > 1e-12)  # rounding decides what all but ties
        assert not differs.any()


@pytest.mark.parametrize("number", range(COUNT))
@pytest.mark.parametrize("family", FAMILIES)
def test_random_pipeline(family, number, tmp_path, cli):
    case = fitted_case(family, number)
    estimator, archive = case.estimator, tmp_path / "model.fatm"
    print(estimator.__repr__(N_CHAR_MAX=10_000))
    if (
        case.target.ndim == 2
        and is_classifier(estimator)
        and not hasattr(estimator, "predict_proba")
    ):
        with pytest.raises(fatmodel.PackError, match="predict_proba"):
            fatmodel.pack(estimator, archive)
        return
    fatmodel.pack(estimator, archive, variants="x86-64", example_rows=case.train[:1])
    model = fatmodel.load(archive)

    rows = taken_rows(model, estimator, case.rows)
    is_narrow = any(
        word in estimator.__repr__(N_CHAR_MAX=10**6) for word in ("XGB", "float32", "int8")
    )
    compare(
        model, estimator, rows, 2e-4 if is_narrow or case.train.normal.dtype == np.float32 else 1e-8
    )
    if case.folds:
        np.testing.assert_array_equal(
            model.predict(rows, raw_score=True), raw_scores(estimator, rows)
        )
        assert len(model.predict(rows, pred_leaf=True)) == len(rows)  # it is still a forest

    want = model.predict(rows)
    np.testing.assert_array_equal(model.predict(rows.to_dict("records")), want)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    cli("predict", archive, tmp_path / "rows.csv", "-o", tmp_path / "out.npy")
    got = np.load(tmp_path / "out.npy")
    np.testing.assert_allclose(
        got,
        want,
        rtol=1e-5 * (rows.normal.dtype == np.float32),
        atol=1e-5 * (rows.normal.dtype == np.float32),
    )
