"""JAX functions, exported, packed and run, against JAX itself."""

import json
import math
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from ir_models import run_archive
from jax import export, lax
from jax_programs import PROGRAMS, normal

TOLERANCES = {"float64": 1e-10, "float32": 1e-4, "float16": 4e-3, "bfloat16": 2e-2}
BASELINE = ("--variants", "x86-64")


def exported(f, *arguments, shapes=None, platforms=("cpu",)):
    if shapes:
        arguments = export.symbolic_args_specs(arguments, shapes)
    return export.export(jax.jit(f, keep_unused=True), platforms=platforms)(
        *arguments
    ).mlir_module()


def lowered(f, *arguments):
    return jax.jit(f, keep_unused=True).lower(*arguments).as_text(debug_info=True)


def generic(f, *arguments):
    module = jax.jit(f, keep_unused=True).lower(*arguments).compiler_ir()
    return module.operation.get_asm(print_generic_op_form=True)


def as_parts(array):
    array = np.asarray(array)
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def pack_text(cli, tmp_path):
    def pack_it(text, *flags, status=0):
        (tmp_path / "f.mlir").write_text(text)
        done = cli("pack", "f.mlir", "-o", "f.fatm", *BASELINE, *flags, status=status, cwd=tmp_path)
        return done.stderr if status else tmp_path / "f.fatm"

    return pack_it


@pytest.fixture
def check(cli, tmp_path):
    """check(archive, f, *arguments) asserts that the archive gives what JAX gives."""

    def compare(archive, f, *arguments):
        inputs = []
        for i, array in enumerate(jax.tree.leaves(arguments)):
            inputs.append(tmp_path / f"input_{i}.npy")
            np.save(inputs[-1], as_parts(array))
        cli("run", archive, *inputs, "-o", tmp_path)
        for i, wanted in enumerate(map(as_parts, jax.tree.leaves(jax.jit(f)(*arguments)))):
            found = np.load(tmp_path / f"output_{i}.npy")
            found = found.view(jnp.bfloat16) if found.dtype.kind == "V" else found
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), f"output {i}"
            if tolerance := TOLERANCES.get(wanted.dtype.name):
                pair = found.astype(np.float64), wanted.astype(np.float64)
                np.testing.assert_allclose(*pair, tolerance, tolerance, err_msg=f"output {i}")
            else:
                np.testing.assert_array_equal(found, wanted, f"output {i}")

    return compare


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, rng, pack_text, check):
    f, arguments = PROGRAMS[name](rng)
    route = (exported, lowered, generic)[list(PROGRAMS).index(name) % 3]
    with jax.enable_x64(any(x.real.itemsize == 8 for x in jax.tree.leaves(arguments))):
        check(pack_text(route(f, *arguments)), f, *arguments)


def test_spectra_keep_their_batch_open(rng, pack_text, check):
    def f(x):
        return jnp.fft.irfft(jnp.fft.rfft(x) * (1 + 2j), 67), jnp.fft.fft(x[:, :48])

    check(pack_text(exported(f, normal(rng, 1, 67), shapes="b, 67")), f, normal(rng, 19, 67))


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_ops_that_the_newest_releases_print(element, rng, pack_text, cli, tmp_path):
    t, dtype = f"tensor<4x{element}>", np.dtype(f"float{element[1:]}")
    text = f"""func.func @main(%x: {t}, %k: {t}) -> ({t}, {t}, {t}, {t}) {{
      %square = stablehlo.multiply %x, %x : {t}
      %minus = stablehlo.negate %square : {t}
      %lost = stablehlo.fma %x, %x, %minus : {t}
      %power = stablehlo.exp2 %k : {t}
      %log = stablehlo.log2 %power : {t}
      %n = stablehlo.constant dense<4> : tensor<i32>
      %same = stablehlo.set_dimension_size %log, %n, dim = 0 : ({t}, tensor<i32>) -> {t}
      %gamma = stablehlo.custom_call @cpu_lgamma_ffi(%power) : ({t}) -> {t}
      return %lost, %power, %same, %gamma : {t}, {t}, {t}, {t}
    }}"""
    x, k = normal(rng, 4, dtype=dtype), np.array([-30, 3, 29, 51], dtype)
    lost, power, log, gamma = run_archive(cli, pack_text(text), [x, k], tmp_path)
    assert lost.tolist() == [Fraction(float(v)) ** 2 - Fraction(float(v * v)) for v in x]
    assert (power.tolist(), log.tolist()) == ((2**k).tolist(), k.tolist())
    np.testing.assert_allclose(gamma, [math.lgamma(v) for v in power], 1e-6)


def test_names_survive_symbolic_export(rng, pack_text, cli):
    def f(features, unused):
        return {"cost": features["né"].sum(1), "twice": 2 * features["né"]}

    text = exported(f, {"né": normal(rng, 2, 3)}, normal(rng, 4), shapes=("rows, 3", None))
    description = json.loads(cli("inspect", pack_text(text), "--json").stdout)
    assert [x["name"] for x in description["inputs"]] == ["features['né']", "unused"]
    assert [x["name"] for x in description["outputs"]] == ["result['cost']", "result['twice']"]


