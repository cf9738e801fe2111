"""Functions of the kinds that JAX users write. Each entry makes a function and its arguments."""

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
from jax import lax
from jax.example_libraries import optimizers

PROGRAMS = {}


def program(make):
    PROGRAMS[make.__name__] = make
    return make


def normal(rng, *shape, dtype=np.float32):
    return rng.normal(size=shape).astype(dtype)


def mlp(parameters, x):
    for weights, bias in parameters[:-1]:
        x = jax.nn.gelu(x @ weights + bias)
    return x @ parameters[-1][0] + parameters[-1][1]


@program
def adam_training(rng):
    start, update, current = optimizers.adam(1e-2)

    def loss(parameters, x, labels):
        scores = jax.nn.log_softmax(mlp(parameters, x))
        return -jnp.take_along_axis(scores, labels[:, None], 1).mean()

    def train(parameters, x, labels):
        def step(state, i):
            value, gradient = jax.value_and_grad(loss)(current(state), x, labels)
            return update(i, optimizers.clip_grads(gradient, 1.0), state), value

        state, losses = lax.scan(step, start(parameters), jnp.arange(5))
        return current(state), losses

    parameters = [(normal(rng, 4, 7), normal(rng, 7)), (normal(rng, 7, 3), normal(rng, 3))]
    return train, (parameters, normal(rng, 9, 4), rng.integers(0, 3, 9, np.int32))


@program
def convolution_gradients(rng):
    def net(kernels, x):
        layout = ("NHWC", "HWIO", "NHWC")
        x = lax.conv_general_dilated(x, kernels[0], (2, 1), "SAME", None, (1, 2), layout)
        x = lax.conv_general_dilated(jnp.tanh(x), kernels[1], (1, 1), "SAME", None, None, layout, 4)
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "SAME")
        x = lax.conv_transpose(x, kernels[2], (2, 2), "SAME")
        return jnp.square(jax.image.resize(x, (2, 5, 5, 2), "bilinear")).mean()

    kernels = [normal(rng, 3, 3, 2, 4), normal(rng, 2, 2, 1, 4), normal(rng, 3, 3, 4, 2)]
    return jax.value_and_grad(net, (0, 1)), (kernels, normal(rng, 2, 7, 6, 2))


@program
def batched_loops(rng):
    def collatz(n):
        def step(state):
            n, steps = state
            return lax.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), steps + 1

        return lax.while_loop(lambda state: state[0] > 1, step, (n, 0))[1]

    def f(n, x):
        chosen = lax.switch(n[0] % 3, [jnp.sin, jnp.cumsum, lambda x: x[::-1]], x)
        windows = jax.vmap(lambda i: lax.dynamic_slice(x, (i,), (3,)))(n)
        largest = lax.reduce(x, -9.0, lambda a, b: lax.cond(a > b, lambda: a, lambda: b), (0,))
        return jax.vmap(collatz)(n), chosen, windows, largest, lax.associative_scan(jnp.add, x)

    return f, (rng.integers(1, 30, 6, np.int32), normal(rng, 11))


@program
def indexing(rng):
    def f(x, i):
        return (
            x.at[i].add(1.5).at[:, 1].max(0.0),
            jnp.argsort(-x, axis=0),
            lax.top_k(x, 2),
            lax.approx_min_k(x, 2),
            jnp.searchsorted(jnp.sort(x[:, 0]), x[0]),
            jnp.unique(i, size=4, fill_value=-1),
            jax.ops.segment_sum(x, i, 7),
            jnp.median(x, axis=1),
            jnp.pad(x, 2, mode="reflect"),
            jnp.histogram(x, 5)[0],
            jax.vmap(lambda row, j: row.at[j].set(0)[j - 1])(x, i % 5),
        )

    return f, (normal(rng, 7, 5), rng.integers(0, 7, 7, np.int32))


@program
def sampling(rng):
    def f(key, logits):
        keys = jax.random.split(key, 4)
        return (
            jax.random.normal(keys[0], (5,)),
            jax.random.categorical(keys[1], logits, shape=(6,)),
            jax.random.permutation(keys[2], 9),
            jax.random.bernoulli(keys[3], 0.3, (7,)),
        )

    return f, (rng.integers(0, 2**32, 2, np.uint32), normal(rng, 5))


@program
def bit_generators(rng):
    def f(state):
        return [
            lax.rng_bit_generator(state, shape, dtype, algorithm)
            for algorithm in (lax.RandomAlgorithm.RNG_THREE_FRY, lax.RandomAlgorithm.RNG_DEFAULT)
            for shape, dtype in [((3, 5, 3), np.uint32), ((3, 2), np.uint8), ((3,), np.uint64)]
        ]

    return f, (np.array([rng.integers(2**63), 2**64 - 2], np.uint64),)


@program
def solvers(rng):
    def f(a, b):
        positive = a @ a.mT + jnp.eye(4, dtype=a.dtype)
        band = a[0, 0]
        return (
            jnp.linalg.solve(positive, b),
            jax.grad(lambda a: jnp.linalg.slogdet(a)[1].sum())(positive),
            jsp.linalg.cholesky(positive[0]),
            jnp.linalg.cholesky(-positive[1]),
            lax.linalg.triangular_solve(positive, b.mT, lower=True, transpose_a=True),
            jsp.linalg.lu(b[0]),
            lax.linalg.tridiagonal_solve(band.at[0].set(0), band + 4, band.at[3].set(0), b[0]),
        )

    return f, (normal(rng, 2, 4, 4), normal(rng, 2, 4, 3))


