"""PyTorch's models and tensors, and what ONNX Runtime's optimiser makes of transformers.

`make test-torch` runs this in an environment of its own.
"""

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="`make test-torch` runs this")

import fatmodel  # noqa: E402


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(5), torch.nn.Dropout(), torch.nn.GELU()
        )

    def forward(self, x, shift):
        return self.layers(x) + shift


@pytest.fixture
def loaded(tmp_path):
    def pack(model, **options):
        return fatmodel.load(fatmodel.pack(model, tmp_path / "a", variants="x86-64", **options))

    return pack


def arguments(batch):
    return torch.randn(batch, 5, 3), torch.randn(4)


def assert_agrees(model, net, *inputs):
    np.testing.assert_allclose(model(*inputs), net.eval()(*inputs).detach(), atol=1e-5, strict=True)


def test_a_module_is_packed_for_inference_and_left_as_it_was(loaded):
    net = Net()
    model = loaded(net, example_args=arguments(2), shapes=("batch, ...", None))
    assert all(part.training for part in net.modules())
    assert [spec.name for spec in model.inputs] == ["x", "shift"]
    assert_agrees(model, net, *arguments(7))
    strided = torch.randn(1, 3, 5, requires_grad=True).transpose(1, 2)
    assert_agrees(model, net, strided, torch.nn.Parameter(torch.ones(4)))
    with pytest.raises(TypeError, match=r"on meta; call \.cpu\(\)"):
        model(strided.to("meta"), torch.ones(4))


def test_a_module_needs_example_arguments(loaded):
    with pytest.raises(TypeError, match="torch Module needs example_args"):
        loaded(Net())


def test_an_exported_program_keeps_the_names_of_its_sizes(loaded):
    net, shapes = Net().eval(), ({0: torch.export.Dim("rows")}, None)
    program = torch.export.export(net, arguments(2), dynamic_shapes=shapes)
    model = loaded(program, dims={"rows": (1, 4)})
    for rows in 1, 4:
        assert_agrees(model, net, *arguments(rows))
    with pytest.raises(ValueError, match="rows"):
        model(*arguments(5))


class Forked(torch.nn.Module):
    def __init__(self, condition):
        super().__init__()
        self.condition = condition

    def forward(self, unused, x):
        return x + 100 if self.condition(*x.shape) else x * 2


@pytest.mark.parametrize(
    ("condition", "breach"),
    [
        (lambda batch, seq: seq <= 4, "'seq' is 1.* seq >= 5"),
        (lambda batch, seq: seq % 2 == 1, "'seq' is 1"),
        (lambda batch, seq: batch == 1, "'batch' is 1"),
        (lambda batch, seq: batch > 8, "'batch' is 9.* batch <= 8"),
    ],
)
def test_a_path_that_was_not_exported_is_refused(loaded, condition, breach):
    options = {"example_args": (3, torch.randn(2, 6)), "shapes": (None, "batch, seq")}
    with pytest.raises(fatmodel.PackError, match=f"another path when the size {breach}"):
        loaded(Forked(condition), dims={"seq": (1, 9)}, **options)


def test_conditions_that_change_no_result_are_no_obstacle(loaded):
    class Chunked(torch.nn.Module):
        def forward(self, x):
            return x + x if x.shape[0] > 8 else x * 2

    model = loaded(Chunked(), example_args=(torch.randn(2, 6),), shapes=("batch, 6",))
    assert_agrees(model, Chunked(), torch.randn(20, 6))


class Joint(torch.nn.Module):
    def forward(self, x):
        return x * 2 if x.shape[0] + x.shape[1] < 20 else x * 3


def test_a_path_that_two_sizes_choose_together_is_refused(loaded):
    example, dims = (torch.randn(3, 6),), {"rows": (1, 12), "seq": (1, 12)}
    with pytest.raises(fatmodel.PackError, match="'rows' is 11 and the size 'seq' is 12"):
        loaded(Joint(), example_args=example, shapes=("rows, seq",), dims=dims)
    free = {0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO}
    program = torch.export.export(Joint(), example, dynamic_shapes=(free,))
    options = {"example_args": example, "shapes": ("rows, seq",)}
    with pytest.raises(fatmodel.PackError, match=r"exported only for .* < 20"):
        loaded(program, dims=dims, **options)
    model = loaded(program, dims={"rows": (1, 9), "seq": (1, 10)}, **options)
    assert_agrees(model, Joint(), torch.randn(9, 10))


@pytest.mark.parametrize("later_factor", [2, 3])
def test_a_path_for_sizes_too_large_to_run_is_traced(loaded, later_factor):
    class Large(torch.nn.Module):
        def forward(self, x):
            return x * (later_factor if x.shape[0] > 10**9 else 2)

    options = {"example_args": (torch.randn(2, 6),), "shapes": ("batch, 6",)}
    if later_factor == 2:
        assert_agrees(loaded(Large(), **options), Large(), torch.randn(5, 6))
    else:
        with pytest.raises(fatmodel.PackError, match="the size 'batch' is 1000000001"):
            loaded(Large(), **options)


