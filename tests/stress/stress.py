"""The checks of scripts/test-stress. Usage: stress.py BIN_FOLDER [CHECK...]

Costs are CPU seconds, the least of three runs, so that other load on the machine matters little.
"""

import json
import os
import random
import signal
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

TINYRT = Path(sys.argv[1]).resolve() / "tinyrt"
HOST = TINYRT.with_name("tinyrt_stress")
MOST_GROWTH = 15
INTERRUPTIONS = 100
failures = []


def verdict(passed, text):
    print(f"{'pass' if passed else 'FAIL'}  {text}", flush=True)
    if not passed:
        failures.append(text)


def start(*command, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    return subprocess.Popen([str(word) for word in command], **options)


def usage(*command):
    """Runs a program that must succeed, and returns what it used."""
    _, status, used = os.wait4(start(*command).pid, 0)
    if status != 0:
        sys.exit(f"{command[:6]} failed")
    return used


def seconds(*command):
    return min(used.ru_utime + used.ru_stime for used in (usage(*command) for _ in range(3)))


def host(*arguments):
    return json.loads(subprocess.check_output([HOST, *map(str, arguments)]))


def write_picture(path, side):
    """A grey PNG file of noise."""
    rows = b"".join(b"\0" + random.randbytes(side) for _ in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    contents = b"\x89PNG\r\n\x1a\n"
    for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"):
        contents += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    return path


def write_set(folder, classes, each, side):
    return [
        write_picture(Path(folder, f"c{label}", f"{example}.png"), side)
        for label in range(classes)
        for example in range(each)
    ]


def compare(what, small, large):
    text = f"{what}: {small:.3f} s, then {large:.3f} s, {large / small:.1f} times"
    verdict(large <= MOST_GROWTH * small, text)


def check_interrupts():
    """One run is interrupted and resumed again and again, and must end as one that was not."""
    write_set("data", classes=4, each=40, side=32)
    train = [TINYRT, "train", "cifar10", "--data", "data", "--threads", 1, "--batch-size", 128]
    train += ["--epochs", 100_000, "--json"]
    codes = []
    for run in range(INTERRUPTIONS):
        words = [*train, "--out", "stopped.safetensors", *(["--resume"] if run else [])]
        child = start(*words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        # An epoch is one step. The first tells how long the next will take.
        began = time.monotonic()
        next(line for line in child.stderr if line.startswith(b"epoch"))
        time.sleep(random.uniform(0, 0.7) * (time.monotonic() - began))
        child.send_signal(signal.SIGINT)
        out, _ = child.communicate()
        codes.append(child.returncode)
    stopped = codes.count(130)
    verdict(stopped == INTERRUPTIONS, f"{stopped} of {INTERRUPTIONS} interrupted runs gave 130")
    steps = json.loads(out)["steps"]
    usage(*train, "--out", "whole.safetensors", "--max-steps", steps)
    same = Path("whole.safetensors").read_bytes() == Path("stopped.safetensors").read_bytes()
    verdict(same, f"their checkpoint, at step {steps}, is that of a run that never stopped")


def check_signals():
    for threads in (1, 2):
        result = host("signals", threads)
        text = f"{result['signals']} SIGPROFs on {threads} thread(s) change no bit"
        verdict(result["same"] and result["signals"] > 0, text)


def check_nodes():
    """The whole program is judged. Each phase alone also shows its data outgrowing the caches."""
    for network in ("dense", "residual", "wide"):
        sizes = (2_000, 20_000)
        small, large = (seconds(HOST, network, nodes) for nodes in sizes)
        compare(f"building, running and training 2,000 and 20,000 nodes ({network})", small, large)
        before, after = (host(network, nodes) for nodes in sizes)
        print("      " + ", ".join(f"{key} {after[key] / before[key]:.1f}" for key in before))


def check_pictures():
    pictures = write_set("data", classes=2, each=2_500, side=12)
    usage(TINYRT, "train", "mnist", "--data", "data", "--max-steps", 1, "--out", "m.safetensors")
    predict = [TINYRT, "predict", "m.safetensors", "--threads", 1, "--save-input"]
    for target in ("seen.png", "seen"):
        small, large = (seconds(*predict, target, *pictures[:count]) for count in (500, 5_000))
        compare(f"--save-input {target}, 500 and 5,000 pictures", small, large)


def check_classes():
    classes = 5_000
    write_set("data", classes, each=2, side=12)
    usage(TINYRT, "train", "mnist", "--data", "data", "--max-steps", 1, "--out", "m.safetensors")
    used = usage(TINYRT, "eval", "m.safetensors", "--data", "data", "--json", "--report", "r.html")
    peak, matrix = used.ru_maxrss * 1024 / 1e6, 8 * classes**2 / 1e6
    text = f"eval of {classes} classes takes {peak:.0f} MB, of which its matrix is {matrix:.0f}"
    verdict(peak < 1.5 * matrix, text)


def check_memory():
    before, large, after = host("memory").values()
    text = f"a session holds {before} MB, {large} for a large input, and {after} eight runs later"
    verdict(after - before < (large - before) / 10, text)


random.seed(0)
os.environ["TINYRT_DEVICE"] = "cpu"
for name in sys.argv[2:] or ("signals", "nodes", "pictures", "classes", "memory", "interrupts"):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        globals()[f"check_{name}"]()
sys.exit(bool(failures))
