"""Healthy installs raise no alarm, broken ones get their cause, and the fixes work."""

import contextlib
import re
import subprocess
from pathlib import Path

import pytest
from installs import WORK, commands_of, environment, laid_out, pip

CUDNN = "cudnn cudnn_graph cudnn_ops cudnn_cnn cudnn_heuristic cudnn_engines_precompiled"
# Each one's wheels, and the libraries that it cannot use a GPU without.
HEALTHY = {
    "tensorflow": (
        ["tensorflow[and-cuda]==2.22.1"],
        f"cudart cublas cublasLt cufft cusolver cusparse nvJitLink {CUDNN}",
    ),
    "torch": (
        ["torch==2.16.0", "torchvision"],
        f"cudart cublas cublasLt cufft cufile cupti cusparse cusparseLt nccl nvrtc {CUDNN}",
    ),
    "jax": (
        ["jax[cuda12]==0.10.2"],
        f"cudart cublas cublasLt cufft cupti cusparse nvJitLink {CUDNN}",
    ),
}


def healthy(name):
    return environment(WORK / f"env-{name}", *HEALTHY[name][0])


def library_in(folder, name):
    (file,) = (
        f
        for f in folder.glob("lib/*/site-packages/nvidia/*/lib/*")
        if re.fullmatch(rf"lib{name}\.so\.\d+", f.name)
    )
    return file


@contextlib.contextmanager
def without(file):
    hidden = file.rename(WORK / "hidden")
    try:
        yield
    finally:
        hidden.replace(file)


def cure(machine, target, code, said):
    report = machine.doctor(target)
    assert report["findings"][0]["code"] == code
    assert said in report["findings"][0]["message"]
    # A GPU build in place of a CPU one may then want its libraries, which takes a second fix.
    commands = commands_of(report)
    after = machine.doctor(target, first=commands)
    if code in ("cpu_build", "package_overwritten"):
        after = machine.doctor(target, first=commands_of(after))
    assert after["findings"] == []
    assert after["gpu_usable"]


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_and_with_each_library_removed(machine, name):
    folder = healthy(name)
    report = machine.doctor(folder)
    assert (report["findings"], report["gpu_usable"]) == ([], True)
    for library in HEALTHY[name][1].split():
        file = library_in(folder, library)
        with without(file):
            report = machine.doctor(folder)
        assert not report["gpu_usable"], library
        assert file.name in report["findings"][0]["message"]


@pytest.mark.parametrize("name", HEALTHY)
def test_a_deleted_file_is_restored(machine, name):
    with without(library_in(healthy(name), "cudart")):
        cure(machine, healthy(name), "library_missing", "libcudart")


@pytest.mark.parametrize(
    ("name", "wheel"),
    [
        ("tensorflow", "nvidia-cuda-runtime-cu12"),
        ("torch", "nvidia-cuda-cupti"),
        ("jax", "nvidia-cuda-cupti-cu12"),
    ],
)
def test_a_missing_wheel_is_installed(machine, name, wheel):
    pip("uninstall", "--yes", wheel, python=healthy(name) / "bin/python")
    cure(machine, healthy(name), "library_missing", "needs")


def test_an_older_nvjitlink_on_the_path(machine):
    old = laid_out("linux", "3.11", "nvidia-nvjitlink-cu12==12.1.105") / "nvidia/nvjitlink/lib"
    machine.variables["LD_LIBRARY_PATH"] += f":{old}"
    cure(machine, healthy("jax"), "library_version", "undefined symbol: __nvJitLink")
    # The loader itself agrees.
    load = [healthy("jax") / "bin/python", "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])"]
    loader = subprocess.run(
        [*load, library_in(healthy("jax"), "cusparse")], env=machine.variables, capture_output=True
    )
    assert b"undefined symbol: __nvJitLink" in loader.stderr


def test_jax_without_its_plugin(machine):
    machine.variables["CUDASIM_DRIVER"] = "12080"
    pip(
        "uninstall",
        "--yes",
        "jax-cuda12-plugin",
        "jax-cuda12-pjrt",
        python=healthy("jax") / "bin/python",
    )
    cure(machine, healthy("jax"), "cpu_build", "without its CUDA plugin")


def test_tensorflow_cpu_over_tensorflow(machine):
    pip(
        "install",
        "--no-deps",
        "--no-compile",
        "tensorflow-cpu==2.22.1",
        python=healthy("tensorflow") / "bin/python",
    )
    cure(machine, healthy("tensorflow"), "package_overwritten", "tensorflow-cpu has overwritten")


def test_onnxruntime_over_onnxruntime_gpu(machine, tmp_path):
    folder = environment(tmp_path / "a user's env", "onnxruntime-gpu==1.32.0")
    pip("install", "onnxruntime==1.32.0", python=folder / "bin/python")
    assert "it sees no GPU" in str(machine.doctor(folder, "--ask")["checks"])
    cure(machine, folder, "package_overwritten", "onnxruntime has overwritten onnxruntime-gpu")


@pytest.mark.parametrize(
    ("wheel", "said"),
    [("ctranslate2==4.4.0", "libcublas.so.12"), ("cupy-cuda11x==13.6.0", "libnvrtc.so.11.2")],
)
def test_libraries_go_into_a_folder_of_their_own(machine, tmp_path, wheel, said):
    folder = environment(tmp_path / "env", wheel)
    before = sorted(Path(folder).glob("lib/*/site-packages/*"))
    cure(machine, folder, "library_missing", said)
    assert sorted(Path(folder).glob("lib/*/site-packages/*")) == before


@pytest.mark.parametrize("shell", ["dash", "bash", "fish", "tcsh"])
def test_each_shell_gets_the_path_that_was_meant(machine, tmp_path, shell):
    odd = tmp_path / 'it\'s $a ("folder")! \\é'
    (odd / "lib").mkdir(parents=True)
    (odd / "lib/libcublas.so.12").symlink_to(library_in(healthy("jax"), "cublas"))
    machine.variables |= {
        "SHELL": f"/bin/{shell}",
        "CUDA_HOME": str(odd),
        "PATH": f"{WORK}/shells/bin:/usr/bin:/bin",
    }
    (command,) = commands_of(machine.doctor(laid_out("linux", "3.11", "ctranslate2==4.9.5")))
    result = subprocess.run(
        [shell],
        input=f"{command}\nprintenv LD_LIBRARY_PATH\n",
        env=machine.variables,
        capture_output=True,
        text=True,
    )
    assert result.stdout == f"{odd}/lib:{machine.variables['LD_LIBRARY_PATH']}\n", result.stderr
