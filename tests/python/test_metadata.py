"""An archive says where it came from, and Python's pack takes a stamp and checks."""

import ctypes
import hashlib
import json
import random
import shlex
import tarfile

import fatmodel
import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import TensorProto, helper, numpy_helper

SMALL = ("--variants", "x86-64", "--iterations", "1")
AWKWARD = ['"', "\\", "\n", "\r", "\x1b[2J", "\x9b", "=", "%s", "é", "𝄞", " ", "-o", "007", "'"]
AWKWARD += ["\u202e", "\u2066", "—"]


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inspected(cli, archive):
    return json.loads(cli("inspect", archive, "--json").stdout)


def read_in_c(build, archive):
    library, model = ctypes.CDLL(build / "libfatmodel.so"), ctypes.c_void_p()
    library.fm_metadata.restype = library.fm_metadata_key.restype = ctypes.c_char_p
    assert library.fm_inspect(bytes(archive), None, ctypes.byref(model), None) == 0
    assert library.fm_metadata(model, b"absent") is None
    assert library.fm_metadata(model, None) is None
    assert library.fm_metadata_key(model, ctypes.c_size_t(2**63)) is None
    found = {}
    while key := library.fm_metadata_key(model, ctypes.c_size_t(len(found))):
        found[key.decode()] = library.fm_metadata(model, key).decode()
    library.fm_close(model)
    return found


def test_any_text_comes_back_everywhere(cli, pack, build, example, tmp_path):
    rng = random.Random(1)
    texts = ["".join(rng.choices(AWKWARD, k=rng.randrange(5))) for _ in range(80)]
    own = {
        f"{key.replace('=', '')}k": value
        for key, value in zip(texts[::2], texts[1::2], strict=True)
    }
    model = example / "model.txt"
    archive = pack(
        model, *SMALL, "--stamp", "run-7f3a", *(f"--meta={k}={v}" for k, v in own.items())
    )
    want = own | {
        "fatmodel_version": fatmodel.__version__,
        "library": "LightGBM",
        "pack_options": "--iterations 1 --variants x86-64",
        "source_sha256": sha256(model),
        "stamp": "run-7f3a",
    }
    assert inspected(cli, archive)["metadata"] == want
    assert fatmodel.load(archive).metadata == want
    assert read_in_c(build, archive) == want
    with tarfile.open(archive) as tar:
        assert json.load(tar.extractfile("manifest.json"))["metadata"] == want
    shown = cli("inspect", archive).stdout
    assert shown.replace("\n", "").isprintable()
    assert len(shown.split("\nmetadata")[1].split("\n\n")[0].split("\n")) == len(want)

    options = {"metadata": dict(reversed(own.items())), "stamp": "run-7f3a", "iterations": 1}
    again = fatmodel.pack(model.read_bytes(), tmp_path / "m.fatm", variants="X86-64", **options)
    assert again.read_bytes() == archive.read_bytes()


def test_a_number_is_still_a_fact(cli, pack, example, fixtures):
    described = inspected(cli, pack(example / "model.txt", *SMALL, "--stamp", "007"))
    assert (described["facts"]["stamp"], described["metadata"]["stamp"]) == (7, "007")
    assert inspected(cli, fixtures / "format-1/forest.fatm")["metadata"] == {}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--meta", "team"], "takes KEY=VALUE"),
        (["--meta", "=risk"], "takes KEY=VALUE"),
        (["--meta", "source_sha256=0"], "the packer's own"),
        (["--meta", "a=1", "--meta", "a=2"], "two values"),
        (["--meta", "stamp=1", "--stamp", "2"], "two values"),
        (["--meta", "a=\udce9"], "not UTF-8"),
        (["--meta", "k" * 257 + "=1"], "at most 256 bytes"),
        (["--meta", "a=" + "x" * 65536], "more than 64 KiB"),
        (["--stamp", ""], "not empty"),
    ],
)
def test_bad_metadata_is_refused(cli, example, tmp_path, flags, message):
    out = tmp_path / "m.fatm"
    assert message in cli("pack", example / "model.txt", "-o", out, *flags, status=2).stderr
    assert not out.exists()


@pytest.mark.parametrize(
    ("metadata", "error"),
    [
        ({"a=b": "c"}, fatmodel.PackError),
        ({"a": "b\0"}, fatmodel.PackError),
        ({"a": "x" * 2**20}, fatmodel.PackError),
        ({"a": ["b"]}, TypeError),
        ({1: "b"}, TypeError),
    ],
)
def test_python_refuses_what_would_not_come_back(example, tmp_path, metadata, error):
    with pytest.raises(error, match="metadata"):
        fatmodel.pack(example / "model.txt", tmp_path / "m.fatm", metadata=metadata)


