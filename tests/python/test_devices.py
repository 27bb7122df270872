"""Devices, the doctor and the command, each in a fresh process."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tinyrt

SIMULATOR = Path(os.environ.get("TINYRT_TEST_SIMULATOR", "none"))
with_simulator = pytest.mark.skipif(not SIMULATOR.exists(), reason="there is no CUDA simulator")


def python(*words, **variables):
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, env=environment)


def on_simulator(tmp_path, script, **variables):
    (tmp_path / "script.py").write_text("import tinyrt\nprint('started')\n" + script)
    return python(
        tmp_path / "script.py",
        LD_LIBRARY_PATH=SIMULATOR,
        TINYRT_CUDA_PATH=SIMULATOR,
        XDG_CACHE_HOME=tmp_path,
        **variables,
    )


def test_the_cpu_is_the_first_device():
    cpu = tinyrt.devices()[0]
    assert (cpu.name, cpu.type) == ("/device:CPU:0", "CPU")


def test_the_doctor_agrees_with_the_command():
    report = tinyrt.doctor()
    command = python("-m", "tinyrt", "doctor", "--json")
    assert command.returncode == (0 if report.gpu_usable else 3)
    assert report.keys() == json.loads(command.stdout).keys()
    assert f"{report.checks[0].link} " in str(report)
    assert "gpu_usable" in dir(report)
    with pytest.raises(AttributeError, match="only build, cpu"):
        _ = report.gpu


@with_simulator
def test_trains_on_the_gpu(tmp_path):
    result = on_simulator(
        tmp_path,
        "print(tinyrt.doctor().gpu_usable, tinyrt.devices()[1].name)\n"
        "print(tinyrt.train('mnist', max_steps=1, batch_size=2).device)",
    )
    assert result.stdout == "started\nTrue /device:GPU:0\n/device:GPU:0\n", result.stderr


@with_simulator
def test_a_driver_that_crashes_neither_ends_nor_restarts_the_script(tmp_path):
    script = "print(tinyrt.train('mnist', max_steps=1).device)"
    result = on_simulator(tmp_path, script, CUDASIM_FAIL="cuInit:-1")
    assert result.stdout == "started\n/device:CPU:0\n"
    assert "not using the GPU" in result.stderr
    assert "crashed with signal 11" in result.stderr
