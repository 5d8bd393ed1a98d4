"""Checks that stet reads what NumPy and Python's safetensors write, and that they read what stet writes.

compare_files.py PROGRAMS FOLDER
"""

import itertools
import subprocess
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file

DTYPE_NAMES = {
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.uint8: "U8",
    torch.int8: "I8",
    torch.int16: "I16",
    torch.int32: "I32",
}
Result = tuple[str, bool]
Contents = tuple[dict[str, torch.Tensor], dict[str, str]]


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, check=False, stdout=subprocess.DEVNULL).returncode == 0


def arrays(programs: Path, folder: Path) -> Iterator[Result]:
    given, copy = folder / "given.npy", folder / "copy.npy"
    kinds = ["f8", "f4", "f2", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "b1"]
    forms = itertools.cycle(
        itertools.product([(1, 0), (2, 0), (3, 0)], [(), (7,), (2, 3, 4), (1, 2, 3, 2, 1, 4), (900, 11)])
    )
    for kind, byte_order, fortran, _ in itertools.product(kinds, "<>", (False, True), range(4)):
        version, shape = next(forms)
        values = np.random.default_rng(1).uniform(0 if kind[0] in "ub" else -100, 100, shape)
        array = np.asarray(values > 50 if kind == "b1" else values).astype(
            byte_order + kind, "F" if fortran else "C"
        )
        with given.open("wb") as file:
            np.lib.format.write_array(file, array, version)
        expected = array.astype("f4" if kind[0] == "f" else "u1" if kind == "u1" else "i4")
        found = np.load(copy) if succeeds(programs / "copy_file", given, copy) else None
        same = found is not None and found.dtype == expected.dtype and np.array_equal(found, expected)
        yield f".npy {version} of {array.dtype.str} {shape}, fortran_order={fortran}", same


def read(path: Path) -> Contents:
    with safe_open(path, "pt") as file:
        return {name: file.get_tensor(name).clone() for name in file.offset_keys()}, file.metadata()


def checksum(tensors: dict[str, torch.Tensor], metadata: dict[str, str]) -> str:
    """As docs/file-format.md defines it."""
    parts = [
        f"{key}\0{metadata[key]}\0".encode()
        for key in sorted(metadata, key=str.encode)
        if key != "stet_crc32"
    ]
    for name in sorted(tensors, key=str.encode):
        tensor = tensors[name]
        parts += [f"{name}\0{DTYPE_NAMES[tensor.dtype]}\0".encode(), np.array(tensor.shape, "<i8").tobytes()]
        parts.append(tensor.reshape(-1).view(torch.uint8).numpy().tobytes())
    return f"{zlib.crc32(b''.join(parts)):08x}"


def tensors_of_every_kind(programs: Path, folder: Path) -> Iterator[Result]:
    given, copy = folder / "given.safetensors", folder / "copy.safetensors"
    shapes: list[tuple[int, ...]] = [(), (3,), (1, 2, 3, 1, 5, 1)]
    tensors = {
        f'größe "{dtype}" \\ {shape} 🙂': (100 * torch.rand(shape)).to(dtype)
        for dtype in DTYPE_NAMES
        for shape in shapes
    }
    for metadata in (None, {"ä\n": "<\t\x01 🙂>", "": ""}):
        save_file(tensors, given, metadata)
        found, texts = read(copy) if succeeds(programs / "copy_file", given, copy) else ({}, {})
        same = checksum(found, texts) == checksum(tensors, metadata or {}) == texts.get("stet_crc32")
        yield f"safetensors of every dtype, with metadata {metadata}", same


def files_of_a_run(programs: Path, folder: Path) -> Iterator[Result]:
    data, out, stet = folder / "data", folder / "run", programs / "stet"
    data.mkdir()
    np.save(data / "x.npy", np.random.default_rng(1).normal(size=(200, 6)))
    np.save(data / "y.npy", np.arange(200) % 3)
    train: list[str | Path] = [
        stet,
        "train",
        "mlp",
        "--data",
        data,
        "--out",
        out,
        "--epochs",
        "1",
        "--weight-bits",
        "4",
    ]
    yield "training", succeeds(*train)
    run: list[str | Path] = [stet, "run", out / "model.safetensors", "--input", data / "x.npy", "--output"]
    yield "running", succeeds(*run, folder / "before.npy")
    for name in ("model.safetensors", "checkpoint.safetensors"):
        tensors, metadata = read(out / name)
        yield f"the checksum of {name}", checksum(tensors, metadata) == metadata["stet_crc32"]
        save_file(tensors, out / name, metadata)
    for what, command in (("a model", None), ("a checkpoint", [*train, "--resume"])):
        ran = (command is None or succeeds(*command)) and succeeds(*run, folder / "after.npy")
        yield (
            f"{what} saved again by Python",
            ran and np.array_equal(np.load(folder / "before.npy"), np.load(folder / "after.npy")),
        )


def main(programs: Path, folder: Path) -> int:
    folder.mkdir()
    results = [
        result
        for check in (arrays, tensors_of_every_kind, files_of_a_run)
        for result in check(programs, folder)
    ]
    failures = [name for name, passed in results if not passed]
    for name in failures:
        print(f"FAILED {name}")
    print(f"{len(failures)} of {len(results)} checks of files failed, with NumPy {np.__version__}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
