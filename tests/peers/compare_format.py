"""Holds read_model.py, which knows only the documentation, to the runtime's codes on the files of dump_int_models."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import read_model
from safetensors import safe_open


def graph_of(path: Path) -> dict[str, Any]:
    with safe_open(path, "numpy") as file:
        graph: dict[str, Any] = json.loads(file.metadata()["graph"])
    return graph


def main(folder: Path) -> int:
    paths = sorted(folder.glob("*.safetensors"))
    codes, failures = 0, 0
    for path in paths:
        expected = np.load(path.with_suffix(".out.npy"))
        found = read_model.run(path, np.load(path.with_suffix(".in.npy")))
        codes += expected.size
        if not np.array_equal(found, expected):
            failures += 1
            print(
                f"FAILED {path.stem}: {np.count_nonzero(found != expected)} of {expected.size} codes differ"
            )
    unused = set(read_model.OPS) - {layer["op"] for path in paths for layer in graph_of(path)["layers"]}
    if unused:
        print(f"FAILED: no model has {', '.join(sorted(unused))}")
    print(f"{failures} of {len(paths)} models differ from NumPy's reading of their files, over {codes} codes")
    return 1 if failures or unused else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
