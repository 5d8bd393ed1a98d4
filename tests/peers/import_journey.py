"""From PyTorch to C: import_journey.py STET.

Trains a network with a final softmax on scikit-learn's digits and exports it at batch 1. stet must give the same
outputs, keep the accuracy through QAT, and write C that gives the integer model's codes.
"""

import ctypes
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from import_tools import call, difference, run
from sklearn.datasets import load_digits
from torch import nn
from torch_networks import block


def trained(x: np.ndarray, y: np.ndarray) -> nn.Module:
    net = nn.Sequential(block(1, 8), block(8, 16), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(256, 10))
    optimizer = torch.optim.Adam(net.parameters(), 3e-3)
    for _ in range(6):
        for batch in torch.randperm(len(x)).split(32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(torch.from_numpy(x)[batch]), torch.from_numpy(y)[batch]).backward()
            optimizer.step()
    return nn.Sequential(net, nn.Softmax(1)).eval()


def codes_from_c(folder: Path, inputs: np.ndarray) -> np.ndarray:
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", folder / "net.c", "-o", folder / "net.so"], check=True)
    library, arena = ctypes.CDLL(str(folder / "net.so")), ctypes.create_string_buffer(1 << 16)
    outputs = np.zeros((len(inputs), 10), np.uint8)
    for sample, output in zip(inputs, outputs, strict=True):
        library.net_run(sample.ctypes, output.ctypes, arena)
    return outputs


def main(stet: str, folder: Path) -> int:
    digits = load_digits()
    x, y = (digits.images[:, None] / 16).astype("f"), digits.target
    for name, part in (("train", slice(1400)), ("test", slice(1400, None))):
        (folder / name).mkdir()
        np.save(folder / name / "x.npy", x[part])
        np.save(folder / name / "y.npy", y[part])
    net = trained(x[:1400], y[:1400])
    torch.onnx.export(net, (torch.from_numpy(x[:1]),), folder / "net.onnx", dynamo=False)
    expected = net(torch.from_numpy(x[1400:])).detach().numpy()
    error, accuracy = (
        difference(run(stet, folder / "net.onnx", x[1400:]), expected),
        (expected.argmax(1) == y[1400:]).mean(),
    )

    data = ["--data", folder / "train", "--test", folder / "test"]
    result = call(
        stet,
        "train",
        folder / "net.onnx",
        *data,
        "--out",
        folder / "run",
        "--epochs",
        0,
        "--qat-epochs",
        2,
        "--threads",
        1,
    )
    model = folder / "run/model.safetensors"
    call(stet, "export", model, "--format", "c", "--out", folder, "--name", "net")
    codes = np.round(255 * x[1400:]).astype(np.uint8)
    np.save(folder / "codes.npy", codes)
    call(stet, "run", model, "--codes", "--input", folder / "codes.npy", "--output", folder / "outputs.npy")
    mismatches = result["mismatches"] + int((codes_from_c(folder, codes) != np.load(folder / "outputs.npy")).sum())
    print(
        f"outputs within {error:.1e}; accuracy {accuracy:.4f} in PyTorch and {result['int8_accuracy']:.4f} in int8; {mismatches} mismatches"
    )
    return int(error > 1e-4 or result["int8_accuracy"] < accuracy - 0.01 or mismatches > 0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(sys.argv[1], Path(scratch)))
