"""What the newest JAX and TensorFlow print. `make test-newest-graphs` runs this with them."""

import sys

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(
    sys.version_info < (3, 12), reason="`make test-newest-graphs` runs this"
)

X = np.random.default_rng(0).uniform(0.1, 3, (3, 8)).astype("f4")


@pytest.fixture
def check(cli, tmp_path):
    def compare(text, expected):
        (tmp_path / "f.mlir").write_text(text)
        np.save(tmp_path / "x.npy", X)
        cli("pack", "f.mlir", "-o", "f.fatm", "--variants", "x86-64", cwd=tmp_path)
        cli("run", "f.fatm", "x.npy", "-o", ".", cwd=tmp_path)
        for i, want in enumerate(expected):
            got = np.load(tmp_path / f"output_{i}.npy")
            np.testing.assert_allclose(got, want, 1e-4, 1e-5, err_msg=f"output {i}", strict=True)

    return compare


@pytest.mark.parametrize("route", ["lower", "export"])
def test_jax(route, check):
    import jax
    import jax.numpy as jnp
    from jax.scipy import special

    @jax.jit
    def f(x):
        unary = [jnp.exp2, jnp.log2, jnp.log10, jnp.sinc, jnp.i0, jnp.sort, jnp.cumsum, jnp.arcsinh]
        unary += [special.erfc, special.gammaln, special.digamma, special.ndtr, jax.nn.softplus]
        key, gram = jax.random.key(1), x @ x.T + jnp.eye(3)
        return [
            *(function(x) for function in unary),
            jax.nn.gelu(x, approximate=False),
            jnp.polyval(x[0, :3], x),
            jax.random.normal(key, (9,)),
            jax.random.randint(key, (9,), 0, 1000),
            jnp.abs(jnp.fft.rfft(x)),
            jnp.linalg.solve(gram, x),
            jnp.linalg.eigvalsh(gram),
            *jax.lax.top_k(x, 2),
        ]

    if route == "lower":
        check(f.lower(X).as_text(), f(X))
    else:
        check(jax.export.export(f, platforms=["cpu"])(X).mlir_module(), f(X))


def test_tensorflow(check):
    import tensorflow as tf

    @tf.function(jit_compile=True)
    def f(x):
        unary = [tf.sort, tf.argsort, tf.nn.gelu, tf.nn.softmax, tf.math.lgamma, tf.math.erf]
        unary += [tf.cumsum, tf.math.softplus, tf.math.asinh, tf.argmax]
        unary += [tf.sinh, tf.cosh, tf.atan, tf.math.erfc, lambda x: tf.acosh(x + 1)]
        unary += [lambda x: tf.asin(x / 4) + tf.acos(x / 5) + tf.atanh(x / 4)]
        frames = tf.abs(tf.signal.stft(x, 4, 2))
        return [*(function(x) for function in unary), *tf.math.top_k(x, 3), frames]

    x = tf.constant(X)
    check(f.experimental_get_compiler_ir(x)(stage="stablehlo"), [y.numpy() for y in f(x)])
