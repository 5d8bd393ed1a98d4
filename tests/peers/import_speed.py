"""Times reference networks from PyTorch's ONNX beside the same built in C: import_speed.py STET [ROUNDS].

Each figure is the CPU time of `stet train` on random data, the least of some rounds. The imported network's data is
channels-first, so its time includes the transpose at its input.
"""

import resource
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from import_tools import call
from torch import nn
from torch_networks import Network, block


def residual(inputs: int, outputs: int, stride: int) -> nn.Module:
    body = nn.Sequential(
        block(inputs, outputs, stride), nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
    )
    skip = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
    return Network(lambda x, first, second: (first(x) + second(x)).relu(), body, skip)


def separable() -> nn.Module:
    return nn.Sequential(block(64, 64, groups=64), nn.Conv2d(64, 64, 1, bias=False), nn.BatchNorm2d(64), nn.ReLU())


def references() -> dict[str, tuple[tuple[int, ...], int, nn.Module]]:
    """Each with a sample's shape, and a number of samples that outweighs the start of a run."""
    chain, linear, relu, pool = nn.Sequential, nn.Linear, nn.ReLU(), nn.MaxPool2d(2)
    head = chain(nn.AdaptiveAvgPool2d(1), nn.Flatten(), linear(64, 10))
    stem = chain(nn.Conv2d(1, 64, (10, 4), 2, (5, 1), bias=False), nn.BatchNorm2d(64), relu)
    gru = Network(lambda x, cell, last: last(cell(x)[0][:, -1]), nn.GRU(28, 128, batch_first=True), linear(128, 10))
    return {
        "mlp": (
            (1, 28, 28),
            16384,
            chain(nn.Flatten(), linear(784, 256), relu, linear(256, 128), relu, linear(128, 10)),
        ),
        "cnn": (
            (1, 28, 28),
            768,
            chain(block(1, 32), pool, block(32, 64), pool, nn.Flatten(), linear(3136, 128), relu, linear(128, 10)),
        ),
        "gru": ((28, 28), 1536, gru),
        "resnet8": (
            (3, 32, 32),
            2048,
            chain(block(3, 16), residual(16, 16, 1), residual(16, 32, 2), residual(32, 64, 2), head),
        ),
        "dscnn": ((1, 49, 10), 768, chain(stem, *(separable() for _ in range(4)), head)),
    }


def seconds(stet: str, network: object, data: Path, out: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    call(
        stet,
        "train",
        network,
        "--data",
        data,
        "--out",
        out,
        "--epochs",
        1,
        "--qat-epochs",
        1,
        "--batch",
        16,
        "--threads",
        1,
    )
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


def main(stet: str, rounds: int, folder: Path) -> None:
    for name, (shape, count, net) in references().items():
        x = np.random.default_rng(0).random((count, *shape), np.float32)
        path = folder / f"{name}.onnx"
        torch.onnx.export(net.eval(), (torch.from_numpy(x[:1]),), path, dynamo=False, do_constant_folding=False)
        for layout, samples in (("first", x), ("last", np.moveaxis(x, 1, -1) if x.ndim == 4 else x)):
            (folder / layout).mkdir(exist_ok=True)
            np.save(folder / layout / "x.npy", np.ascontiguousarray(samples))
            np.save(folder / layout / "y.npy", np.arange(count) % 10)
        times = [
            (
                seconds(stet, path, folder / "first", folder / "run"),
                seconds(stet, name, folder / "last", folder / "run"),
            )
            for _ in range(rounds)
        ]
        imported, built = np.min(times, axis=0)
        print(f"{name:8} imported {imported:.2f} s, built in C {built:.2f} s, ratio {imported / built:.2f}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 3, Path(scratch))
