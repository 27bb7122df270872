"""The build and the CUDA of real wheels, as each project's release notes give them."""

import subprocess

import pytest
from installs import commands_of, laid_out

# The system, the Python, the wheels, and their CUDA, or None for a CPU build.
WHEELS = [
    ("linux", "3.6", "tensorflow-gpu==1.12.0", "9.0"),
    ("linux", "3.7", "tensorflow==1.14.0", None),
    ("linux", "3.7", "tensorflow-gpu==1.15.0", "10.0"),
    ("linux", "3.8", "tensorflow==2.4.0", "11.0"),
    ("linux", "3.11", "tensorflow==2.13.1", "11.8"),
    ("linux", "3.11", "tensorflow==2.22.1", "12.5"),
    ("linux", "3.11", "tensorflow-cpu==2.22.1", None),
    ("windows", "3.7", "tensorflow-gpu==1.13.1", "10.0"),
    ("windows", "3.7", "tensorflow-gpu==1.15.0", "10.0"),
    ("windows", "3.7", "tensorflow-gpu==2.0.0", "10.0"),
    ("windows", "3.7", "tensorflow==1.14.0", None),
    ("windows", "3.7", "tensorflow==2.1.0", "10.1"),
    ("windows", "3.10", "tensorflow==2.10.1", "11.2"),
    ("windows", "3.11", "tensorflow-intel==2.15.0", None),
    ("windows", "3.11", "tensorflow==2.20.0", None),
    ("linux", "3.8", "torch==1.7.1", "10.2"),
    ("linux", "3.10", "torch==1.13.1", "11.7"),
    ("linux", "3.11", "torch==2.5.1", "12.4"),
    ("linux", "3.11", "torch==2.16.0", "13.2"),
    ("windows", "3.11", "torch==2.16.0", None),
    ("linux", "3.11", "jax==0.10.2 jaxlib==0.10.2", None),
    ("linux", "3.11", "jax-cuda12-plugin==0.10.2 jax-cuda12-pjrt", "12"),
    ("linux", "3.11", "jax-cuda13-plugin==0.10.2 jax-cuda13-pjrt", "13"),
    ("linux", "3.11", "onnxruntime==1.32.0", None),
    ("linux", "3.11", "onnxruntime-gpu==1.16.3", "11"),
    ("linux", "3.11", "onnxruntime-gpu==1.32.0", "13.0"),
    ("windows", "3.11", "onnxruntime==1.32.0", None),
    ("windows", "3.11", "onnxruntime-gpu==1.18.0", "11.8"),
    ("windows", "3.11", "onnxruntime-gpu==1.32.0", "13.0"),
    ("linux", "3.8", "cupy-cuda102==9.6.0", "10.2"),
    ("linux", "3.11", "cupy-cuda11x==13.6.0", "11"),
    ("linux", "3.11", "cupy-cuda13x==14.2.0", "13"),
    ("windows", "3.11", "cupy-cuda12x==14.3.0", "12"),
    ("linux", "3.11", "ctranslate2==3.24.0", "11"),
    ("linux", "3.11", "ctranslate2==4.4.0", "12"),
    ("linux", "3.11", "ctranslate2==4.9.5", "12"),
    ("windows", "3.11", "ctranslate2==4.9.5", "12"),
]


@pytest.mark.parametrize(("system", "python", "requirements", "cuda"), WHEELS)
def test_build_and_cuda(machine, system, python, requirements, cuda):
    report = machine.doctor(laid_out(system, python, requirements))
    (framework,) = report["frameworks"]
    name, version = requirements.split()[0].split("==")
    assert name.startswith(framework["name"])
    assert framework["version"].split("+")[0] == version
    assert (framework["build"], framework["cuda"]) == ("cuda" if cuda else "cpu", cuda or "")
    subprocess.run(["bash", "-n", "-c", "\n".join(commands_of(report))], check=True)


@pytest.mark.parametrize(
    ("wheel", "capability", "driver", "said"),
    [
        (("3.8", "torch==1.7.1"), 86, 13000, "has no code for your card"),
        (("3.11", "torch==2.5.1"), 120, 13000, "has no code for your card"),
        (("3.11", "torch==2.16.0"), 61, 13000, "has dropped your card"),
        (("3.11", "torch==2.16.0"), 86, 12040, "yours runs CUDA up to 12.4"),
        (("3.11", "tensorflow==2.22.1"), 50, 12040, "has no code for your card"),
        (("3.11", "onnxruntime-gpu==1.32.0"), 100, 13000, "has no code for your card"),
    ],
)
def test_card_and_driver(machine, wheel, capability, driver, said):
    machine.variables |= {"CUDASIM_CAPABILITY": str(capability), "CUDASIM_DRIVER": str(driver)}
    assert said in machine.doctor(laid_out("linux", *wheel))["findings"][0]["message"]
