"""Imports and uses the modules that are named, in that order, and then uses each once more."""

import importlib
import sys

import numpy as np

ONES = np.ones((300, 300), np.float32)


def use_tinyrt(tinyrt):
    model = tinyrt.train("mnist", epochs=1)
    model.save("digits.onnx")
    return model.training.epochs[0].test_accuracy > 0.85


def use_onnxruntime(onnxruntime):
    session = onnxruntime.InferenceSession("digits.onnx")
    feed = {session.get_inputs()[0].name: np.ones((1, 1, 28, 28), np.float32)}
    return session.run(None, feed)[0].shape == (1, 10)


def use_torch(torch):
    image = torch.tensor(ONES)[None, None].repeat(8, 16, 1, 1)
    return torch.conv2d(image, torch.ones(16, 16, 3, 3)).max() == 144


USES = {
    "tinyrt": use_tinyrt,
    "torch": use_torch,
    "onnxruntime": use_onnxruntime,
    "tensorflow": lambda tf: tf.matmul(ONES, ONES)[0, 0] == 300,
    "cv2": lambda cv2: cv2.imdecode(cv2.imencode(".png", ONES.astype("u1"))[1], 0).sum() == 90000,
}

for name in sys.argv[1:] * 2:
    assert USES[name](importlib.import_module(name)), name
print("right")
