"""Archives of each released format must run for ever. Never pack these fixtures again.

forest.fatm holds a LightGBM 4.7 model of three classes, trained on random numbers, with missing
values and a category. Its answers are LightGBM's own.
graph.fatm holds tanh(x @ w) as float16 and float32, and each row's argmax, for any batch. Its
--check data for float16 is 0.2% off, within its tolerance. Its answers are NumPy's.
In format 2 the forest also has integer, float and boolean labels, and the graph is --relaxed.
"""

import ctypes
import json

import numpy as np
import pytest


@pytest.fixture(scope="module", params=["format-1", "format-2"])
def released(fixtures, request):
    return fixtures / request.param


def test_the_forest_gives_its_answers(runners, released, tmp_path):
    archive, out = released / "forest.fatm", tmp_path / "out.npy"
    answers = np.load(released / "forest_answers.npz")
    for variant, start in runners(archive).items():
        start("verify", archive, "--variant", variant)
        predict = [
            "predict",
            archive,
            released / "forest_rows.npy",
            "-o",
            out,
            "--variant",
            variant,
        ]
        start(*predict, "--strict")
        np.testing.assert_allclose(np.load(out), answers["predict"], rtol=1e-14)
        for kind in ("raw", "leaf"):
            start(*predict, f"--{kind}", "--shared")
            np.testing.assert_array_equal(np.load(out), answers[kind])


def test_the_forest_of_format_1_describes_itself(cli, fixtures):
    facts = json.loads(cli("inspect", fixtures / "format-1/forest.fatm", "--json").stdout)
    assert (facts["format"], facts["library"], facts["objective"]) == (1, "LightGBM", "multiclass")
    assert facts["feature_names"] == ["width", "height", "colour"]
    assert facts["categories"] == [{"feature": 2, "labels": ["blue", "green", "red"]}]
    assert facts["classes"] == ["0", "1", "2"]
    assert facts["facts"] == {"trees": 9, "leaves": 45}


def test_the_graph_gives_its_answers(runners, released, tmp_path):
    archive = released / "graph.fatm"
    answers = np.load(released / "graph_answers.npz")
    for variant, start in runners(archive).items():
        start("verify", archive, "--variant", variant)
        start("run", archive, released / "graph_input.npy", "-o", tmp_path, "--variant", variant)
        np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), answers["best"])
        np.testing.assert_allclose(np.load(tmp_path / "output_1.npy"), answers["y"], atol=1e-3)
        np.testing.assert_allclose(np.load(tmp_path / "output_2.npy"), answers["y"], atol=1e-6)


def test_bench_times_a_graph_on_its_probe_or_on_files(cli, released):
    quick = ["--seconds", 0.001, "--json"]
    assert json.loads(cli("bench", released / "graph.fatm", *quick).stdout)["variants"]
    done = cli("bench", released / "graph.fatm", released / "graph_input.npy", *quick)
    assert json.loads(done.stdout)["batch"] == 5


@pytest.mark.parametrize(
    ("name", "labels", "classes"), [("format-1", [0] * 6, 0), ("format-2", [0, 0, 1, 2, 6, 3], 2)]
)
def test_labels_have_kinds_from_format_2(build, fixtures, name, labels, classes):
    library, model = ctypes.CDLL(build / "libfatmodel.so"), ctypes.c_void_p()
    assert not library.fm_open(
        bytes(fixtures / name / "forest.fatm"), None, ctypes.byref(model), None
    )
    one = ctypes.c_size_t(1)
    assert library.fm_format_version(model) == int(name[-1])
    assert [
        library.fm_feature_label_kind(model, ctypes.c_size_t(i), one) for i in range(6)
    ] == labels
    assert library.fm_class_kind(model, one) == classes
    library.fm_close(model)
