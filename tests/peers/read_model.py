"""Runs a stet integer model with NumPy, by docs/file-format.md and docs/integer-ops.md alone.

read_model.py model.safetensors codes_in.npy codes_out.npy
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt, prod
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Array: TypeAlias = NDArray[np.int64]


@dataclass
class Value:
    """One sample's codes."""

    codes: Array
    shift: int

    @property
    def steps(self) -> Array:
        return self.codes - self.shift


class Layer:
    """A layer's output port, and its settings as attributes."""

    def __init__(self, entry: dict[str, Any], file: Any) -> None:
        self.op, self.reads, port = entry["op"], entry["reads"], entry["output"]
        self.shape, self.shift, self.low, self.high = (port[key] for key in ("shape", "shift", "low", "high"))
        self.settings = {name: setting(form, file) for name, form in entry.get("settings", {}).items()}

    def __getattr__(self, name: str) -> Any:
        return self.settings.get(name, 0)

    def finish(self, steps: Array) -> Array:
        return np.clip(steps + self.shift, self.low, self.high)


def setting(form: Any, file: Any) -> Any:
    if not isinstance(form, dict):
        return form
    stored = file.get_tensor(form["tensor"])
    if "packed" not in form:
        return stored.astype(np.int64)
    bits, shape = form["packed"]["bits"], form["packed"]["shape"]
    worth = 1 << np.arange(bits)
    worth[-1] *= -1 if form["packed"]["signed"] else 1
    return np.unpackbits(stored, count=prod(shape) * bits, bitorder="little").reshape(*shape, bits) @ worth


def round_shift(v: Any, n: Any) -> Any:
    return (v + (1 << n >> 1)) >> n


def rescale(v: Any, multiplier: Any, right_shift: Any) -> Any:
    return round_shift(v * multiplier, right_shift)


def taps(size: int, count: int, kernel: int, stride: int, dilation: int, pad: int, spread: int) -> Array:
    """[count, kernel]: the input that each tap reads, or `size` for real zero."""
    place, rest = np.divmod(np.arange(count)[:, None] * stride + np.arange(kernel) * dilation - pad, spread)
    return np.where((rest == 0) & (place >= 0) & (place < size), place, size)


