"""Data and models that the tests share."""

import gzip
from pathlib import Path

import numpy as np
import pytest

import tinyrt

DIGITS = Path(__file__).parents[2] / "third_party" / "digits"


@pytest.fixture(autouse=True)
def no_data_sets(monkeypatch, tmp_path):
    monkeypatch.setenv("TINYRT_DATA_DIR", str(tmp_path / "no-data"))


@pytest.fixture(scope="session")
def digits():
    """The test split of the built-in digits, shuffled, as (images, labels)."""

    def read(name, header):
        return np.frombuffer(gzip.decompress((DIGITS / name).read_bytes()), np.uint8, offset=header)

    images, labels = read("test-images.gz", 16).reshape(-1, 28, 28), read("test-labels.gz", 8)
    order = np.random.default_rng(0).permutation(len(labels))
    return images[order], labels[order]


@pytest.fixture(scope="session")
def model(digits):
    return tinyrt.train("mnist", digits, epochs=3, device="cpu")
