"""Trains networks briefly on Fashion-MNIST, exports them, and compares ONNX Runtime's classes with stet's.

    compare_onnx_classes.py STET FOLDER

Models that FOLDER already holds are not trained again.
"""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
from compare_format import graph_of
from compare_onnx import open_session
from numpy.typing import NDArray

FASHION = Path("/usr/share/datasets/fashion-mnist")
TRAINING_IMAGES = 10_000
LEAST_AGREEMENT = 0.995
RUNS = {
    "cnn": ["cnn"],
    "resnet8": ["resnet8"],
    "gru": ["gru"],
    "cnn-pow2": ["cnn", "--scales", "pow2"],
    "cnn-4-bit": ["cnn", "--weight-bits", "4", "--activation-bits", "4"],
}


def split(name: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    images = gzip.decompress((FASHION / f"{name}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION / f"{name}-labels-idx1-ubyte.gz").read_bytes())
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28), np.frombuffer(
        labels, np.uint8, offset=8
    )


def main(program: str, folder: Path) -> int:
    def stet(*arguments: str | Path) -> None:
        subprocess.run([program, *arguments], check=True, stdout=subprocess.DEVNULL)

    (folder / "train").mkdir(parents=True, exist_ok=True)
    for name, array in zip("xy", split("train"), strict=True):
        np.save(folder / "train" / name, array[:TRAINING_IMAGES])
    images, labels = split("t10k")
    agreements = []
    for name, options in RUNS.items():
        out = folder / name
        model = out / "model.safetensors"
        if not model.exists():
            stet(
                "train",
                *options,
                "--data",
                folder / "train",
                "--epochs",
                "2",
                "--qat-epochs",
                "1",
                "--out",
                out,
            )
        graph = graph_of(model)
        x = images.reshape(-1, *graph["input"]["shape"][1:]) / np.float32(255)
        np.save(folder / "x.npy", x)
        stet("run", model, "--input", folder / "x.npy", "--output", out / "y.npy")
        stet("export", model, "--format", "onnx", "--out", out / "model.onnx")
        session, _ = open_session(out / "model.onnx")
        ours = np.load(out / "y.npy")
        theirs = np.concatenate([session.run(None, {"input": batch})[0] for batch in np.split(x, 100)])
        steps = np.rint(abs(ours - theirs) / graph["layers"][-1]["output"]["scale"])
        agreements.append((ours.argmax(1) == theirs.argmax(1)).mean())
        print(
            f"{name}: the same class on {agreements[-1]:.2%}; {(steps > 0).mean():.2%} of outputs differ, by at most "
            f"{steps.max():.0f} steps; accuracy {(ours.argmax(1) == labels).mean():.2%} in stet, "
            f"{(theirs.argmax(1) == labels).mean():.2%} in ONNX Runtime"
        )
    return 0 if min(agreements[:2]) >= LEAST_AGREEMENT else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