def test_an_exported_program_keeps_its_bounds(loaded):
    shapes = ({0: torch.export.Dim("rows", min=3, max=6)}, None)
    program = torch.export.export(Net().eval(), arguments(4), dynamic_shapes=shapes)
    assert loaded(program).dims == {"rows": (3, 6)}
    with pytest.raises(fatmodel.PackError, match="rows <= 6, but the size 'rows' may be 7"):
        loaded(program, dims={"rows": (3, 9)})


def test_a_query_whose_keys_are_all_masked_gives_zeros(loaded):
    attend = torch.nn.functional.scaled_dot_product_attention

    class Attention(torch.nn.Module):
        def forward(self, x, mask):
            bias = torch.where(mask, x[:, :1, :, :1], -torch.inf)
            results = attend(x, x, x, mask, scale=0.3), attend(x, x, x, bias)
            return torch.stack([*results, attend(x, x, x, is_causal=True)], 1)

    x, mask = torch.randn(2, 3, 5, 4), torch.ones(2, 1, 5, 5, dtype=bool).tril(-2)
    model = loaded(Attention(), example_args=(x, mask), shapes=("batch, ...",) * 2)
    assert_agrees(model, Attention(), x, mask)


def test_functions_that_the_exporter_simplifies_keep_their_values(loaded):
    class Functions(torch.nn.Module):
        def forward(self, x, n):
            unary = torch.log1p, torch.expm1, torch.nn.functional.logsigmoid
            return *(f(x) for f in unary), torch.atan2(x[:, None], x), n.log1p(), n.atan2(n + 1)

    x = torch.tensor([0, 1e-20, 1e-8, 0.3, 0.6, 1, 30, 200, torch.inf, torch.nan])
    inputs = torch.cat([x, -x]), torch.arange(3)
    model = loaded(Functions(), example_args=inputs)
    for got, want in zip(model(*inputs), Functions()(*inputs), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-6, strict=True)


def test_a_divisor_that_the_exporter_ignores_is_refused(loaded):
    with pytest.raises(fatmodel.PackError, match="ignores divisor_override"):
        loaded(torch.nn.AvgPool2d(2, divisor_override=3), example_args=(torch.ones(1, 1, 4, 4),))


@pytest.mark.parametrize("exported", [False, True])
def test_other_answers_than_torch_gives_are_refused(loaded, monkeypatch, exported):
    monkeypatch.setattr("fatmodel._torch_ops.refuse_lost_arguments", lambda program: None)
    pool, example = torch.nn.AvgPool2d(2, divisor_override=2), (torch.ones(1, 1, 4, 4),)
    model = torch.export.export(pool, example) if exported else pool
    with pytest.raises(fatmodel.PackError, match=r"is 1 at \[0, 0, 0, 0\], not 2"):
        loaded(model, example_args=None if exported else example)


def test_a_module_is_exported_as_an_object(tmp_path):
    options = {"target": "aarch64-linux-gnu", "name": "net", "relaxed": True}
    path = fatmodel.export(Net(), tmp_path, example_args=arguments(2), **options)
    assert path.read_bytes().startswith(b"\x7fELF")


def test_an_onnx_program_in_bfloat16(loaded):
    x = torch.randn(2, 3).bfloat16()
    program = torch.onnx.export(torch.nn.ReLU().eval(), (x,), dynamic_shapes=({1: "n"},))
    assert loaded(program, dims={"n": 3})(x).tolist() == x.relu().tolist()


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_optimised_transformers(kind, loaded, tmp_path):
    import transformers
    from onnxruntime.transformers import optimizer

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 50}
    config = transformers.AutoConfig.for_model(kind, **sizes)

    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = transformers.AutoModel.from_config(config, attn_implementation="eager")

        def forward(self, input_ids, attention_mask):
            return self.inner(input_ids, attention_mask=attention_mask).last_hidden_state

    net, inputs = Encoder().eval(), (torch.randint(50, (2, 6)), torch.ones(2, 6, dtype=int))
    inputs[1][1, 4:] = 0
    for parameter in net.parameters():  # the optimiser fails on a bias of zeros
        torch.nn.init.normal_(parameter, std=0.3)
    torch.onnx.export(net, inputs).save(tmp_path / "plain.onnx")
    fused = optimizer.optimize_model(str(tmp_path / "plain.onnx"), kind, 2, 16).model
    assert "com.microsoft" in {node.domain for node in fused.graph.node}
    np.testing.assert_allclose(loaded(fused)(*inputs), net(*inputs).detach(), atol=1e-4)
