"""What an ONNX ensemble's scores are taken for, and what is unknown in one."""

import fatmodel
import numpy as np
import pytest
from onnx import TensorProto, helper


def stump(folder, classes, weights, opset=3, **more):
    """Its leaves are nodes 1 and 2, and each has a weight for each of `classes`."""
    node = helper.make_node(
        "TreeEnsembleClassifier",
        ["X"],
        ["label", "scores"],
        domain="ai.onnx.ml",
        classlabels_int64s=[0, 1],
        nodes_treeids=[0, 0, 0],
        nodes_nodeids=[0, 1, 2],
        nodes_featureids=[0, 0, 0],
        nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"],
        nodes_values=[0.0, 0.0, 0.0],
        nodes_truenodeids=[1, 0, 0],
        nodes_falsenodeids=[2, 0, 0],
        class_treeids=[0] * len(weights),
        class_nodeids=[1] * len(classes) + [2] * len(classes),
        class_ids=classes * 2,
        class_weights=weights,
        **more,
    )
    rows = helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, 1])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, [None, 2])
    graph = helper.make_graph([node], "stump", [rows], [scores])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("ai.onnx.ml", opset)])
    return fatmodel.load(fatmodel.pack(model, folder / "model.fatm", variants="x86-64"))


@pytest.mark.parametrize(
    ("classes", "weights"), [([0], [-2.0, 3.0]), ([0, 1], [1.0, 2.0, 0.0, 3.0])]
)
def test_raw_scores_are_not_probabilities(tmp_path, classes, weights):
    model = stump(tmp_path, classes, weights)
    assert model.predict(np.ones((1, 1))) == 3
    with pytest.raises(ValueError, match="no probabilities"):
        model.predict_proba(np.ones((1, 1)))


def test_shares_are_probabilities(tmp_path):
    model = stump(tmp_path, [0, 1], [1.0, 0.0, 0.25, 0.75])
    assert model.predict_proba(np.ones((1, 1))).tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize("more", [{"novel": 1}, {"opset": 6}])
def test_what_is_unknown_is_refused(tmp_path, more):
    with pytest.raises(fatmodel.PackError, match=r"(`novel`|opset 6) is unknown"):
        stump(tmp_path, [0], [0.0, 1.0], **more)
