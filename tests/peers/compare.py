"""Runs each model of some folders in tinyrt and in ONNX Runtime, and again after `tinyrt export`.

Usage: compare.py TINYRT FOLDER...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

TOLERANCE = 1e-4


def open_session(path):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options)


def worst_error(ours, theirs):
    assert [(a.shape, a.dtype) for a in ours] == [(b.shape, b.dtype) for b in theirs]
    pairs = zip(ours, theirs, strict=True)
    # Python's own max() would pass over a NaN.
    return np.max(
        [np.linalg.norm(a - b.astype(float)) / np.linalg.norm(b.astype(float)) for a, b in pairs]
    )


def check(tinyrt, model, scratch):
    """Returns tinyrt's error, the exported model's, and the ops on reference kernels."""
    session = open_session(model)
    random = np.random.default_rng(0)
    errors = []
    for batch in [1, 3]:
        feeds = {}
        for entry in session.get_inputs():
            free = [batch, 0, 72, 104]
            shape = [n if isinstance(n, int) else free[i] for i, n in enumerate(entry.shape)]
            dtype = np.float16 if "float16" in entry.type else np.float32
            feeds[entry.name] = random.standard_normal(shape).astype(dtype)
        command = [tinyrt, "run", model, "--output-dir", scratch, "--log-device-placement"]
        for i, (name, value) in enumerate(feeds.items()):
            np.save(scratch / f"input_{i}.npy", value)
            command += ["--input", f"{name}={scratch}/input_{i}.npy"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[-500:]
        theirs = session.run(None, feeds)
        ours = [np.load(scratch / f"output_{i}.npy") for i in range(len(theirs))]
        error = worst_error(ours, theirs)
        if error > TOLERANCE:
            # The specification settles it. ONNX Runtime's Sigmoid is off by 1e-7, however small.
            print(f"{model.stem}: {error:.1e} from ONNX Runtime, so asking ONNX's own evaluator")
            error = worst_error(ours, ReferenceEvaluator(str(model)).run(None, feeds))
        errors.append(error)
    slow = {line.split(": ")[-2] for line in done.stderr.splitlines() if "reference kernel" in line}

    exported = scratch / "exported.onnx"
    subprocess.run([tinyrt, "export", model, "--out", exported], capture_output=True, check=True)
    onnx.checker.check_model(exported, full_check=True)
    return np.max(errors), worst_error(open_session(exported).run(None, feeds), theirs), slow


def main():
    failed = False
    folders = [sorted(Path(folder).glob("*.onnx")) for folder in sys.argv[2:]]
    assert folders and all(folders), "a folder has no model"
    for model in (path for folder in folders for path in folder):
        with tempfile.TemporaryDirectory() as scratch:
            ours, exported, slow = check(sys.argv[1], model, Path(scratch))
        passed = ours <= TOLERANCE and exported <= TOLERANCE
        failed = failed or not passed
        verdict = "ok" if passed else "WRONG"
        print(f"{model.stem:34} {ours:.1e}  exported {exported:.1e}  {verdict}", *sorted(slow))
    sys.exit(failed)


if __name__ == "__main__":
    main()
