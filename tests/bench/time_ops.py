"""Times each float op in stet and in PyTorch, on one thread, at a small size and a large one.

    time_ops.py PROGRAM [PATTERN]

PROGRAM is the build of time_ops.c. The two take turns on one core, and each keeps its best turn in CPU time. PyTorch
gets images in both of its layouts, and keeps the faster. Where it would only make a view, it makes the copy that stet
does. Both start the backward pass by copying the result's gradient, which stands for the op that would have written it.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

TURNS = 6
TURN_SECONDS = 0.015  # long enough that the first call, which finds the caches cold, counts for little
# Batch, side and channels of an image; rows and width of a matrix.
SIZES = {
    "small": {"n": 4, "s": 12, "c": 16, "r": 32, "w": 64},
    "large": {"n": 16, "s": 44, "c": 32, "r": 1024, "w": 384},
}
IMAGE, ROWS = "xn,s,s,c", "xr,w"


@dataclass
class Case:
    name: str  # time_ops.c's op, then perhaps a slash and a variant
    operands: str  # as time_ops.c takes them, with the letters of SIZES
    torch: Callable[..., Tensor]
    channels_first: bool = False


def gru(x: Tensor, *weights: Tensor) -> Tensor:
    state = x.new_zeros(1, len(x), weights[1].shape[1])
    return torch.gru(x, state, weights, True, 1, 0.0, True, False, True)[0]


def on_images(name: str, op: Callable[..., Tensor], **options: Any) -> list[Case]:
    call = partial(op, **options)
    return [Case(name, IMAGE, call, True), Case(f"{name}/3-channels", "xn,2*s,2*s,3", call, True)]


BINARY: dict[str, Callable[..., Tensor]] = {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "divide": torch.div,
}
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
UNARY: dict[str, Callable[..., Tensor]] = {
    "relu": F.relu,
    "relu6": F.relu6,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "swish": F.silu,
    "hard_sigmoid": F.hardsigmoid,
    "hard_swish": F.hardswish,
    "gelu": F.gelu,
    "scale": lambda x: 2 * x + 1,
    "leaky_relu": lambda x: F.leaky_relu(x, 0.1),
    "dropout": lambda x: F.dropout(x, 0.25),
}
CASES = [
    Case("linear", f"{ROWS} xw,w xw", F.linear),
    Case("conv1d", "xn,8*s,c xc,3,c xc", partial(F.conv1d, padding=1), True),
    Case("conv2d", f"{IMAGE} xc,3,3,c xc", partial(F.conv2d, padding=1), True),
    Case(
        "conv2d_depthwise",
        f"{IMAGE} xc,3,3,1 xc",
        lambda x, w, b: F.conv2d(x, w, b, padding=1, groups=len(w)),
        True,
    ),
    Case("conv2d_transpose", "xn,s,s,c xc,2,2,c xc", partial(F.conv_transpose2d, stride=2), True),
    Case("gru", "xn,s,c x12*c,c x12*c,4*c x12*c x12*c", gru),
    *(Case(name, f"{IMAGE} {IMAGE}", op) for name, op in BINARY.items()),
    Case("add/bias", f"{IMAGE} xc", torch.add),
    Case("add/3-channels", "xn,2*s,2*s,3 x3", torch.add),
    Case("multiply/channel-gates", f"{IMAGE} xn,1,1,c", torch.mul),
    Case("multiply/pixel-gates", f"{IMAGE} xn,s,s,1", torch.mul),
    Case("multiply/3-channels", "xn,2*s,2*s,3 xn,2*s,2*s,1", torch.mul),
    Case("matmul", f"{ROWS} xw,w", torch.matmul),
    Case("matmul/batches", "xn,4,s,c xn,4,c,s", torch.matmul),
    *(
        Case(name, f"{IMAGE} {IMAGE}", getattr(torch, "eq" if name == "equal" else name))
        for name in COMPARISONS
    ),
    *(Case(name, IMAGE, op) for name, op in UNARY.items()),
    Case("prelu", f"{IMAGE} xc", F.prelu, True),
    Case(
        "batch_norm",
        f"{IMAGE} xc xc sc sc",
        lambda x, g, b, mean, var: F.batch_norm(x, mean, var, g, b, True),
        True,
    ),
    Case("layer_norm", f"{ROWS} xw xw", lambda x, g, b: F.layer_norm(x, g.shape, g, b)),
    Case("layer_norm/short-rows", f"{IMAGE} xc xc", lambda x, g, b: F.layer_norm(x, g.shape, g, b)),
    Case("softmax", ROWS, lambda x: x.softmax(-1)),
    Case("softmax/10-classes", "x8*r,10", lambda x: x.softmax(-1)),
    Case("softmax_inner", IMAGE, lambda x: x.softmax(1)),
    *on_images("max_pool", F.max_pool2d, kernel_size=2),
    *on_images("max_pool_overlapping", F.max_pool2d, kernel_size=3, stride=2, padding=1),
    *on_images("average_pool", F.avg_pool2d, kernel_size=2),
    *on_images("adaptive_max_pool", F.adaptive_max_pool2d, output_size=7),
    *on_images("adaptive_average_pool", F.adaptive_avg_pool2d, output_size=7),
    *on_images("global_max_pool", F.adaptive_max_pool2d, output_size=1),
    *on_images("global_average_pool", F.adaptive_avg_pool2d, output_size=1),
    *on_images("nearest", F.interpolate, scale_factor=2),
    *on_images("bilinear", F.interpolate, scale_factor=2, mode="bilinear"),
    *on_images("pad2d", F.pad, pad=(1, 1, 1, 1)),
    *on_images("pad2d_reflect", F.pad, pad=(1, 1, 1, 1), mode="reflect"),
    Case("mean", ROWS, lambda x: x.mean(-1)),
    Case("argmax", ROWS, lambda x: x.argmax(-1)),
    Case("reshape", IMAGE, lambda x: x.reshape(len(x), 4, -1).clone()),
    Case("flatten", IMAGE, lambda x: x.flatten(1).clone()),
    Case("transpose", IMAGE, lambda x: x.permute(0, 3, 1, 2).contiguous()),
    Case("slice", IMAGE, lambda x: x[:, :, 1:-1].contiguous()),
    Case("split", IMAGE, lambda x: [part.contiguous() for part in x.chunk(2, -1)][1]),
    Case("gather", f"{IMAGE} is", lambda x, indices: x.index_select(1, indices)),
    Case("concat", f"{IMAGE} {IMAGE}", lambda a, b: torch.cat((a, b), -1)),
    Case("fill", IMAGE, lambda x: torch.full_like(x, 2)),
    Case("cross_entropy", f"{ROWS} ir", F.cross_entropy),
    Case("mse", f"{ROWS} {ROWS}", F.mse_loss),
]

Timer = Callable[[int], float]  # the seconds that so many calls take


def torch_timers(
    case: Case, operands: list[tuple[str, list[int]]], count: int, contiguous: bool
) -> dict[str, Timer]:
    x = []
    for kind, shape in operands:
        tensor = (
            torch.randint(8, shape)
            if kind == "i"
            else torch.ones(shape)
            if kind == "s"
            else 2 * torch.rand(shape) - 1
        )
        if case.channels_first and tensor.ndim > 2:
            tensor = tensor.movedim(-1, 1)
        x.append((tensor.contiguous() if contiguous else tensor).requires_grad_(kind == "x"))
    y = case.torch(*x)
    assert y.numel() == count, f"{case.name}: the results differ in size"
    dy = torch.rand_like(y, dtype=torch.float32)

    def timer(backward: bool, calls: int) -> float:
        start = time.thread_time()
        for _ in range(calls):
            result = case.torch(*x)
            if backward:
                result.backward(dy.clone())
                for tensor in x:
                    tensor.grad = None
        return time.thread_time() - start

    return {
        name: partial(timer, name == "both")
        for name in (["forward", "both"] if y.requires_grad else ["forward"])
    }


def best_seconds(timers: list[Timer]) -> list[float]:
    calls = [max(1, int(TURN_SECONDS / timer(1))) for timer in timers]
    turns = [[timer(count) / count for timer, count in zip(timers, calls, strict=True)] for _ in range(TURNS)]
    return [min(times) for times in zip(*turns, strict=True)]


def main(program: str, pattern: str = "*") -> int:
    torch.set_num_threads(1)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # stet inherits it, so both meet the same caches
    stet = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(*words: str | int) -> float:
        assert stet.stdin and stet.stdout
        print(*words, file=stet.stdin, flush=True)
        return float(stet.stdout.readline() or sys.exit(2))

    cases = [case for case in CASES if fnmatch(case.name, pattern) or case.name.startswith(f"{pattern}/")]
    slower = []
    print(f"{'':39}{'forward, µs':>28}{'forward and backward, µs':>28}")
    print(f"{'':39}" + 2 * f"{'stet':>10}{'PyTorch':>10}{'ratio':>8}")
    for case in cases:
        for size, letters in SIZES.items():
            operands = [
                (text[0], list(eval(f"[{text[1:]}]", dict(letters)))) for text in case.operands.split()
            ]
            count = int(
                ask(
                    "load",
                    case.name.split("/")[0],
                    *(kind + ",".join(map(str, shape)) for kind, shape in operands),
                )
            )
            layouts = [
                torch_timers(case, operands, count, contiguous)
                for contiguous in {True, not case.channels_first}
            ]
            line = f"{case.name:33} {size}"
            for kind in layouts[0]:
                ours, *theirs = best_seconds([partial(ask, kind), *(timers[kind] for timers in layouts)])
                line += f"{ours * 1e6:10.1f}{min(theirs) * 1e6:10.1f}{ours / min(theirs):8.2f}"
                if ours > min(theirs):
                    slower.append(f"{case.name} ({size}, {kind}): {ours / min(theirs):.2f}")
            print(line, flush=True)
    stet.communicate()
    print(
        f"{len(slower)} timings of {len(cases)} cases are slower than PyTorch {torch.__version__}'s",
        *slower,
        sep="\n",
    )
    return 1 if slower or not cases else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
