"""A model past a limit is refused by that limit, also where it would not fit in memory."""

import os
import subprocess

import pytest
from onnx import TensorProto, helper

GIB = 1 << 30
MAX_TREES, MAX_ONNX_NODES, MAX_OPS = 1 << 22, 10**6, 4 * 10**6
LIGHTGBM_HEADER = "tree\nnum_class=1\nnum_tree_per_iteration=1\nmax_feature_idx=0\n"
LIGHTGBM_HEADER += "version=v4\nobjective=regression\nfeature_names=a\nfeature_infos=none\n"


@pytest.fixture
def refusal(run, build, tmp_path):
    """What `pack` says with 1 GiB of address space."""

    capped = ["prlimit", f"--as={GIB}", build / "fatmodel"]

    def of(model, *flags, **options):
        if isinstance(model, bytes):
            (tmp_path / "model").write_bytes(model)
            model = tmp_path / "model"
        out = tmp_path / "model.fatm"
        return run(*capped, "pack", model, "-o", out, *flags, status=1, **options).stderr

    return of


def onnx_file(n_nodes):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [4]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "g", [x], [y])
    model = helper.make_model(graph)
    node = type(graph)(node=graph.node).SerializeToString()
    model.graph.MergeFromString(node * (n_nodes - 1))
    return model.SerializeToString()


def padded(path, start, size):
    path.write_bytes(start)
    os.truncate(path, size)
    return path


@pytest.mark.parametrize(
    ("start", "size", "cause"),
    [
        (onnx_file(1), 2 * GIB, "limit of 2 GiB for ONNX: save the weights as external data"),
        (onnx_file(1), 5 * GIB, "limit of 2 GiB for ONNX"),
        (onnx_file(1), 2 * GIB - 1, "out of memory"),
        (LIGHTGBM_HEADER.encode(), 4 * GIB + 1, "limit of 4 GiB"),
        (LIGHTGBM_HEADER.encode(), 4 * GIB, "out of memory"),
    ],
    ids=["onnx", "onnx far past", "onnx within", "text", "text within"],
)
def test_the_size_of_a_file(refusal, tmp_path, start, size, cause):
    assert cause in refusal(padded(tmp_path / "large", start, size))


@pytest.mark.parametrize(("size", "cause"), [(2 * GIB, "limit of 2 GiB"), (GIB, "out of memory")])
def test_the_size_of_a_pipe(refusal, tmp_path, size, cause):
    model = padded(tmp_path / "large", onnx_file(1), size)
    with subprocess.Popen(["cat", model], stdout=subprocess.PIPE) as cat:
        assert cause in refusal("/dev/stdin", stdin=cat.stdout)


def test_onnx_nodes(refusal):
    assert "more nodes than the limit of 1000000" in refusal(onnx_file(MAX_ONNX_NODES + 1))


def test_stablehlo_ops(refusal):
    ops = "".join(f"%{i + 1} = stablehlo.abs %0 : tensor<f32>\n" for i in range(MAX_OPS + 1))
    text = "func.func @main(%0: tensor<f32>) {\n" + ops + "return\n}\n"
    assert "line 4000002: more than 4000000 ops" in refusal(text.encode())


@pytest.mark.parametrize(
    ("start", "tree", "end"),
    [
        (b'{"learner": {"trees": [', b"{},", b"{}]}}"),
        (b"{i\x07learner{i\x05trees[", b"{}", b"]}}"),
        (LIGHTGBM_HEADER.encode(), b"Tree=\n", b"end of trees\n"),
    ],
    ids=["json", "ubjson", "lightgbm"],
)
def test_trees(refusal, start, tree, end):
    assert "over 4194304 trees, the limit" in refusal(start + tree * 4 * MAX_TREES + end)


def test_lightgbm_nodes_count_unless_their_trees_are_dropped(refusal):
    text = (LIGHTGBM_HEADER + "Tree=\nnum_leaves=131072\n" * 257 + "end of trees\n").encode()
    assert "over 67108864 nodes, the limit" in refusal(text)
    assert "leaf_value" in refusal(text, "--iterations", 256)
