"""Holds stet to ONNX Runtime on graphs that PyTorch does not write: import_runtime.py STET.

They are the GRU in all its forms, windows with random settings, and the patterns that tf2onnx makes of Keras layers.
conda-forge has no tf2onnx, so those are written out here with onnx.helper.
"""

import itertools
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from import_tools import difference, run
from onnx import TensorProto, helper, numpy_helper

random = np.random.default_rng(0)
TO_FIRST, TO_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


class Graph:
    """A graph from the input "x" to the last node's result. Lists and arrays become initializers."""

    def __init__(self, *sample: int, opset: int = 15) -> None:
        self.sample, self.opset = sample, opset
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: object) -> str:
        array = np.asarray(value)
        name = f"const_fold_opt__{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array.astype("f") if array.dtype.kind == "f" else array, name))
        return name

    def __call__(self, op: str, *inputs: object, output: int = 0, **attributes: Any) -> str:
        name = f"sequential/layer_{len(self.nodes)}/{op}"
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        self.nodes.append(helper.make_node(op, names, [f"{name}:{i}" for i in range(output + 1)], name, **attributes))
        return f"{name}:{output}"

    def model(self) -> onnx.ModelProto:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["unk__6", *self.sample])
        y = helper.make_tensor_value_info(self.nodes[-1].output[-1], TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "graph", [x], [y], self.constants)
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", self.opset)])


def weights(*shape: int) -> np.ndarray:
    return random.uniform(-0.7, 0.7, shape)


def batch_size(g: Graph, x: str, axis: int) -> str:
    """tf2onnx's shapes are int32, and pass through floats for a Slice."""
    sizes = g("Cast", g("Cast", g("Shape", x), to=TensorProto.INT32), to=TensorProto.FLOAT)
    return g("Cast", g("Slice", sizes, [axis], [axis + 1], [0]), to=TensorProto.INT32)


def keras_images() -> Graph:
    g = Graph(9, 8, 3)
    x = g("Transpose", g("Add", g("Mul", "x", 1 / 127.5), -1.0), perm=TO_FIRST)
    x = g("Conv", g("Pad", x, [0, 0, 0, 0, 0, 0, 1, 1]), weights(4, 3, 3, 3), weights(4), strides=[2, 2])
    x = g(
        "Clip", g("BatchNormalization", x, weights(4), weights(4), weights(4), 1 + weights(4), epsilon=1e-3), 0.0, 6.0
    )
    y = g("Conv", x, weights(8, 1, 3, 3), group=4, pads=[1, 1, 1, 1])
    y = g("Add", g("Mul", g("Conv", g("Relu", y), weights(4, 8, 1, 1)), weights(1, 4, 1, 1)), weights(1, 4, 1, 1))
    x = g("Transpose", g("MaxPool", g("Add", x, y), kernel_shape=[2, 2], strides=[2, 2]), perm=TO_LAST)
    x = g("Relu", g("Add", g("MatMul", g("Reshape", x, [-1, 16]), weights(16, 6)), weights(6)))
    x = g("Add", g("Mul", x, weights(6)), weights(6))
    g("Softmax", g("Add", g("MatMul", x, weights(6, 3)), weights(3)))
    return g


def keras_one_channel() -> Graph:
    """A transpose of one channel is written as a reshape."""
    g = Graph(6, 6, 1, opset=13)
    x = g("Relu", g("Conv", g("Reshape", "x", [-1, 1, 6, 6]), weights(4, 1, 3, 3), weights(4)))
    sizes = g("Cast", g("Gather", g("Shape", x), [2, 3]), to=TensorProto.INT32)
    target = g(
        "Concat",
        g("Slice", g("Shape", x), [0], [2]),
        g("Cast", g("Mul", sizes, np.int32([2, 2])), to=TensorProto.INT64),
        axis=0,
    )
    x = g("Resize", x, "", "", target, coordinate_transformation_mode="half_pixel", nearest_mode="round_prefer_ceil")
    g("Squeeze", g("GlobalAveragePool", x), [2, 3])
    return g


def keras_sequences() -> Graph:
    """Conv1D as an image of one row, then Dense on three axes as a tensordot."""
    g = Graph(10, 3)
    x = g("Conv", g("Transpose", g("Unsqueeze", "x", [-3]), perm=TO_FIRST), weights(4, 3, 1, 3))
    x = g("Relu", g("Add", g("Squeeze", g("Transpose", x, perm=TO_LAST), [-3]), weights(4)))
    x = g("MaxPool", g("Transpose", g("Unsqueeze", x, [2]), perm=TO_FIRST), kernel_shape=[2, 1], strides=[2, 1])
    x = g("Squeeze", g("Transpose", x, perm=TO_LAST), [2])
    free = g("Gather", g("Cast", g("Shape", x), to=TensorProto.INT32), np.int32([0, 1]))
    rows = g("Unsqueeze", g("ReduceProd", free, axes=[0], keepdims=0), [0])
    matrix = g("Reshape", x, g("Cast", g("Concat", rows, np.int32([4]), axis=0), to=TensorProto.INT64))
    shape = g("Cast", g("Concat", free, np.int32([5]), axis=0), to=TensorProto.INT64)
    x = g("Add", g("Reshape", g("MatMul", matrix, weights(4, 5)), shape), weights(5))
    mean = g("ReduceMean", x, axes=[2])
    centred = g("Sub", x, mean)
    gain = g(
        "Mul",
        g("Reciprocal", g("Sqrt", g("Add", g("ReduceMean", g("Mul", centred, centred), axes=[2]), 1e-3))),
        weights(5),
    )
    x = g("Add", g("Mul", x, gain), g("Sub", weights(5), g("Mul", mean, gain)))
    g("Squeeze", g("GlobalAveragePool", g("Transpose", x, perm=[0, 2, 1])), [2])
    return g


