"""Holds the exported files of dump_int_models to onnx.checker, and ONNX Runtime's results to the runtime's codes."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from compare_format import graph_of
from numpy.typing import NDArray

# What may be left of a reference network once ONNX Runtime has fused it.
INTEGER_KERNELS = {
    "QLinearConv",
    "QGemm",
    "QLinearAdd",
    "QLinearGlobalAveragePool",
    "NhwcMaxPool",
    "Clip",
    "Reshape",
}
EDGES = Counter(QuantizeLinear=1, DequantizeLinear=1, Transpose=2)
FUSED_NETWORKS = {"mlp", "cnn", "resnet8", "dscnn", "mobilenet", "autoencoder"}


def open_session(path: Path) -> tuple[onnxruntime.InferenceSession, Counter[str]]:
    """A session with the default optimisations, and the ops that are left after them."""
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.optimized_model_filepath = str(path.with_suffix(".optimised"))
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return session, ops_in(onnx.load_model(options.optimized_model_filepath, format="protobuf").graph)


def ops_in(graph: onnx.GraphProto) -> Counter[str]:
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return sum(map(ops_in, bodies), Counter(node.op_type for node in graph.node))


def steps_apart(session: onnxruntime.InferenceSession, path: Path) -> NDArray[np.float64]:
    """For each output, on the whole batch and then on its first sample alone."""
    graph = graph_of(path.with_suffix(".safetensors"))
    first, last = graph["input"], graph["layers"][-1]["output"]
    x = (np.load(path.with_suffix(".in.npy")).astype(np.float32) - first["shift"]) * np.float32(
        first["scale"]
    )
    expected = np.load(path.with_suffix(".out.npy"))
    y = np.concatenate([session.run(["output"], {"input": batch})[0] for batch in (x, x[:1])])
    codes = np.rint(y.astype(np.float64) / last["scale"]) + last["shift"]
    if y.shape[1:] != expected.shape[1:] or codes.min() < last["low"] or codes.max() > last["high"]:
        return np.array([np.inf])
    return np.asarray(abs(codes - np.concatenate([expected, expected[:1]])), np.float64)


def faults_of(path: Path, distances: NDArray[np.float64], ops: Counter[str]) -> list[str]:
    kind, name, scheme = path.stem.split(".")
    faults = []
    # One op is a rounding away. In a network roundings add up, and a step of a 4-bit state is 17 of the output's.
    allowed = 17 if ops["Scan"] and scheme == "4-bit activations" else 1
    if (distances.max() > 1) if kind == "row" else (distances.mean() > allowed):
        faults.append(f"is off by up to {distances.max():.0f} steps, and {distances.mean():.2f} on average")
    unfused = Counter({op: count for op, count in ops.items() if op not in INTEGER_KERNELS}) - EDGES
    if scheme != "shifted weights" and kind == "network" and name in FUSED_NETWORKS and unfused:
        faults.append(f"keeps {dict(unfused)}")
    if ops["Gemm"] or ops["MatMul"] or (ops["Conv"] and scheme != "shifted weights"):
        faults.append("multiplies by its weights in floats")
    return faults


def main(folder: Path) -> int:
    paths, failures = sorted(folder.glob("*.onnx")), 0
    found: dict[str, list[NDArray[np.float64]]] = {}
    for path in paths:
        session, ops = open_session(path)
        distances = steps_apart(session, path)
        kind, _, scheme = path.stem.split(".")
        if kind == "row":
            found.setdefault(scheme, []).append(distances.ravel())
        for fault in faults_of(path, distances, ops):
            failures += 1
            print(f"FAILED {path.stem} {fault}")
    for scheme, rows in found.items():
        distances = np.concatenate(rows)
        print(
            f"{len(rows):4} ops with {scheme}: {(distances > 0).mean():.2%} of codes differ, by at most {distances.max():.0f}"
        )
    print(
        f"{failures} faults in {len(paths)} files, with onnx {onnx.__version__} and ONNX Runtime {onnxruntime.__version__}"
    )
    return 1 if failures or not paths else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
