"""Runs ONNX's own node tests, from the installed onnx package, through stet: import_node_tests.py STET [-v].

A model has one input and one output, so the test's other inputs become constants, and each output is checked in
turn. A test runs in three forms: with its first axis as a fixed batch, as a free batch, and with the whole input as
one sample. It is wrong if any form gives other outputs, and else passes if one form runs. A refusal must name
one of the limits in docs/onnx-import.md.
"""

import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from import_tools import Refused, difference, run
from onnx import TensorProto, helper, numpy_helper

BOUND = 1e-4
TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
OLDEST_OPSET = 11
FORMS = ("sample", "fixed", "free")
LACKS_OP = "ops that stet does not import"
LIMITS = re.compile(
    f"{LACKS_OP}|standard ops|its opset is|element type number|not tensors|the limit (is|of) 6|would be empty"
    "|sample 0 holds a value that is not finite|must not depend on the model's input|does not fold|only on constants"
    "|folds it only|does not compute its output|one or two spatial axes|no dilations|one image or sequence"
    "|attribute 'seed'|needs one slope|second input is one number|indexes the first axis alone|select_last_index"
    r"|\(Resize\): stet|mode='wrap'|stet casts activations only"
)


def arrays(folder: Path, kind: str, count: int) -> list[np.ndarray]:
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb")) for i in range(count)]


def with_one_end(test: onnx.ModelProto, inputs: list[np.ndarray], output: int, form: str) -> onnx.ModelProto:
    """The test as a model from "stet_input" to "stet_output". The input is its first, if that holds floats."""
    model = onnx.ModelProto()
    model.CopyFrom(test)
    graph, nodes = model.graph, []
    names = [given.name for given in graph.input]
    shape: list[int | str] = [1]
    if inputs and inputs[0].dtype.kind == "f" and inputs[0].size:
        sizes = inputs[0].shape
        shape = {"sample": [1, *sizes], "fixed": [*sizes], "free": ["batch", *sizes[1:]]}[form]
        if form == "sample":
            graph.initializer.append(numpy_helper.from_array(np.array(sizes, np.int64), "stet_own_shape"))
            nodes.append(helper.make_node("Reshape", ["stet_input", "stet_own_shape"], [names[0]]))
        else:
            nodes.append(helper.make_node("Identity", ["stet_input"], [names[0]]))
        names, inputs = names[1:], inputs[1:]
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in zip(names, inputs, strict=True))
    # Adding zeros that follow from the input shows a result that is folded to a constant.
    nodes += [
        *graph.node,
        helper.make_node("Cast", [graph.output[output].name], ["stet_as_float"], to=TensorProto.FLOAT),
    ]
    if form == "sample":
        graph.initializer.append(numpy_helper.from_array(np.array([1, -1]), "stet_one_row"))
        nodes += [
            helper.make_node("Reshape", ["stet_input", "stet_one_row"], ["stet_row"]),
            helper.make_node("Less", ["stet_row", "stet_row"], ["stet_false"]),
            helper.make_node("Cast", ["stet_false"], ["stet_zeros"], to=TensorProto.FLOAT),
            helper.make_node("ReduceMean", ["stet_zeros"], ["stet_zero"], keepdims=0),
            helper.make_node("Add", ["stet_as_float", "stet_zero"], ["stet_output"]),
        ]
    else:
        nodes.append(helper.make_node("Identity", ["stet_as_float"], ["stet_output"]))
    for field in ("node", "input", "output"):
        graph.ClearField(field)
    graph.node.extend(nodes)
    graph.input.append(helper.make_tensor_value_info("stet_input", TensorProto.FLOAT, shape))
    graph.output.append(helper.make_tensor_value_info("stet_output", TensorProto.FLOAT, None))
    return model


def raise_opset(test: onnx.ModelProto) -> None:
    """An op that has not changed since an early opset is tested at that one."""
    for opset in test.opset_import:
        if not opset.domain and opset.version < OLDEST_OPSET:
            since = [onnx.defs.get_schema(node.op_type, OLDEST_OPSET).since_version for node in test.graph.node]
            opset.version = OLDEST_OPSET if max(since) <= opset.version else opset.version


def errors(stet: str, folder: Path, form: str, path: Path) -> Iterator[float]:
    test = onnx.load(folder / "model.onnx")
    if not all(end.type.HasField("tensor_type") for end in [*test.graph.input, *test.graph.output]):
        raise Refused("the test's inputs or outputs are not tensors")
    raise_opset(test)
    inputs = arrays(folder / "test_data_set_0", "input", len(test.graph.input))
    has_data = bool(inputs) and inputs[0].dtype.kind == "f" and inputs[0].size > 0
    if form != "sample" and not (has_data and inputs[0].ndim):
        raise Refused("the test has no batch")
    x = inputs[0].astype(np.float32) if has_data else np.zeros((), np.float32)
    # Every test of a layer norm also asks for its optional statistics.
    outputs = 1 if test.graph.node[-1].op_type == "LayerNormalization" else len(test.graph.output)
    for index, expected in enumerate(arrays(folder / "test_data_set_0", "output", outputs)):
        onnx.save(with_one_end(test, inputs, index, form), path)
        actual = run(stet, path, x[None] if form == "sample" else x)
        if actual.shape != expected.shape and actual.shape[0] == 1:
            actual = actual[0]  # stet adds the batch's axis where the output lacks it
        # stet computes in float32 where the test rounds to 16 bits.
        rounding = 2.0**-7 if "bfloat16" in expected.dtype.name else 2.0**-9 if expected.dtype == np.float16 else 0
        yield max(difference(actual, expected) - rounding, 0)


def outcome(stet: str, folder: Path, path: Path) -> tuple[str, str]:
    causes = []
    for form in FORMS:
        try:
            worst = max(errors(stet, folder, form, path))
        except Refused as refusal:
            causes.append(str(refusal).replace(str(path), ""))
            if LACKS_OP in causes[0]:
                return "refused", causes[0]
            continue
        if worst > BOUND:
            return "wrong", f"by {worst:.1e} in the form '{form}'"
    if len(causes) < len(FORMS):
        return "passed", ""
    return "refused" if LIMITS.search(causes[0]) else "unexplained", causes[0]


def main(stet: str, verbose: bool) -> int:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for folder in sorted(TESTS.iterdir()):
            result, cause = outcome(stet, folder, Path(scratch) / "test.onnx")
            counts[result] += 1
            counts["unsupported"] += LACKS_OP in cause
            if verbose or result in ("wrong", "unexplained"):
                print(result, folder.name, cause)
    print(
        f"ONNX {onnx.__version__}'s node tests: {counts['passed']} passed, {counts['refused']} refused "
        f"({counts['unsupported']} for an op that stet lacks), {counts['wrong']} wrong"
    )
    return int(counts["wrong"] + counts["unexplained"] > 0 or counts["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], "-v" in sys.argv))
