"""ONNX graphs with an input for each column, against ONNX Runtime on raw rows."""

import fatmodel
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from onnx import parser
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer as by_column
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline as chain
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder

pytestmark = pytest.mark.filterwarnings("ignore:.*not a category")
TYPES = {"string": object, "float": np.float32, "double": np.float64, "int64": np.int64}


def draw(seed, count, unseen):
    random = np.random.default_rng(seed)

    def choose(known, other):
        return np.where(random.random(count) < unseen, other, random.choice(known, count))

    return pd.DataFrame(
        {
            "city": pd.Series(choose(["Bern", "Zürich", "Paris, TX", "7"], "Oslo"), dtype=object),
            "unit price": np.float32(choose(np.arange(-20, 20) / 8, 9.5)),
            "size": pd.Series(choose(["S", "M", "Bern", ""], "XL"), dtype=object),
            "store": choose([0, -3, 500], 8),
            "weight": np.float32(choose([np.nan, 0.25, 1, 3], np.nan)),
            "note": pd.Series(choose(["unused"], "other"), dtype=object),
        }
    )


TRAINING = draw(0, 300, 0)
SIGNAL = (TRAINING.city > "C") * 2 + (TRAINING["size"] == "S") - (TRAINING.store > 0)
SIGNAL += TRAINING["unit price"] / 2 + TRAINING.weight.fillna(2) / 2
TEXTS, NUMBERS = ["city", "size"], ["unit price", "weight"]


def lenient():
    return OneHotEncoder(handle_unknown="ignore")


def scaled():
    return chain(SimpleImputer(), StandardScaler()), NUMBERS


def filled():
    return SimpleImputer(missing_values="", strategy="most_frequent")


ORDINAL = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
PIPELINES = {
    "one-hot": (
        by_column((lenient(), [*TEXTS, "store"]), scaled()),
        GradientBoostingClassifier(n_estimators=8, random_state=0),
        SIGNAL > 2,
    ),
    "imputed": (
        by_column((chain(filled(), lenient()), TEXTS), scaled()),
        LogisticRegression(),
        np.array(["low", "middle", "high"])[np.digitize(SIGNAL, [1.5, 3])],
    ),
    "ordinal": (
        by_column((ORDINAL, TEXTS), ("passthrough", ["unit price"])),
        RandomForestRegressor(4, max_depth=5, random_state=0),
        SIGNAL,
    ),
    "target": (by_column((TargetEncoder(), TEXTS), (lenient(), ["city"])), Ridge(), SIGNAL + 0.1),
    "numbers": (by_column(scaled(), (lenient(), ["store"])), Ridge(), SIGNAL),
}


def convert(steps, last, target):
    options = {id(last): {"zipmap": False}} if hasattr(last, "predict_proba") else None
    pipeline = chain(steps, last).fit(TRAINING, target)
    return to_onnx(pipeline, TRAINING[:1], target_opset={"": 18, "ai.onnx.ml": 3}, options=options)


def reference(graph, rows):
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    rows = rows.rename(columns=lambda name: name.replace(" ", "_"))
    feed = {i.name: rows[[i.name]].to_numpy(TYPES[i.type[7:-1]]) for i in session.get_inputs()}
    scores = session.run(None, feed)[-1]
    return scores[:, -1] if scores.shape[1] <= 2 else scores


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


@pytest.fixture
def packed(tmp_path):
    def pack(graph, variants="x86-64"):
        return fatmodel.load(fatmodel.pack(graph, tmp_path / "model.fatm", variants=variants))

    return pack