@program
def decompositions(rng):
    def f(a):
        values, vectors = jnp.linalg.eigh(a.mT @ a, UPLO="U", symmetrize_input=False)
        u, s, vt = jnp.linalg.svd(a[0].T)
        return (
            jnp.linalg.qr(a, mode="complete"),
            jnp.linalg.qr(a[0].T),
            (values, jnp.abs(vectors)),
            (s, u * s @ vt[:3], vt @ vt.T),
            jnp.linalg.svd(a, compute_uv=False),
            jnp.linalg.pinv(a[1]),
            jnp.linalg.eigvalsh(jnp.full((3, 3), jnp.nan, a.dtype) + a[0, :3]),
        )

    return f, (normal(rng, 2, 5, 3),)


@program
def double_precision(rng):
    def f(a, x):
        rosenbrock = lambda x: jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)  # noqa: E731
        newton = jnp.linalg.solve(jax.hessian(rosenbrock)(x), jax.grad(rosenbrock)(x))
        return newton, jnp.linalg.eigvalsh(a + a.T), jnp.linalg.lstsq(a[:, :3], x)[0]

    return f, (normal(rng, 5, 5, dtype=np.float64), normal(rng, 5, dtype=np.float64))


@program
def half_precision(rng):
    def f(x, w, y):
        hidden = jnp.dot(x, w, preferred_element_type=jnp.float32)
        formats = [(5, 10), (8, 7), (4, 3), (2, 0)]
        return (
            jax.nn.softmax(hidden).astype(jnp.bfloat16),
            jnp.tanh(y) * y.sum(),
            [lax.reduce_precision(x.astype(jnp.float32) ** 9, *bits) for bits in formats],
        )

    x, w = normal(rng, 3, 8, dtype=jnp.bfloat16), normal(rng, 8, 4, dtype=jnp.bfloat16)
    return f, (x, w, normal(rng, 6, dtype=np.float16))


@program
def special_functions(rng):
    def f(x):
        p = jax.nn.sigmoid(x)
        special = jsp.special
        return (
            special.erfinv(p) + special.erfc(x) + special.gammaln(p) + special.digamma(p + 1),
            jnp.arcsinh(x) + jnp.arccos(p) + jnp.cosh(x) + special.i1e(x) + special.ndtri(p),
            special.logsumexp(x),
            jnp.nextafter(x, p),
        )

    return f, (normal(rng, 12),)


@program
def each_float_operation(rng):
    """Quarters give the ties and the signs that tell similar operations apart."""
    names = """neg abs sign floor ceil round sqrt rsqrt cbrt is_finite exp expm1 log log1p sin cos
        tan tanh asin acos atan sinh cosh asinh acosh atanh erf erfc"""

    def f(x, y):
        return (
            [getattr(lax, name)(x) for name in names.split()],
            [g(x, y) for g in (lax.rem, lax.pow, lax.max, lax.min, lax.atan2)],
            [g(x, y) for g in (lax.eq, lax.ne, lax.lt, lax.le, lax.gt, lax.ge)],
            lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN),
        )

    x = np.arange(-12, 13, dtype=np.float32) / 4
    return f, (x, np.where(np.arange(len(x)) % 3, rng.permutation(x), x))


@program
def each_integer_operation(rng):
    def f(x, y):
        return (
            [g(x) for g in (lax.neg, lax.abs, lax.sign, lax.population_count, lax.clz)],
            [g(x, y) for g in (lax.div, lax.rem, lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor)],
            [g(x, y) for g in (lax.shift_left, lax.shift_right_logical)],
            lax.shift_right_arithmetic(x, y),
        )

    return f, (rng.integers(-99, 99, 40, np.int32), rng.integers(-5, 34, 40, np.int32))


def complex_normal(rng, *shape, dtype=np.complex64):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(dtype)


@program
def complex_functions(rng):
    names = "exp expm1 log log1p sqrt sin cos tan tanh sinh cosh sign square conj abs angle"

    def f(z, w):
        results = [getattr(jnp, name)(z) for name in names.split()]
        return *results, z * w, z / w, z**w, lax.rsqrt(z), lax.logistic(z), z == w, z.imag

    z = np.append(complex_normal(rng, 12, dtype="c16"), [-4, 3j, 1e-9 + 1e-9j, 30 - 2j])
    return f, (z, complex_normal(rng, 16, dtype="c16"))


@program
def complex_structure(rng):
    weights = complex_normal(rng, 5, 5)

    def f(z, x):
        last, steps = lax.scan(lambda h, row: (h @ weights / 4 + row, h.sum()), z[0], z)
        picked = z[jnp.argsort(x)[:2] % 3].at[0, 1].add(2j)
        branch = lax.cond(x[0] > 0, jnp.conj, jnp.negative, z)
        mixed = jnp.where(x > 0, z, x), jnp.pad(z.T, 1), jnp.convolve(z[0], z[1])
        return last, steps, picked, branch, *mixed, jnp.sort(z), jnp.cumprod(z, 1)

    return f, (complex_normal(rng, 3, 5), normal(rng, 5))


@program
def fourier_transforms(rng):
    def f(z, x):
        half = jnp.fft.rfft2(x)
        slope = jax.grad(lambda x: jnp.abs(jnp.fft.rfft(x, 7)).sum())(x)
        return jnp.fft.fft(z), jnp.fft.ifftn(z[:, :40]), half, jnp.fft.irfft2(half), slope

    return f, (complex_normal(rng, 3, 71), normal(rng, 2, 6, 10))


@program
def upper_products(rng):
    def f(*xs):
        return [lax.mulhi(x, x[::-1]) for x in xs]

    numbers = rng.integers(-(2**63), 2**63, 8)
    return f, tuple(numbers.astype(dtype) for dtype in ("i1", "u4", "i4", "i8", "u8"))
