"""Real installs, which are kept between runs, and the doctor with a simulated driver."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build-doctor"
BUILD = Path(os.environ["TINYRT_BUILD"])
PLATFORMS = {
    "windows": ["win_amd64"],
    "linux": [
        f"manylinux{tag}_x86_64" for tag in "1 2010 2014 _2_12 _2_17 _2_24 _2_27 _2_28".split()
    ],
}


def pip(*words, python=sys.executable):
    subprocess.run([python, "-m", "pip", "--quiet", *map(str, words)], check=True)


def install_into(folder, system, python, *requirements):
    platforms = [f"--platform={platform}" for platform in PLATFORMS[system]]
    pip(
        "install",
        "--no-deps",
        "--no-compile",
        "--only-binary=:all:",
        "--upgrade",
        *platforms,
        "--python-version",
        python,
        "--target",
        folder,
        *requirements,
    )


def laid_out(system, python, requirements):
    """A folder with those wheels alone."""
    folder = WORK / f"{system}-{requirements.split()[0].replace('==', '-')}"
    if not folder.exists():
        install_into(WORK / "partial", system, python, *requirements.split())
        (WORK / "partial").rename(folder)
    return folder


def environment(folder, *arguments):
    """A virtual environment in which pip has installed `arguments`."""
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        pip("install", "--no-compile", *arguments, python=folder / "bin/python")
        (folder / "installed").touch()
    return folder


class Machine:
    """An RTX 3060 with a driver for CUDA 13, and no CUDA libraries of its own."""

    def __init__(self, root):
        (root / "driver").mkdir()
        for name in ("libcuda.so.1", "libcudasim.so"):
            shutil.copy(BUILD / "tests/cuda/simulator/lib" / name, root / "driver")
        self.variables = {
            **{name: text for name, text in os.environ.items() if not name.startswith("CUDA")},
            "PATH": "/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "XDG_CACHE_HOME": str(root / "cache"),
            "PIP_CACHE_DIR": str(Path.home() / ".cache/pip"),
            "PIP_COMPILE": "0",
            "LD_LIBRARY_PATH": str(root / "driver"),
            "TINYRT_TEST_ROOT": str(root),
            "CUDASIM_CAPABILITY": "86",
            "CUDASIM_DRIVER": "13000",
        }

    def doctor(self, target, *flags, first=()):
        """The report, after running the commands `first` in the same shell."""
        script = "set -e\n{\n:\n" + "\n".join(first) + '\n} >&2\n"$@"'
        words = [BUILD / "bin/tinyrt", "doctor", "--json", "--for", target, *flags]
        result = subprocess.run(
            ["bash", "-c", script, "-", *words], env=self.variables, capture_output=True
        )
        assert result.returncode in (0, 3), result.stderr.decode()[-2000:]
        return json.loads(result.stdout)


def commands_of(report):
    """Those of all findings, in order. A fix that several share is run once."""
    fixes = dict.fromkeys(tuple(finding["commands"]) for finding in report["findings"])
    return [command for fix in fixes for command in fix]
