"""Runs random stacks of real-sized layers in tinyrt and in ONNX Runtime.

Single small ops never reach the CPU backend's chains, grids and views. These do.
Usage: random_layers.py TINYRT [ROUNDS [FIRST]]
"""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

pick, choice = random.randint, random.choice


class Net:
    def __init__(self, seed, shape):
        self.rng = np.random.default_rng(seed)
        self.input = self.rng.standard_normal(shape, np.float32)
        self.nodes, self.tensors = [], []

    def constant(self, value):
        self.tensors.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.tensors)}"))
        return self.tensors[-1].name

    def weights(self, *shape, terms=1):
        return self.constant(self.rng.standard_normal(shape, np.float32) / np.float32(terms**0.5))

    def op(self, kind, *inputs, **attributes):
        self.nodes.append(helper.make_node(kind, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def activation(self, x):
        kind = choice(["Identity", "Relu", "Relu", "HardSwish", "Gelu", "Swish", "Tanh"])
        return self.op("Mul", x, self.op("Sigmoid", x)) if kind == "Swish" else self.op(kind, x)

    def conv(self, x, inputs, outputs, size=1, stride=1, group=1, dilation=1):
        terms = inputs // group * size * size
        w = self.weights(outputs, inputs // group, size, size, terms=terms)
        bias = [self.weights(outputs)] * pick(0, 1)
        window = {"strides": [stride] * 2, "dilations": [dilation] * 2}
        return self.op("Conv", x, w, *bias, group=group, pads=[size // 2 * dilation] * 4, **window)

    def dense(self, x, inputs, outputs):
        y = self.op("MatMul", x, self.weights(inputs, outputs, terms=inputs))
        return self.op("Add", y, self.weights(outputs)) if pick(0, 3) else y

    def model(self, outputs):
        inputs = [helper.make_tensor_value_info("x", 1, self.input.shape)]
        outputs = [helper.make_tensor_value_info(name, 1, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", inputs, outputs, self.tensors)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])


def image_block(net, x, c):
    """Returns the result and its channels."""
    kind, stride, out = pick(0, 7), choice([1, 1, 2]), choice([c, pick(1, 40), 8 * pick(1, 20)])
    if kind <= 2:
        wide = choice([c, c * pick(2, 6), pick(1, 200)])
        y = x if wide == c else net.activation(net.conv(x, c, wide))
        y = net.conv(y, wide, wide, choice([3, 3, 5, 7]), stride, wide, choice([1, 1, 1, 2]))
        y = net.activation(y)
        if kind == 0:
            gate = net.conv(net.conv(net.op("GlobalAveragePool", y), wide, 8), 8, wide)
            y = net.op("Mul", y, net.op("HardSigmoid", gate))
        y = net.conv(y, wide, out)
    elif kind == 3:
        group, width = choice([2, 3, 8, 32]), choice([2, 3, 4, 8, 16])
        y = net.activation(net.conv(x, c, group * width))
        y = net.conv(y, group * width, group * width, 3, stride, group)
        y = net.conv(net.activation(y), group * width, out)
    elif kind == 4:
        y = net.conv(x, c, out, choice([1, 3, 3, 5]), stride, 1, choice([1, 1, 2, 6, 12, 36]))
    elif kind == 5:
        y = net.conv(net.activation(net.op("Mul", x, net.weights(c, 1, 1))), c, out, 3)
        return net.op("Concat", x, y, axis=1), c + out
    elif kind == 6:
        window = {"kernel_shape": [3, 3], "strides": [stride] * 2, "pads": [1] * 4}
        return net.op(choice(["MaxPool", "AveragePool"]), x, **window), c
    else:
        y, stride = token_block(net, net.op("Transpose", x, perm=[0, 2, 3, 1]), c, False), 1
        y, out = net.op("Transpose", y, perm=[0, 3, 1, 2]), c
    return net.activation(net.op("Add", y, x) if (out, stride) == (c, 1) else y), out


def token_block(net, x, c, attends):
    y = net.op("LayerNormalization", x, net.weights(c), net.weights(c))
    if attends:
        heads, size = pick(1, 6), choice([8, 20, 32, 64])

        def split(order):
            part = net.dense(y, c, heads * size)
            part = net.op("Reshape", part, net.constant([0, 0, heads, size]))
            return net.op("Transpose", part, perm=order)

        scores = net.op("MatMul", split([0, 2, 1, 3]), split([0, 2, 3, 1]))
        scores = net.op(choice(["Mul", "Div"]), scores, net.constant(np.float32(1.5)))
        mixed = net.op("MatMul", net.op("Softmax", scores), split([0, 2, 1, 3]))
        mixed = net.op("Transpose", mixed, perm=[0, 2, 1, 3])
        y = net.dense(net.op("Reshape", mixed, net.constant([0, 0, -1])), heads * size, c)
    else:
        wide = pick(1, 4) * c
        y = net.dense(net.activation(net.dense(y, c, wide)), wide, c)
    return net.op("Add", x, net.op("Mul", y, net.weights(c)) if pick(0, 1) else y)


def recurrent_block(net, x, c):
    kind, gates = choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    ways, size = pick(1, 2), pick(1, 130)
    given = {"linear_before_reset": pick(0, 1)} if kind == "GRU" else {}
    given["direction"] = "bidirectional" if ways == 2 else choice(["forward", "reverse"])
    tables = [net.weights(ways, gates * size, n, terms=4 * n) for n in (c, size)]
    y = net.op(kind, x, *tables, net.weights(ways, 2 * gates * size), hidden_size=size, **given)
    y = net.op("Reshape", net.op("Transpose", y, perm=[0, 2, 1, 3]), net.constant([0, 0, -1]))
    return net.dense(y, ways * size, c)


def make(seed):
    random.seed(seed)
    images = pick(0, 3) > 0
    c = choice([3, 16, pick(2, 50)]) if images else choice([pick(8, 100), 384])
    sides = [c, *(pick(1, choice([20, 130])) for _ in "yx")] if images else [pick(1, 150), c]
    net = Net(seed, [choice([1, 1, 1, 2, 5]), *sides])
    values = ["x"]
    for _ in range(pick(1, 4)):
        if images:
            y, c = image_block(net, values[-1], c)
        elif pick(0, 3) == 0:
            y = recurrent_block(net, values[-1], c)
        else:
            y = token_block(net, values[-1], c, pick(0, 1))
        values.append(y)
    # An output from the middle must survive the fusions around it.
    middle = [choice(net.nodes).output[0]] * pick(0, 1)
    return net.model(dict.fromkeys([values[-1], *middle])), net.input


def check(tinyrt, seed, folder):
    model, x = make(seed)
    onnx.save(model, folder / "m.onnx")
    np.save(folder / "x.npy", x)
    flags = ["--device", "cpu", "--threads", str(choice([1, 2, 2, 3, 8])), "--output-dir", folder]
    command = [tinyrt, "run", folder / "m.onnx", "--input", folder / "x.npy", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return f"exit code {done.returncode}: {done.stderr[-300:]}"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    for i, wanted in enumerate(
        onnxruntime.InferenceSession(folder / "m.onnx", options).run(None, {"x": x})
    ):
        ours = np.load(folder / f"output_{i}.npy")
        if ours.shape != wanted.shape:
            return f"output {i} has the shape {ours.shape}, not {wanted.shape}"
        if not np.abs(ours - wanted).max() <= 1e-3 * np.abs(wanted).max():
            return f"output {i} is off by {np.abs(ours - wanted).max()}"
    return None


def main(tinyrt, rounds=300, first=0):
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(int(first), int(first) + int(rounds))
        faults = [(seed, fault) for seed in seeds if (fault := check(tinyrt, seed, Path(folder)))]
    for seed, fault in faults:
        print(f"seed {seed}: {fault}")
    print(f"{len(faults)} of {rounds} stacks differ")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
