"""PyTorch's ops in stet's layout, for the op table's expressions. Padding is (top, bottom, left, right)."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def channels_first(op: Callable[..., Tensor], x: Tensor, *arguments: Any, **options: Any) -> Tensor:
    return op(x.movedim(-1, 1), *arguments, **options).movedim(1, -1)


def pad2d(x: Tensor, pad: Sequence[int], **options: Any) -> Tensor:
    top, bottom, left, right = pad
    return channels_first(F.pad, x, (left, right, top, bottom), **options)


def conv2d(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, pad: Sequence[int] = (0, 0, 0, 0), **options: Any
) -> Tensor:
    return channels_first(F.conv2d, pad2d(x, pad), weight.movedim(-1, 1), bias, **options)


def conv1d(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, pad: Sequence[int] = (0, 0), **options: Any
) -> Tensor:
    return channels_first(F.conv1d, F.pad(x, (0, 0, *pad)), weight.movedim(-1, 1), bias, **options)


def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    trim: Sequence[int] = (0, 0, 0, 0),
    groups: int = 1,
    **options: Any,
) -> Tensor:
    # [out, height, width, in / groups] -> [in, out / groups, height, width]
    weight = weight.unflatten(0, (groups, -1)).permute(0, 4, 1, 2, 3).flatten(0, 1)
    y = channels_first(F.conv_transpose2d, x, weight, bias, groups=groups, **options)
    return pad2d(y, [-side for side in trim])


def batch_norm(x: Tensor, norm: Sequence[Tensor], live: bool = False, **options: Any) -> Tensor:
    gamma, beta, mean, variance = norm
    return channels_first(F.batch_norm, x, mean, variance, gamma, beta, training=live, **options)


def first_state(x: Tensor, hidden: int, initial: Tensor | None) -> Tensor:
    return x.new_zeros(len(x), hidden) if initial is None else initial.expand(len(x), hidden)


def gru(
    x: Tensor,
    w: Tensor,
    u: Tensor,
    b: Tensor | None = None,
    c: Tensor | None = None,
    initial: Tensor | None = None,
) -> Tensor:
    hidden = u.shape[1]
    layer = torch.nn.GRU(w.shape[1], hidden, bias=b is not None, batch_first=True)
    named = {"weight_ih_l0": w, "weight_hh_l0": u, "bias_ih_l0": b, "bias_hh_l0": c}
    parameters = {name: tensor for name, tensor in named.items() if tensor is not None}
    return torch.func.functional_call(layer, parameters, (x, first_state(x, hidden, initial)[None]))[0]


def gru_reset_before(
    x: Tensor, w: Tensor, u: Tensor, b: Tensor, c: Tensor, initial: Tensor | None = None
) -> Tensor:
    """PyTorch lacks this variant, so it is written out, and PyTorch differentiates it."""
    (ur, uz, un), (cr, cz, cn) = u.chunk(3), c.chunk(3)
    h = first_state(x, u.shape[1], initial)
    states = []
    for step in F.linear(x, w, b).unbind(1):
        xr, xz, xn = step.chunk(3, -1)
        r = torch.sigmoid(xr + F.linear(h, ur, cr))
        z = torch.sigmoid(xz + F.linear(h, uz, cz))
        h = torch.lerp(torch.tanh(xn + F.linear(r * h, un, cn)), h, z)
        states.append(h)
    return torch.stack(states, 1)
