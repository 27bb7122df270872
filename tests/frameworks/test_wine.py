"""Real Windows wheels, shown to the Windows build under Wine, with a simulated GTX 1080."""

import json
import os
import shutil
import subprocess

import pytest
from installs import ROOT, WORK, commands_of, laid_out

BUILD = ROOT / "build-windows"
pytestmark = pytest.mark.skipif(not BUILD.exists(), reason="scripts/test-windows has not run")
PARSE = """$errors = $null
[void][Management.Automation.Language.Parser]::ParseInput($env:TEXT, [ref]$null, [ref]$errors)
exit $errors.Count"""


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


class Windows:
    def __init__(self, root):
        self.root = root
        system = root / "Windows/System32"
        system.mkdir(parents=True)
        for name in ("nvcuda.dll", "cudasim.dll"):
            shutil.copy(BUILD / "tests/cuda/simulator/lib" / name, system)
        for name in ("msvcp140.dll", "vcruntime140.dll", "vcruntime140_1.dll"):
            shutil.copy(system / "cudasim.dll", system / name)  # Only their presence is checked.
        self.variables = {
            **{name: text for name, text in os.environ.items() if not name.startswith("CUDA")},
            "TINYRT_TEST_ROOT": windows_path(root),
            "CUDASIM_CAPABILITY": "61",
        }

    def doctor(self, target, path=()):
        variables = {**self.variables, "WINEPATH": ";".join(map(windows_path, path))}
        words = [
            "wine",
            BUILD / "bin/tinyrt.exe",
            "doctor",
            "--json",
            "--for",
            windows_path(target),
        ]
        report = json.loads(subprocess.run(words, env=variables, capture_output=True).stdout)
        text = {**os.environ, "TEXT": "\n".join(commands_of(report))}
        subprocess.run(
            [WORK / "shells/bin/pwsh", "-NoProfile", "-Command", PARSE], env=text, check=True
        )
        return report

    def after_the_fixes_in_cmd(self, target, path=()):
        """Runs them in the Command Prompt, and gives the doctor's exit code."""
        self.variables["PROMPT"] = "$P$G"
        doctor = f'{windows_path(BUILD)}\\bin\\tinyrt.exe doctor --for "{windows_path(target)}"'
        lines = [*commands_of(self.doctor(target, path)), doctor, "exit %errorlevel%"]
        (self.root / "fix.bat").write_text("\r\n".join(lines))
        variables = {**self.variables, "WINEPATH": ";".join(map(windows_path, path))}
        return subprocess.run(
            ["wine", "cmd", "/c", "fix.bat"], env=variables, cwd=self.root
        ).returncode


@pytest.fixture
def windows(tmp_path):
    return Windows(tmp_path)


def cuda_11():
    names = ("cuda-runtime", "cublas", "cufft", "curand", "cusolver", "cusparse")
    folder = laid_out("windows", "3.10", " ".join(f"nvidia-{name}-cu11" for name in names))
    return sorted(folder.glob("nvidia/*/bin"))


def test_tensorflow_1_beside_the_wrong_cuda(windows):
    for version in ("1.13.1", "1.15.0"):
        report = windows.doctor(laid_out("windows", "3.7", f"tensorflow-gpu=={version}"), cuda_11())
        finding = report["findings"][0]
        assert finding["code"] == "library_version"
        assert "needs CUDA 10.0's cublas64_100.dll, found only 11" in finding["message"]
        assert "CUDA 10.0" in finding["fix"]


def test_tensorflow_1_hides_tensorflow_gpu(windows, tmp_path):
    environment = tmp_path / "my env"
    site = environment / "Lib/site-packages"
    site.mkdir(parents=True)
    (environment / "pyvenv.cfg").touch()
    for wheel in ("tensorflow-gpu==1.13.1", "tensorflow==1.14.0"):  # As pip does, file over file.
        subprocess.run(["cp", "-rlf", f"{laid_out('windows', '3.7', wheel)}/.", site], check=True)
    finding = windows.doctor(environment)["findings"][0]
    assert "tensorflow 1.14.0 has overwritten tensorflow-gpu 1.13.1" in finding["message"]
    assert finding["commands"][-1].endswith("python.exe' -m pip install tensorflow-gpu==1.13.1")


def test_tensorflow_2_10_without_cudnn(windows, tmp_path):
    tensorflow = laid_out("windows", "3.10", "tensorflow==2.10.1")
    (finding,) = windows.doctor(tensorflow, cuda_11())["findings"]
    assert "needs cuDNN 8's cudnn64_8.dll, which was not found" in finding["message"]
    assert "'nvidia-cudnn-cu11==8.*'" in finding["commands"][0]

    cudnn = laid_out("windows", "3.10", "nvidia-cudnn-cu11==8.9.5.29") / "nvidia/cudnn/bin"
    assert windows.doctor(tensorflow, [*cuda_11(), cudnn])["frameworks"][0]["gpu_usable"]
    unzipped = tmp_path / "tools/cudnn (v8) & more"
    unzipped.mkdir(parents=True)
    (unzipped / "bin").symlink_to(cudnn)
    assert (
        "not on the loader's path"
        in windows.doctor(tensorflow, cuda_11())["findings"][0]["message"]
    )
    assert windows.after_the_fixes_in_cmd(tensorflow, cuda_11()) == 0


@pytest.mark.parametrize(
    ("wheel", "said"),
    [
        ("tensorflow==2.20.0", "no GPU support on native Windows"),
        ("torch==2.16.0", "pip installed PyTorch's CPU build"),
    ],
)
def test_cpu_builds(windows, wheel, said):
    assert said in windows.doctor(laid_out("windows", "3.11", wheel))["findings"][0]["message"]