@pytest.mark.parametrize("name", PIPELINES)
def test_every_way_in(name, packed, cli, runners, tmp_path):
    graph = convert(*PIPELINES[name])
    model = packed(graph, None if name == "one-hot" else "x86-64")
    rows = draw(1, 300, 0.15)
    rows.loc[::7, "city"] = np.nan if name != "imputed" else ""
    want = reference(graph, rows)
    got = model.predict(rows[rows.columns[::-1]])
    close(got, want)
    close(model.predict(rows.drop(columns="note").astype({"city": "category"})), want)
    close(model.predict(rows[:9].to_dict("records")), want[:9])
    close(model.predict(rows.iloc[1].to_dict()), want[1:2])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for variant, runner in runners(tmp_path / "model.fatm").items():
        done = runner(
            "predict", tmp_path / "model.fatm", tmp_path / "rows.csv", "--variant", variant
        )
        lines = [line.split(",") for line in done.stdout.splitlines()[1:]]
        np.testing.assert_array_equal(np.array(lines, float).reshape(got.shape), got)


def test_each_column_has_its_own_labels(packed):
    model = packed(convert(*PIPELINES["imputed"]))
    assert set(model.labels["city"]) == {"", "7", "Bern", "Paris, TX", "Zürich"}
    assert set(model.labels["size"]) == {"", "Bern", "M", "S"}
    assert model.predict_class(TRAINING[:1])[0] in ("low", "middle", "high")
    with pytest.raises(ValueError, match=r"'size'.*missing"):
        model.predict(TRAINING[:2].assign(size=None))


@pytest.mark.parametrize("change", [{"city": "Oslo"}, {"city": None}, {"store": 8}, {"store": -4}])
def test_what_onnx_runtime_refuses_is_refused(change, packed):
    graph = convert(by_column((OneHotEncoder(drop="first"), ["city", "store"])), Ridge(), SIGNAL)
    model, rows = packed(graph), TRAINING[:3].assign(**change)
    close(model.predict(TRAINING), reference(graph, TRAINING))
    with pytest.raises(Exception, match="Unknown Category"):
        reference(graph, rows)
    for given in (rows, rows.iloc[0].to_dict()):
        with pytest.raises(ValueError, match=f"'{next(iter(change))}'"):
            model.predict(given)


def parse(text):
    return parser.parse_model(f'<ir_version: 9, opset_import: ["": 18, "ai.onnx.ml": 3]> g {text}')


ENCODE = 'ai.onnx.ml.LabelEncoder<keys_strings=["a", "nan", "a"], values_floats=[1.0, 2.0, 3.0]>'


def test_a_gap_is_the_label_that_python_prints(packed):
    graph = parse(f"(string[n, 1] x) => (float[n, 1] y) {{ y = {ENCODE}(x) }}")
    rows = pd.DataFrame({"x": pd.Series(["a", np.nan, "b"], dtype=object)})
    close(packed(graph).predict(rows), reference(graph, rows))


def test_wider_inputs_go_by_position(packed):
    graph = parse(f"""(string[n, 2] x, int64[n, 1] k) => (float[n, 2] y) {{
        t = Transpose(x) u = Transpose(t) e = {ENCODE}(u) f = Cast<to=1>(k) y = Add(e, f) }}""")
    model = packed(graph)
    rows = pd.DataFrame({"p": ["nan", "z"], "q": ["z", "nan"], "k": [10, 20]})
    np.testing.assert_array_equal(model.predict(rows), [[12, 10], [20, 22]])
    with pytest.raises(ValueError, match="missing"):
        model.predict(rows.assign(k=[1, np.nan]))


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = Identity(x)", "output 'y' is an input's text"),
        ("y = Equal(x, x)", "is text"),
        (
            "c = Constant<value=bool {1}>() y = If(c)<then_branch = a () => (float[] p) "
            f"{{ p = {ENCODE}(x) }}, else_branch = b () => (float[] q) {{ q = {ENCODE}(x) }}>",
            "subgraph",
        ),
    ],
)
def test_text_that_cannot_be_followed_is_refused(nodes, cause, packed):
    with pytest.raises(fatmodel.PackError, match=cause):
        packed(parse(f"(string[n, 1] x) => (float[] y) {{ {nodes} }}"))