def test_libraries_give_their_versions(tmp_path):
    import catboost
    import lightgbm
    import sklearn.tree
    import xgboost

    def origin(model):
        archive = fatmodel.pack(model, tmp_path / "m.fatm", variants="x86-64")
        metadata = fatmodel.load(archive).metadata
        return metadata["library"], metadata["library_version"]

    x = np.random.default_rng(0).random((60, 2))
    quiet = {"verbose": False, "allow_writing_files": False}
    for module, name, model, file in [
        (lightgbm, "LightGBM", lightgbm.LGBMRegressor(n_estimators=1, verbose=-1), None),
        (sklearn, "scikit-learn", sklearn.tree.DecisionTreeRegressor(max_depth=2), None),
        (xgboost, "XGBoost", xgboost.XGBRegressor(n_estimators=1), tmp_path / "m.json"),
        (catboost, "CatBoost", catboost.CatBoostRegressor(1, **quiet), tmp_path / "m.cbm"),
    ]:
        model.fit(x, x[:, 0])
        if file:
            model.save_model(str(file))
        assert origin(file or model) == (name, module.__version__)


def test_onnx_weights_beside_the_model_are_hashed(pack, tmp_path):
    size = "it's $n"
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [size, 4]) for name in "xy")
    weights = [numpy_helper.from_array(np.ones(4, np.float32), "w")]
    graph = helper.make_graph([helper.make_node("Add", ["x", "w"], ["y"])], "g", [x], [y], weights)
    model = helper.make_model(graph, producer_name="maker", producer_version="2.5")
    path = tmp_path / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    flags = ["--dim", f"{size}=1..8", "--relaxed", "--variants", "x86-64"]
    metadata = fatmodel.load(pack(path, *flags)).metadata
    assert metadata["source_sha256:w.bin"] == sha256(tmp_path / "w.bin")
    assert (metadata["library"], metadata["library_version"]) == ("maker", "2.5")
    assert shlex.split(metadata["pack_options"]) == flags


def test_check_takes_frames_arrays_and_folders(cli, example, tmp_path):
    rows, expected = np.load(example / "rows.npy")[:5], np.load(example / "expected.npy")[:5]
    frame = pd.read_csv(example / "rows.csv").iloc[:, ::-1]
    np.save(tmp_path / "input.npy", rows)
    np.save(tmp_path / "expected.npy", expected)
    out = tmp_path / "m.fatm"

    def pack_with(check, **options):
        return fatmodel.pack(example / "model.txt", out, variants="x86-64", check=check, **options)

    with pytest.raises(fatmodel.PackError, match="fails on the inputs of --check"):
        pack_with((frame, expected + 0.01))
    with pytest.raises(TypeError, match="a tuple"):
        pack_with([rows, expected])
    assert not out.exists()
    pack_with([(frame, expected + 0.01), (rows, expected), tmp_path], atol=0.02)
    members = [member["name"] for member in inspected(cli, out)["members"]]
    assert sum(name.startswith("check-") for name in members) == 4  # with the packer's probe
    assert str(tmp_path).encode() not in out.read_bytes()
    cli("verify", out)


def test_check_and_version_of_a_jax_function(tmp_path):
    import jax

    def both(x, gains):
        return x * gains["k"], x + 1

    x, gains = np.arange(3, dtype=np.float32), {"k": np.float32(2)}
    options = {"example_args": (x, gains), "variants": "x86-64", "metadata": {"auc": 0.5}}
    out = fatmodel.pack(both, tmp_path / "m.fatm", check=((x, gains), both(x, gains)), **options)
    metadata = fatmodel.load(out).metadata
    assert (metadata["library"], metadata["library_version"]) == ("JAX", jax.__version__)
    assert metadata["auc"] == "0.5"
    with pytest.raises(fatmodel.PackError, match="--check"):
        fatmodel.pack(both, out, check=((x, gains), (x, x)), **options)


def test_check_of_a_pipeline_takes_what_predict_gives(cli, tmp_path):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x = np.random.default_rng(0).random((30, 2))
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(x, x[:, 0] > 0.5)
    out, (other, scores) = tmp_path / "m.fatm", pipeline.predict_proba(x).T
    with pytest.raises(fatmodel.PackError, match="fails on the inputs of --check"):
        fatmodel.pack(pipeline, out, variants="x86-64", check=(x, other))
    fatmodel.pack(pipeline, out, variants="x86-64", check=(x, scores))
    assert fatmodel.load(out).metadata["library"] == "scikit-learn"
    cli("verify", out)
