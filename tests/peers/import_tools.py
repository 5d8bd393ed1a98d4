"""Running ONNX files through the stet program."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


class Refused(Exception):
    """stet ended with its status for a failure, and this message."""


def call(stet: str, *arguments: object) -> dict[str, Any]:
    done = subprocess.run([stet, *map(str, arguments), "--json"], capture_output=True, text=True, check=False)
    if done.returncode == 1:
        raise Refused(done.stderr.strip())
    if done.returncode:
        raise RuntimeError(f"stet {arguments} ended with status {done.returncode}: {done.stderr}")
    return json.loads(done.stdout)


def run(stet: str, model: Path, x: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/x.npy", x)
        call(stet, "run", model, "--input", f"{folder}/x.npy", "--output", f"{folder}/y.npy", "--threads", 1)
        return np.load(f"{folder}/y.npy")


def difference(actual: np.ndarray, expected: np.ndarray) -> float:
    """The largest, relative to the expected magnitude where that is over 1. Infinite if the shapes differ."""
    if actual.shape != expected.shape:
        return float("inf")
    expected = expected.astype(np.float64)
    differs = ~((actual == expected) | (np.isnan(actual) & np.isnan(expected)))
    errors = np.abs(actual[differs] - expected[differs]) / np.maximum(1, np.abs(expected[differs]))
    return float(np.nan_to_num(errors, nan=np.inf).max(initial=0))