def test_independent_rows_run_at_any_batch(rng, pack_text, check):
    weights = normal(rng, 3, 3)

    def f(x, matrices):
        scores = jax.nn.softmax(x @ weights)
        solved = jnp.linalg.solve(matrices + 4 * jnp.eye(3), scores[..., None])
        best = jnp.take_along_axis(x, scores.argmax(1)[:, None], 1)
        steps = lax.scan(
            lambda h, row: (jnp.tanh(h @ weights + row), h), x, matrices.swapaxes(0, 1)
        )
        return best, solved, steps[0], jnp.concatenate([x[:, 1:], jnp.cumsum(x, 1)], 1)

    archive = pack_text(exported(f, normal(rng, 1, 3), normal(rng, 1, 3, 3), shapes="b, ..."))
    for rows in (1, 37):
        check(archive, f, normal(rng, rows, 3), normal(rng, rows, 3, 3))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x - x.mean(0),
        lambda x: x[:, : jax.core.min_dim(x.shape[0], 3)].sum(1),
        lambda x: lax.cond(jnp.array(x.shape[0]) > 2, jnp.sin, jnp.cos, x),
        lambda x: x * jnp.minimum(x.shape[0], 3),
    ],
    ids=["mean", "shape", "branch", "factor"],
)
def test_rows_that_depend_on_the_batch_need_its_size(f, rng, pack_text, check):
    x = normal(rng, 2, 4)
    text = exported(f, x, shapes="b, 4")
    assert "--dim b=" in pack_text(text, status=1)
    check(pack_text(text, "--dim", "b=2"), f, x)


def test_symbolic_sizes_are_fixed_by_name(rng, pack_text, check):
    def f(x, y, start, key):
        n = y.shape[0]
        return (
            jnp.pad(x, ((n, 0), (0, 1))).reshape(-1),
            lax.top_k(x, n),
            jnp.cumsum(x, 0)[::2],
            lax.dynamic_slice(x, (start, 0), (2, n)),
            lax.conv(x[None], jnp.ones((1, 3, 2)), (2,), "SAME") if x.shape[0] == 3 else y,
            jax.random.bits(jax.random.wrap_key_data(key, impl="rbg"), (n,)),
        )

    arguments = normal(rng, 3, 9), normal(rng, 4), np.int32(5), np.arange(4, dtype=np.uint32)
    text = exported(f, *arguments, shapes=("3, 2*n + m", "n", None, None))
    assert "Pack with --dim n=N --dim m=N" in pack_text(text, status=1)
    assert "--dim k: the program has no such size" in pack_text(text, "--dim", "k=1", status=1)
    assert "'m'" in pack_text(text, "--dim", "n=4", "--dim", "m=0", status=1)
    check(pack_text(text, "--dim", "n=4", "--dim", "m=1"), f, *arguments)


@pytest.mark.parametrize("platforms", [("cuda", "cpu"), ("generic",)])
def test_other_platforms(platforms, rng, pack_text, check):
    def f(a):
        return jnp.linalg.qr(a), jnp.linalg.cholesky(a.T @ a), jnp.linalg.cholesky(-a.T @ a)

    a = normal(rng, 5, 3)
    check(pack_text(exported(f, a, platforms=platforms)), f, a)


def test_sharding_is_ignored(rng, pack_text, check):
    mesh = jax.make_mesh((1,), ("x",), (jax.sharding.AxisType.Auto,))

    def f(x):
        return lax.with_sharding_constraint(x + 1, jax.NamedSharding(mesh, jax.P("x")))

    x = normal(rng, 4)
    check(pack_text(exported(f, x)), f, x)


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (lambda x: jnp.linalg.inv(x * 1j), "for real numbers only"),
        (lambda x: jax.scipy.special.zeta(x, x) + lax.polygamma(x, x), "chlo.zeta, chlo.polygamma"),
        (lambda x: jnp.linalg.eigvals(x).real, "@lapack_sgeev_ffi is not supported"),
        (lambda x: x.astype(jnp.float8_e5m2).astype(x.dtype), "f8E5M2> is not supported"),
        (lambda x: jax.debug.print("{}", x) or x, "calls back into Python"),
    ],
)
def test_refusal_names_the_cause_and_the_users_line(f, cause, rng, pack_text):
    message = pack_text(lowered(f, normal(rng, 4, 4)), status=1)
    assert cause in message
    assert "f.mlir: line " in message
    assert f"test_stablehlo_jax.py:{f.__code__.co_firstlineno})" in message


def pooled(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3), (1, 2, 2), "SAME")


@pytest.mark.parametrize(
    "f",
    [
        pytest.param(lambda x: (2 * x.reshape(-1)).reshape(x.shape), id="sizes-pass-int32"),
        pytest.param(lambda x: jnp.pad(x, ((0, 0), (1, 2), (0, 0)), "edge"), id="edge-padding"),
        pytest.param(jax.grad(lambda x: (pooled(x) ** 2).sum()), id="gradient-of-pooling"),
    ],
)
def test_images_keep_their_batch_open(f, rng, pack_text, check):
    archive = pack_text(exported(f, normal(rng, 1, 64, 64), shapes="b, ..."))
    check(archive, f, normal(rng, 11, 64, 64))
