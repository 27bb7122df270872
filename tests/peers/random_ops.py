"""Runs single ops with random shapes and attributes in tinyrt and in ONNX Runtime.

Where they differ, ONNX's own evaluator settles it. Usage: random_ops.py TINYRT [ROUNDS]
"""

import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

pick, choice = random.randint, random.choice


def numbers(count, least, most):
    return [pick(least, most) for _ in range(count)]


def noise(*shape):
    return np.random.default_rng(pick(0, 1 << 30)).standard_normal(shape, np.float32)


def window(rank, kernel):
    attributes = {"kernel_shape": kernel, "strides": numbers(rank, 1, 3)}
    if pick(0, 2):
        attributes |= {"pads": [pick(0, k - 1) for k in 2 * kernel]}
        return attributes | {"dilations": numbers(rank, 1, 2)}
    # With a stride beyond the window, SAME asks for negative padding, which has no agreed meaning.
    attributes["strides"] = [pick(1, size) for size in kernel]
    return attributes | {"auto_pad": choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}


def convolution(op):
    rank, groups = pick(1, 2), choice([1, 1, 2, 9])
    inputs, outputs = (choice([1, 1, 3, 20]) for _ in range(2))
    kernel = numbers(rank, 1, 4)
    attributes = window(rank, kernel) | {"group": groups}
    weights = noise(groups * outputs, inputs, *kernel)
    if op == "ConvTranspose":
        weights = noise(groups * inputs, outputs, *kernel)
        attributes["output_padding"] = [pick(0, stride - 1) for stride in attributes["strides"]]
    x = noise(pick(1, 3), groups * inputs, *numbers(rank, 7, 14))
    return x, [weights, noise(groups * outputs)], attributes


def pool(op):
    rank = pick(1, 2)
    attributes = window(rank, numbers(rank, 1, 4))
    if "pads" in attributes:
        attributes["ceil_mode"] = pick(0, 1)
    if op == "AveragePool":
        attributes["count_include_pad"] = pick(0, 1)
    return noise(pick(1, 3), pick(1, 19), *numbers(rank, 7, 14)), [], attributes


def resize(_op):
    modes = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    attributes = {
        "mode": choice(["nearest", "linear", "cubic"]),
        "coordinate_transformation_mode": choice([*modes, "half_pixel_symmetric"]),
        "nearest_mode": choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
    }
    if attributes["mode"] != "nearest":
        attributes["antialias"] = pick(0, 1)
    x = noise(2, 3, *numbers(2, 4, 13))
    if pick(0, 1):
        return x, [None, None, np.array([2, 3, *numbers(2, 1, 27)])], attributes
    scales = [choice([1 / 3, 0.5, 0.7, 1, 1.5, 2, 3]) for _ in range(2)]
    return x, [None, np.array([1, 1, *scales], np.float32)], attributes


def pad(_op):
    mode = choice(["constant", "reflect", "edge", "wrap"])
    pads = numbers(8, -1 if mode == "constant" else 0, 3)
    return noise(*numbers(4, 4, 6)), [np.array(pads), noise()], {"mode": mode}


def slicing(_op):
    axes = random.sample(range(-3, 0), pick(1, 3))
    edges = [[choice([*range(-8, 8), 2**62, -(2**62)]) for _ in axes] for _ in range(2)]
    steps = [choice([-3, -1, 1, 1, 2]) for _ in axes]
    return noise(*numbers(3, 1, 7)), [np.array(each) for each in [*edges, axes, steps]], {}


def reduction(_op):
    axes = np.array(random.sample(range(4), pick(1, 4)))
    return noise(*numbers(4, 1, 5)), [axes], {"keepdims": pick(0, 1)}


def binary(_op):
    shape = numbers(pick(1, 5), 2, 5)
    part = [choice([1, size]) for size in shape]
    return noise(*[choice([1, size, size]) for size in shape]), [noise(*part[pick(0, 2) :])], {}


def transpose(_op):
    rank = pick(2, 5)
    return noise(*numbers(rank, 1, 4)), [], {"perm": random.sample(range(rank), rank)}


MAKERS = {
    **dict.fromkeys(["Conv", "ConvTranspose"], convolution),
    **dict.fromkeys(["MaxPool", "AveragePool"], pool),
    **dict.fromkeys(["ReduceMean", "ReduceSum", "ReduceMax"], reduction),
    **dict.fromkeys(["Sub", "Max"], binary),
    **{"Resize": resize, "Pad": pad, "Slice": slicing, "Transpose": transpose},
}


def make_model(op, x, constants, attributes):
    """Half of the time a pool of one pixel comes first, which leaves the images channels-last."""
    given = {f"c{i}": value for i, value in enumerate(constants) if value is not None}
    names = [f"c{i}" if value is not None else "" for i, value in enumerate(constants)]
    first = helper.make_node("Identity", ["x"], ["x2"])
    if x.ndim in (3, 4) and pick(0, 1):
        first = helper.make_node("MaxPool", ["x"], ["x2"], kernel_shape=[1] * (x.ndim - 2))
    graph = helper.make_graph(
        [first, helper.make_node(op, ["x2", *names], ["y"], **attributes)],
        op,
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in given.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)


def agrees(ours, run, x):
    try:
        theirs = run().run(None, {"x": x})[0]
    except Exception:
        return False
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-4, 1e-4)


def check(op, work):
    x, constants, attributes = MAKERS[op](op)
    model = make_model(op, x, constants, attributes)
    onnx.save(model, work / "m.onnx")
    np.save(work / "x.npy", x)
    command = [sys.argv[1], "run", work / "m.onnx", "--input", work / "x.npy", "--output-dir", work]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        ours = np.load(work / "output_0.npy")
        if agrees(ours, lambda: onnxruntime.InferenceSession(work / "m.onnx"), x):
            return "as ONNX Runtime"
        if agrees(ours, lambda: ReferenceEvaluator(model), x):
            return "as ONNX's evaluator"
    small = [value for value in constants if value is not None and value.size <= 8]
    print("WRONG", op, x.shape, small, attributes, done.stderr.partition("error")[2])
    return "WRONG"


def main():
    random.seed(0)
    onnxruntime.set_default_logger_severity(4)
    verdicts = Counter()
    with tempfile.TemporaryDirectory() as work:
        for op in MAKERS:
            counts = Counter(check(op, Path(work)) for _ in range(int([*sys.argv, 150][2])))
            print(op, dict(counts))
            verdicts += counts
    sys.exit(verdicts["WRONG"] > 0)


if __name__ == "__main__":
    main()
