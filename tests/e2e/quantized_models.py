"""Random ONNX products of bytes, with their exact answers from NumPy."""

import numpy as np
from onnx import helper, numpy_helper

BYTES = [np.uint8, np.int8]


class Network:
    """Collects independent nodes, their inputs, and the answers that they must give."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.weights, self.inputs, self.answers = [], [], {}, {}

    def constant(self, array):
        self.weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def input(self, array):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = np.asarray(array)
        return name

    def either(self, array, share_of_constants):
        if array is None:
            return ""
        return (self.constant if self.random.random() < share_of_constants else self.input)(array)

    def node(self, op, *inputs, answer=None, **attributes):
        name = f"y{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        if answer is not None:
            self.answers[name] = np.asarray(answer)
        return name

    def save(self, path):
        def described(arrays):
            return [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
                )
                for name, x in arrays.items()
            ]

        ends = described(self.inputs), described(self.answers)
        graph = helper.make_graph(self.nodes, "g", *ends, self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
        path.write_bytes(model.SerializeToString())
        return path

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def bytes(self, shape, dtype=None):
        """A third of them are the least or the greatest of their type."""
        limits = np.iinfo(dtype or self.pick(*BYTES))
        numbers = self.random.integers(limits.min - 64, limits.max + 64, shape)
        return np.asarray(np.clip(numbers, limits.min, limits.max), limits.dtype)

    def byte_weights(self, shape):
        """Pairs of them are just within, or just past, what 16-bit sums allow on x86 and on Arm."""
        bound = self.pick(None, None, 64, 65, 127)
        return (
            self.bytes(shape) if bound is None else self.bytes(shape, np.int8).clip(-bound, bound)
        )

    def zero_point(self, x, *shapes):
        shape = self.pick(None, (), *shapes)
        return None if shape is None else self.bytes(shape, x.dtype.type)


def centred(x, zero):
    return x.astype(np.int64) - (0 if zero is None else zero.astype(np.int64))


def convolved(x, kernel, groups=1, stride=1, dilation=1, pads=(0, 0, 0, 0)):
    x = np.pad(x, [(0, 0), (0, 0), pads[::2], pads[1::2]])
    spans = [(size - 1) * dilation + 1 for size in kernel.shape[2:]]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, (2, 3))
    windows = windows[:, :, ::stride, ::stride, ::dilation, ::dilation]
    pairs = zip(np.split(windows, groups, 1), np.split(kernel, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", *pair) for pair in pairs], 1)


def add_product(net):
    rows, terms, columns = (net.pick(1, 2, *net.random.integers(3, n, 4)) for n in (20, 90, 80))
    batch = net.pick((), (), (3,))
    x = net.bytes((*batch, rows, terms))
    w = net.byte_weights((*net.pick((), batch), terms, columns))
    x_zero, w_zero = net.zero_point(x, (rows,)), net.zero_point(w, (columns,))
    by_row = x_zero if x_zero is None or x_zero.ndim == 0 else x_zero[:, None]
    answer = centred(x, by_row) @ centred(w, w_zero)
    names = [net.either(*pair) for pair in [(x, 0.2), (w, 0.7), (x_zero, 0.5), (w_zero, 0.8)]]
    net.node("MatMulInteger", *names, answer=answer.astype(np.int32))


def add_convolution(net):
    groups, each, outputs = net.pick(1, 1, 3, 8), net.pick(1, 1, 3, 4, 6, 8), net.pick(1, 2, 5, 19)
    stride, dilation, pads = (
        net.pick(1, 2),
        net.pick(1, 1, 2),
        net.random.integers(0, 3, 4).tolist(),
    )
    x = net.bytes((net.pick(1, 2), groups * each, 7, 9))
    w = net.byte_weights((groups * outputs, each, net.pick(1, 3), net.pick(1, 2, 3)))
    x_zero, w_zero = net.zero_point(x), net.zero_point(w, (len(w),))
    kernel = centred(w.T, w_zero).T
    answer = convolved(centred(x, x_zero), kernel, groups, stride, dilation, pads)
    names = [net.either(*pair) for pair in [(x, 0), (w, 0.8), (x_zero, 0.7), (w_zero, 0.8)]]
    window = {"group": groups, "strides": [stride] * 2, "dilations": [dilation] * 2, "pads": pads}
    net.node("ConvInteger", *names, answer=answer.astype(np.int32), **window)


def random_products(seed, count):
    net = Network(seed)
    for _ in range(count):
        add_product(net)
        add_convolution(net)
    return net


def narrow_weights(seed, widened=False):
    """Uses of int8 and float16 weights; or the same, with those weights stored as float32."""
    net = Network(seed)

    def floats(*shape):
        return net.random.normal(size=shape).astype(np.float32)

    def halves(*shape):
        stored = floats(*shape).astype(np.float16)
        if widened:
            return net.constant(stored.astype(np.float32))
        return net.node("Cast", net.constant(stored), to=1)

    def scaled(*shape, axis):
        stored = net.bytes(shape)
        scale, zero = floats(shape[axis]), net.bytes(shape[axis], stored.dtype.type)
        if widened:
            moved = centred(np.moveaxis(stored, axis, -1), zero).astype(np.float32) * scale
            return net.constant(np.moveaxis(moved, -1, axis))
        return net.node("DequantizeLinear", *map(net.constant, (stored, scale, zero)), axis=axis)

    def output(shape, *node, **attributes):
        net.node(*node, answer=np.zeros(shape, np.float32), **attributes)

    rows, picks = net.input(floats(9, 150)), net.input(np.int64([0, 99, 37, -1]))
    output((9, 53), "MatMul", rows, halves(150, 53))
    output((9, 70), "MatMul", rows, scaled(150, 70, axis=1))
    output((9, 33), "Gemm", rows, scaled(33, 150, axis=1), transB=1)
    output((40, 9), "Gemm", halves(40, 150), rows, transB=1)
    output((1, 30, 4, 5), "Conv", net.input(floats(1, 16, 6, 7)), scaled(30, 16, 3, 3, axis=0))
    output((4, 50), "Gather", scaled(100, 50, axis=0), picks)
    tied = halves(120, 150)
    output((4, 150), "Gather", tied, picks)
    output((9, 120), "Gemm", rows, tied, transB=1)
    return net