def conv(layer: Layer, x: Value) -> Array:
    height, width, (_, channels, groups) = layer.geometry[:7], layer.geometry[7:14], layer.geometry[14:]
    padded = np.pad(x.steps.reshape(height[0], width[0], groups, -1), [(0, 1), (0, 1), (0, 0), (0, 0)])
    windows = padded[taps(*height)][:, :, taps(*width)]
    weights = layer.weights.reshape(channels, -1) - layer.weight_shifts[:, None]
    sums = np.einsum(
        "yixjgc,goijc->yxgo", windows, weights.reshape(groups, channels // groups, height[2], width[2], -1)
    )
    return layer.finish(
        rescale(sums.reshape(-1, channels) + layer.bias, layer.multipliers, layer.right_shifts)
    )


def add(layer: Layer, a: Value, b: Value) -> Array:
    return layer.finish(
        round_shift(a.steps * layer.multiplier + b.steps * layer.b_multiplier, layer.right_shift)
    )


def multiply(layer: Layer, a: Value, b: Value) -> Array:
    return layer.finish(rescale(a.steps * b.steps, layer.multiplier, layer.right_shift))


def matmul(layer: Layer, a: Value, b: Value) -> Array:
    return layer.finish(rescale(a.steps @ b.steps, layer.multiplier, layer.right_shift))


def compare(layer: Layer, a: Value, b: Value) -> Array:
    return np.take(layer.outcomes, 1 + np.sign(layer.table[a.codes] - 2 * b.codes))


def per_channel(layer: Layer, x: Value) -> Array:
    below, above, offset, right_shift = layer.lines
    return layer.finish((x.steps * np.where(x.steps < 0, below, above) + offset) >> right_shift)


def divide(layer: Layer, a: Value, b: Value) -> Array:
    quotient = rescale(a.steps * layer.table[b.codes], layer.multiplier, layer.right_shift)
    return layer.finish(quotient + np.where(b.steps == 0, 256 * a.steps, 0))


def windows(size: int, count: int, kernel: int, stride: int, padding: int) -> list[slice]:
    if kernel:
        return [slice(max(i * stride - padding, 0), i * stride - padding + kernel) for i in range(count)]
    return [slice(i * size // count, ((i + 1) * size + count - 1) // count) for i in range(count)]


def pool(layer: Layer, values: Array, reduce: Callable[[Array], Array]) -> Array:
    """`reduce` takes [images, height, width, channels] to [images, channels]."""
    images = values.reshape(-1, layer.rows[0], layer.columns[0], layer.channels)
    return np.stack(
        [reduce(images[:, y, x]) for y in windows(*layer.rows) for x in windows(*layer.columns)], 1
    )


def average_pool(layer: Layer, x: Value) -> Array:
    def average(window: Array) -> Array:
        pair = layer.rescales[window.shape[1] - layer.smallest[0], window.shape[2] - layer.smallest[1]]
        return layer.finish(rescale(window.sum((1, 2)), *pair))

    return pool(layer, x.steps, average)


def softmax(layer: Layer, x: Value) -> Array:
    weight = layer.table[x.codes.max(layer.axis, keepdims=True) - x.codes]
    share = 2**61 // weight.sum(layer.axis, keepdims=True)
    return layer.finish(rescale(weight * share >> 31, layer.multiplier, layer.right_shift))


def layer_norm(layer: Layer, x: Value) -> Array:
    def normalised(q: Array) -> Array:
        n, total = len(q), int(q.sum())
        spread = n * int(q @ q) - total**2
        root = isqrt((spread << layer.spread_shift) + layer.epsilon_root**2)
        slope: int = 2**layer.z_shift // root if spread else 0
        return q * slope - slope * total // n

    z = np.apply_along_axis(normalised, -1, x.codes)
    return layer.finish(((z * layer.gains >> 32) + layer.offsets) >> 8)


def rearrange(layer: Layer, x: Value) -> Array:
    axes, used = [], 0
    for count, indexed in zip(layer.counts, layer.indexed, strict=True):
        axes.append(layer.indices[used : used + count] if indexed else np.arange(count))
        used += count * indexed
    indices = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
    picked = x.steps.ravel()[layer.start + indices.clip(0) @ layer.strides]
    return np.where((indices < 0).any(-1), layer.fill, layer.finish(rescale(picked, *layer.rescale)))


def concat(layer: Layer, *parts: Value) -> Array:
    steps = [rescale(part.steps, *layer.rescales[2 * i : 2 * i + 2]) for i, part in enumerate(parts)]
    return layer.finish(np.concatenate(steps, layer.axis))


def interpolate(layer: Layer, x: Value) -> Array:
    v = x.steps << 8
    for axis in (axis for axis in (v.ndim - 3, v.ndim - 4, v.ndim - 2) if axis > 0):
        n, m = v.shape[axis], layer.shape[axis]
        i = np.arange(m)
        top, bottom = (
            (i * (n - 1), max(m - 1, 1)) if layer.align_corners else (((2 * i + 1) * n - m).clip(0), 2 * m)
        )
        weight = round_shift((top % bottom << 16) // bottom, 1).reshape(m, *[1] * (v.ndim - axis - 1))
        first, second = v.take(top // bottom, axis), v.take(np.minimum(top // bottom + 1, n - 1), axis)
        v = first + round_shift((second - first) * weight, 15)
    return layer.finish(rescale(v, *layer.rescale))


def tanh(v: Array) -> Array:
    a, e = np.minimum(abs(v), 2**17), np.full_like(v, 2148)
    for k in (-15596, 26873, 65480):
        e = k + (e * (a >> 3) >> 12)
    e = (e >> 2) * a >> 13
    for _ in range(2):
        e = 2 * e - ((e >> 3) ** 2 >> 12)
    return np.copysign(np.minimum((e + 4) >> 3, 2**15), v).astype(np.int64)


def gru(layer: Layer, x: Value, initial: Value | None = None) -> Array:
    def term(side: str, v: Array) -> Any:
        """[gate, hidden]"""
        weights, shifts, multipliers, right_shifts, bias = (
            layer.settings[f"{side}.{name}"]
            for name in ("weights", "weight_shifts", "multipliers", "right_shifts", "bias")
        )
        sums = (weights - shifts[:, None]) @ v
        return (rescale(sums, multipliers, right_shifts).clip(-(2**28), 2**28) + bias).reshape(3, -1)

    start = (
        rescale(initial.steps.ravel(), *layer.from_initial) if initial else np.zeros(layer.hidden, np.int64)
    )
    states, direction = [layer.finish(start)], -1 if layer.reverse else 1
    for row in x.steps[0, ::direction]:
        h = states[-1] - layer.shift
        given, recurrent = term("input", row), term("state", h)
        r, z = (2**15 + tanh((given + recurrent)[:2] >> 1)) >> 1
        reset = (
            term("state", round_shift(r * h, 15))[2]
            if layer.reset_before
            else round_shift(r * recurrent[2], 15)
        )
        fresh = rescale((2**15 - z) * tanh(given[2] + reset), *layer.to_state).clip(-(2**28), 2**28)
        states.append(layer.finish(round_shift(fresh + z * h, 15)))
    return states[-1] if layer.last_step else np.stack(states[1:][::direction])


OPS: dict[str, Callable[..., Array]] = {
    "constant": lambda layer: layer.codes,
    "fill": lambda layer, *_: np.full(layer.shape, layer.code),
    "copy": lambda layer, x: x.codes,
    "table": lambda layer, x: layer.codes[x.codes],
    "max_pool": lambda layer, x: pool(layer, x.codes, lambda window: window.max((1, 2))),
    "argmax": lambda layer, x: pool(layer, x.codes, lambda window: window[:, 0].argmax(1)),
}
OPS |= {"add": add, "multiply": multiply, "divide": divide, "compare": compare, "per_channel": per_channel}
OPS |= {"matmul": matmul, "conv": conv, "average_pool": average_pool, "softmax": softmax, "gru": gru}
OPS |= {"layer_norm": layer_norm, "rearrange": rearrange, "concat": concat, "interpolate": interpolate}


def run(path: Path, samples: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """From input codes to output codes, with the batch axis first."""
    with safe_open(path, "numpy") as file:
        graph = json.loads(file.metadata()["graph"])
        layers = [Layer(entry, file) for entry in graph["layers"]]
    outputs = []
    for sample in samples:
        values = [Value(sample.astype(np.int64).reshape(graph["input"]["shape"]), graph["input"]["shift"])]
        for layer in layers:
            codes = OPS[layer.op](layer, *(values[index] for index in layer.reads))
            values.append(Value(codes.reshape(layer.shape), layer.shift))
        outputs.append(values[-1].codes)
    return np.concatenate(outputs).astype(np.uint8)


if __name__ == "__main__":
    np.save(sys.argv[3], run(Path(sys.argv[1]), np.load(sys.argv[2])))