def keras_gru() -> Graph:
    g = Graph(6, 3)
    shape = g("Cast", g("Concat", batch_size(g, "x", 0), np.int32([4]), axis=0), to=TensorProto.INT64)
    initial = g("Unsqueeze", g("Expand", 0.0, shape), [0])
    x = g("Transpose", "x", perm=[1, 0, 2])
    lengths = g("Expand", np.int32([6]), g("Cast", batch_size(g, x, 1), to=TensorProto.INT64))
    x = g("GRU", x, weights(1, 12, 3), weights(1, 12, 4), weights(1, 24), lengths, initial, hidden_size=4,
          linear_before_reset=1, activations=["Sigmoid", "Tanh"])  # fmt: skip
    g("Squeeze", g("Slice", g("Squeeze", x, [1]), [-1], [2**31 - 1], [0]), [0])
    return g


def keras() -> Iterator[Graph]:
    return (make() for make in (keras_images, keras_one_channel, keras_sequences, keras_gru))


def grus() -> Iterator[Graph]:
    """All with recurrent biases that are not zero, which is where the two variants differ most."""
    for after, direction, output in itertools.product((0, 1), ("forward", "reverse", "bidirectional"), (0, 1)):
        g, ways = Graph(20, 5), 2 if direction == "bidirectional" else 1
        initial = g("Expand", weights(ways, 1, 9), g("Concat", [1], g("Shape", "x", end=1), [1], axis=0))
        y = g("GRU", g("Transpose", "x", perm=[1, 0, 2]), weights(ways, 27, 5), weights(ways, 27, 9), weights(ways, 54), "",
              initial, output=output, hidden_size=9, direction=direction, linear_before_reset=after)  # fmt: skip
        g("Transpose", y, perm=[1, 0, 2] if output else [2, 0, 1, 3])
        yield g


def windows() -> Iterator[Graph]:
    for op, sides, _ in itertools.product(("Conv", "ConvTranspose", "MaxPool", "AveragePool"), (1, 2), range(25)):
        kernel, strides = random.integers(1, 4, (2, sides))
        settings: dict[str, Any] = {"kernel_shape": kernel.tolist(), "strides": strides.tolist()}
        if random.random() < 0.3 and (strides <= kernel).all():
            settings["auto_pad"] = str(random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))
        else:
            settings["pads"] = random.integers(0, [*kernel, *kernel]).tolist()
            settings |= (
                {"ceil_mode": int(random.integers(2))}
                if "Pool" in op
                else {"dilations": random.integers(1, 3, sides).tolist()}
            )
            settings |= {"output_padding": random.integers(0, strides).tolist()} if op == "ConvTranspose" else {}
        settings |= {"count_include_pad": int(random.integers(2))} if op == "AveragePool" else {}
        g = Graph(4, *random.integers(5, 10, sides).tolist(), opset=19)
        if "Pool" in op:
            g(op, "x", **settings)
        else:
            g(op, "x", weights(4, 2, *kernel), weights(4), group=2, **settings)
        yield g


def resizes() -> Iterator[Graph]:
    coordinates = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    for rule, rounding, _ in itertools.product(
        coordinates, ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"), range(4)
    ):
        g = Graph(2, *random.integers(2, 9, 2).tolist(), opset=18)
        sizes = g("Concat", g("Shape", "x", end=2), random.integers(1, 20, 2), axis=0)
        g("Resize", "x", "", "", sizes, coordinate_transformation_mode=rule, nearest_mode=rounding)
        yield g


def error(stet: str, graph: Graph, path: Path) -> float:
    onnx.save(graph.model(), path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    x = random.normal(size=(3, *graph.sample)).astype("f")
    return difference(run(stet, path, x), onnxruntime.InferenceSession(path, options).run(None, {"x": x})[0])


def main(stet: str, path: Path) -> int:
    failures = 0
    groups: list[Callable[[], Iterator[Graph]]] = [grus, keras, windows, resizes]
    for group in groups:
        errors = [(error(stet, graph, path), graph) for graph in group()]
        for amount, graph in errors:
            if amount > 1e-5:
                print(f"FAILED by {amount:.1e} on {graph.sample}: {helper.printable_node(graph.nodes[-1])}")
                failures += 1
        print(
            f"{group.__name__}: {len(errors)} graphs, within {max(amount for amount, _ in errors):.1e} of ONNX Runtime"
        )
    return int(failures > 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(sys.argv[1], Path(scratch) / "graph.onnx"))
