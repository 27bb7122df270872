"""Loading and running models."""

import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinyrt


def field(number, value):
    """One field of a protocol buffer. Numbers and lengths here are under 128."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    value = value.encode() if isinstance(value, str) else value
    return bytes([number << 3 | 2, len(value)]) + value


def subtraction(element_type=1):
    """An ONNX file of difference = a - b, each of the shape [rows, 3]."""
    shape = field(1, field(2, "n")) + field(1, field(1, 3))
    kind = field(2, field(1, field(1, element_type) + field(2, shape)))
    node = field(1, "a") + field(1, "b") + field(2, "difference") + field(4, "Sub")
    graph = field(1, node) + b"".join(
        field(number, field(1, name) + kind)
        for number, name in ((11, "a"), (11, "b"), (12, "difference"))
    )
    return field(1, 8) + field(7, graph) + field(8, field(2, 17))


@pytest.fixture
def subtract():
    return tinyrt.load(subtraction(), device="cpu")


A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.ones((2, 3), np.float32)


def test_describes_itself(subtract):
    assert subtract.device == "/device:CPU:0"
    assert subtract.inputs == (("a", np.float32, (None, 3)), ("b", np.float32, (None, 3)))
    assert subtract.outputs[0].name == "difference"
    assert "a: float32 (None, 3)" in repr(subtract)


def test_takes_arrays_in_order_or_by_name(subtract):
    for outputs in (
        subtract.run(A, B),
        subtract.run([A, B]),
        subtract.run({"b": B, "a": A}),
        subtract.run(A.tolist(), B),
    ):
        assert isinstance(outputs, list)
        np.testing.assert_array_equal(outputs[0], A - B, strict=True)


def test_reads_any_layout_and_size(subtract):
    big = np.arange(600, dtype=np.float32).reshape(100, 6)
    unaligned = np.frombuffer(b"\0" + A.tobytes(), np.float32, offset=1).reshape(2, 3)
    for a in (
        big[::-1, ::2],
        np.asfortranarray(A),
        np.broadcast_to(A[0], (5, 3)),
        unaligned,
        A[:0],
    ):
        np.testing.assert_array_equal(subtract.run(a, np.ones_like(a))[0], a - 1, strict=True)


def test_integers_stay_exact():
    a = np.array([[2**62 + 1, 2, 3]])
    (difference,) = tinyrt.load(subtraction(element_type=7)).run(a, [[1, 1, 1]])
    np.testing.assert_array_equal(difference, a - 1, strict=True)


def test_outputs_outlive_later_runs_and_the_model():
    model = tinyrt.load(subtraction())
    kept = [model.run(A * step, B)[0] for step in range(5)]
    del model
    gc.collect()
    for step, output in enumerate(kept):
        output += 1
        np.testing.assert_array_equal(output, A * step)


def test_threads_share_a_model(subtract):
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda step: subtract.run(A * step, B)[0], range(400)))
    for step, output in enumerate(outputs):
        np.testing.assert_array_equal(output, A * step - 1)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ((A, B.astype(np.float64)), '"b" takes float32, but got float64'),
        ((A, B.astype(">f4")), '"b" takes float32, but got >f4'),
        ((A, "text"), '"b" takes float32: '),
        ((A, [[1], [2, 3]]), '"b" takes float32: '),
        ((A, np.ones((2, 4), np.float32)), r'"b".*\[2, 4\]'),
        ((A,), r"inputs are \['a', 'b'\], but got 1"),
        (({"a": A, "c": B},), r"inputs are \['a', 'b'\], but got \['a', 'c'\]"),
    ],
)
def test_a_wrong_input_is_named(subtract, inputs, message):
    with pytest.raises(tinyrt.Error, match=message) as caught:
        subtract.run(*inputs)
    assert caught.value.code == tinyrt.ErrorCode.INVALID_ARGUMENT
    np.testing.assert_array_equal(subtract.run(A, B)[0], A - B)


def test_errors_have_the_code_and_the_message(tmp_path):
    with pytest.raises(tinyrt.Error, match="none.onnx: no such file") as caught:
        tinyrt.load(tmp_path / "none.onnx")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.code, str(copy)) == (tinyrt.ErrorCode.NOT_FOUND, caught.value.message)
    with pytest.raises(tinyrt.Error, match="null character"):
        tinyrt.load("a\0b.onnx")
    with pytest.raises(tinyrt.Error, match="one of fp32, tf32"):
        tinyrt.load(subtraction(), precision="fp8")


def test_placement_is_logged(caplog):
    tinyrt.load(subtraction(), "cpu", log_device_placement=True).run(A, B)
    assert any(r.name == "tinyrt" and "(Sub): /device:CPU:0" in r.message for r in caplog.records)
