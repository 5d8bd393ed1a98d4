"""Exports networks from PyTorch in many ways, and holds stet's outputs to PyTorch's.

Usage: import_torch.py STET torchscript|dynamo [FOLDER], where the folder keeps the files.
"""

import contextlib
import io
import logging
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from import_tools import Refused, call, difference, run
from torch import nn
from torch_networks import networks

BOUND = 1e-4
FREE = {"dynamic_axes": {"x": {0: "batch"}}}
# The batch size of the example, and the exporter's options.
WAYS: dict[str, dict[str, tuple[int, dict[str, Any]]]] = {
    "torchscript": {
        "batch1": (1, {}),
        "batch4_opset13": (4, {"opset_version": 13}),
        "free_opset17": (2, {"opset_version": 17, **FREE}),
        "free_opset11_unfolded": (2, {"opset_version": 11, "do_constant_folding": False, **FREE}),
        "training": (4, {"training": torch.onnx.TrainingMode.TRAINING, "do_constant_folding": False}),
    },
    "dynamo": {  # these keep their weights in an external file
        "batch1": (1, {"dynamo": True}),
        "free": (2, {"dynamo": True, "dynamic_shapes": ({0: "batch"},)}),
        "batch4_unoptimized": (4, {"dynamo": True, "optimize": False}),
    },
}


def unsettle(net: nn.Module) -> None:
    """Gives norms and slopes values that differ from channel to channel."""
    for name, tensor in net.state_dict().items():
        if tensor.is_floating_point():
            tensor += 0.3 * torch.rand_like(tensor) - (0 if "running_var" in name else 0.15)


def export(net: nn.Module, x: torch.Tensor, path: Path, options: dict[str, Any]) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        torch.onnx.export(net.eval(), (x,), path, input_names=["x"], **{"dynamo": False, **options})


def converts(stet: str, path: Path, x: np.ndarray, y: np.ndarray) -> bool:
    """Whether it trains, at another batch size than the export's, and the integer model gives the trained codes."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/x.npy", x)
        np.save(f"{folder}/y.npy", y)
        options = ["--loss", "mse", "--epochs", 1, "--qat-epochs", 1, "--batch", 5, "--threads", 1]
        return (
            call(stet, "train", path, "--data", folder, "--test", folder, "--out", f"{folder}/run", *options)[
                "mismatches"
            ]
            == 0
        )


def main(stet: str, exporter: str, folder: Path) -> int:
    errors, failures = [], 0
    for name, (shape, net) in networks().items():
        unsettle(net)
        x = torch.randn(10, *shape)
        for way, (batch, options) in WAYS[exporter].items():
            path = folder / f"{name}_{exporter}_{way}.onnx"
            try:
                export(net, x[:batch], path, options)
            except torch.onnx.OnnxExporterError:
                print(f"{path.stem}: PyTorch cannot export it")
                continue
            expected = net.eval()(x).detach().numpy()
            try:
                errors.append(difference(run(stet, path, x.numpy()), expected))
                fault = f"differs by {errors[-1]:.1e}" if errors[-1] > BOUND else ""
                if not fault and way == "batch1" and not converts(stet, path, x.numpy(), expected):
                    fault = "its integer model differs from the trained one"
            except (Refused, RuntimeError) as refusal:
                fault = str(refusal)
            if fault:
                print(f"FAILED {path.stem}: {fault}")
                failures += 1
    print(f"PyTorch {torch.__version__}, {exporter}: {len(errors)} files, {failures} failed, within {max(errors):.1e}")
    return int(failures > 0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(sys.argv[1], sys.argv[2], Path(sys.argv[3] if len(sys.argv) > 3 else scratch)))
