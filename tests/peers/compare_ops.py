"""Holds the files of dump_op_table against PyTorch in float64: results, gradients and running statistics."""

import sys
from pathlib import Path

import torch
import torch_forms
from safetensors import safe_open
from torch import Tensor

TOLERANCE = 1e-5  # of the largest magnitude in PyTorch's tensor
KINDS = {"y": "results", "dx": "gradients", "after": "running statistics"}


def torch_tensors(expression: str, dumped: dict[str, Tensor]) -> dict[str, Tensor]:
    """What PyTorch makes of the same operands, under the names that stet's tensors have in the file."""
    count = 1 + max(int(name[1:]) for name in dumped if name.startswith("x"))
    x: list[Tensor | None] = [None] * count
    for i in range(count):
        if (operand := dumped.get(f"x{i}")) is not None:
            wide = operand.double() if operand.is_floating_point() else operand.long()
            x[i] = wide.requires_grad_(wide.is_floating_point() and f"after{i}" not in dumped)
    y = eval(expression, {**vars(torch_forms), "x": x, "y": dumped["y"]})
    if y.requires_grad:
        y.backward(dumped["dy"].double())
    found = {"y": y.detach().double()}
    for i, operand in enumerate(x):
        if operand is not None and operand.grad is not None:
            found[f"dx{i}"] = operand.grad
        if operand is not None and f"after{i}" in dumped:
            found[f"after{i}"] = operand
    return found


def errors_in(path: Path) -> dict[str, float]:
    with safe_open(path, "pt") as file:
        dumped = {name: file.get_tensor(name) for name in file.offset_keys()}
        expected = torch_tensors(file.metadata()["torch"], dumped)
    errors = {}
    for name in sorted({*expected, *(name for name in dumped if name.startswith("dx"))}):
        if name not in dumped or name not in expected or dumped[name].shape != expected[name].shape:
            errors[name] = torch.inf
            continue
        size = expected[name].abs().max()
        if name == "dx2" and size < 1e-9:  # a bias that a live batch norm takes away: use the weight's size
            size = expected["dx1"].abs().max()
        distance = (dumped[name] - expected[name]).abs().max()
        errors[name] = 0.0 if distance == 0 else float((distance / size).nan_to_num(torch.inf))
    return errors


def main(folder: Path) -> int:
    paths = sorted(folder.glob("*.safetensors"))
    if not paths:
        print(f"{folder} holds no rows", file=sys.stderr)
        return 1
    found = [(error, path.stem, name) for path in paths for name, error in errors_in(path).items()]
    rows, kernels = zip(*(path.stem.split(".") for path in paths), strict=True)
    print(f"{len(set(rows))} rows on {', '.join(sorted(set(kernels)))} against PyTorch {torch.__version__}")
    for prefix, kind in KINDS.items():
        of_kind = [entry for entry in found if entry[2].startswith(prefix)]
        if of_kind:
            error, case, name = max(of_kind)
            print(f"{len(of_kind):5} {kind}, at worst {error:.1e} ({case}, {name})")
    failures = [entry for entry in found if entry[0] > TOLERANCE]
    for error, case, name in failures:
        print(f"FAILED {case}: {name} is off by {error:.1e}")
    print(f"{len(failures)} of {len(found)} tensors are off by more than {TOLERANCE:.0e}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
