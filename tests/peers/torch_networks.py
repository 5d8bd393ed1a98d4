"""PyTorch networks that between them use every pattern that stet imports."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Network(nn.Module):
    """A function of an input and some layers."""

    def __init__(self, function: Callable[..., Tensor], *layers: nn.Module) -> None:
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, *self.layers)


class Learned(nn.Module):
    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.value = nn.Parameter(torch.randn(shape))


def block(inputs: int, outputs: int, stride: int = 1, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, 3, stride, 1, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


def classic(x: Tensor, first: nn.Module, second: nn.Module, hidden: nn.Module, last: nn.Module) -> Tensor:
    x = F.max_pool2d(F.relu(second(F.relu(first((x - 0.1307) / 0.3081)))), 2)
    return F.log_softmax(last(F.dropout(F.relu(hidden(x.view(x.size(0), -1))), 0.5, False)), dim=1)


def residual(x: Tensor, stem: nn.Module, body: nn.Module, down: nn.Module, last: nn.Module) -> Tensor:
    x = stem((x - torch.tensor([0.4, 0.5, 0.6]).view(3, 1, 1)) / torch.tensor([0.2, 0.3, 0.4]).view(3, 1, 1))
    return last(F.adaptive_avg_pool2d(down(F.relu(x + body(x))), 1).flatten(1))


def squeeze_excite(x: Tensor, stem: nn.Module, depthwise: nn.Module, gate: nn.Module, last: nn.Module) -> Tensor:
    x = F.relu6(depthwise(F.hardswish(stem(x))))
    x = x * F.hardsigmoid(gate(x.mean((2, 3), keepdim=True)))
    return last(x.amax((2, 3))).softmax(1)


def activations(x: Tensor, first: nn.Module, slope: nn.Module, norm: nn.Module) -> Tensor:
    x = first(x)
    by_hand = x * F.relu6(x + 3) / 6
    parts = [F.silu(x), F.gelu(x), F.gelu(x, approximate="tanh"), F.leaky_relu(x, 0.2), x.tanh(), x.sigmoid(), by_hand]
    return torch.cat([*parts, slope(x), norm(x), F.elu(x), F.hardtanh(x), F.mish(x), (x > 0.1).float(), -x.abs()], 1)


def shuffle(x: Tensor, stem: nn.Module, half: nn.Module, after: nn.Module) -> Tensor:
    left, right = stem(x).chunk(2, 1)
    x = torch.cat([left, half(right)], 1)
    batch, channels, height, width = x.shape
    x = x.view(batch, 2, channels // 2, height, width).transpose(1, 2).reshape(batch, -1, height, width)
    return F.pixel_shuffle(after(x), 2)


def u_net(x: Tensor, down: nn.Module, up: nn.Module, last: nn.Module) -> Tensor:
    low = down(F.pad(x, (1, 1, 1, 1), "reflect"))
    linear = F.interpolate(low, size=(8, 8), mode="bilinear")
    corners = F.interpolate(low, size=(8, 8), mode="bilinear", align_corners=True)
    parts = [x, up(low), F.interpolate(low, scale_factor=2), linear, corners]
    return F.interpolate(last(F.pad(torch.cat(parts, 1), (0, 1, 2, 0))), size=(11, 5))


def decoder(x: Tensor, widen: nn.Module, up: nn.Module) -> Tensor:
    return up(F.relu(widen(x)).view(-1, 4, 3, 3)).sigmoid()


def pools(x: Tensor, stem: nn.Module) -> Tensor:
    x = stem(x)
    parts = [
        F.max_pool2d(x, 3, 2, ceil_mode=True),
        F.avg_pool2d(x, 3, 2, 1),
        F.avg_pool2d(x, (2, 3), 2, 1, count_include_pad=False),
        F.adaptive_avg_pool2d(x, 2),
        x.amax(1),
        x.sum(2),
        x[:, 1:, ::2, -3:],
        x.flip(3)[:, [2, 0]],
        x.argmax(1).float(),
    ]
    return torch.cat([part.flatten(1) for part in parts], 1)


def attention(x: Tensor, embed: nn.Module, token: Learned, place: Learned, norm: nn.Module, mix: nn.Module) -> Tensor:
    x = embed(x).flatten(2).transpose(1, 2)
    x = torch.cat([token.value.expand(x.shape[0], -1, -1), x], 1) + place.value
    query, key, value = mix(norm(x)).reshape(x.shape[0], 5, 3, 2, 4).permute(2, 0, 3, 1, 4)
    heads = (query @ key.transpose(-2, -1) / 2).softmax(-1) @ value
    return (x + heads.transpose(1, 2).reshape(x.shape))[:, 0]


def each_step(x: Tensor, inner: nn.Module, last: nn.Module) -> Tensor:
    steps = inner(x.reshape(-1, 5)).view(-1, 7, 6)
    return last(steps.mean(1)).squeeze(-1)


def stacked(x: Tensor, conv: nn.Module, gru: nn.Module, last: nn.Module) -> Tensor:
    final = gru(F.relu(conv(x)).permute(2, 0, 1))[1]
    return last(torch.cat([final[-2], final[-1]], 1))


def both_outputs(x: Tensor, first: nn.Module, second: nn.Module) -> Tensor:
    states, final = first(x)
    return second(states, final)[0]


def networks() -> dict[str, tuple[tuple[int, ...], nn.Module]]:
    """Each with the shape of a sample."""
    conv, linear, chain = nn.Conv2d, nn.Linear, nn.Sequential
    sequences = chain(
        nn.Conv1d(3, 6, 3, 2, 1), nn.BatchNorm1d(6), nn.ReLU(), nn.MaxPool1d(2), nn.Conv1d(6, 4, 2, dilation=2),
        nn.AvgPool1d(2), nn.ConvTranspose1d(4, 4, 3, 2), nn.Upsample(scale_factor=2, mode="linear"),
        nn.ConstantPad1d((1, 2), 0.5), nn.Flatten(), linear(68, 3),
    )  # fmt: skip
    up = nn.ConvTranspose2d(4, 2, 3, 2, 1, (1, 0), groups=2)
    return {
        "mlp": (
            (1, 4, 4),
            chain(nn.Flatten(), linear(16, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(), linear(8, 3)),
        ),
        "classic": ((1, 10, 10), Network(classic, conv(1, 4, 3), conv(4, 6, 3), linear(54, 8), linear(8, 5))),
        "residual": ((3, 8, 8), Network(residual, block(3, 4), block(4, 4), block(4, 8, 2), linear(8, 5))),
        "squeeze_excite": (
            (3, 8, 6),
            Network(squeeze_excite, conv(3, 6, 2, padding="same"), block(6, 6, 2, 6), conv(6, 6, 1), linear(6, 4)),
        ),
        "activations": ((5,), Network(activations, linear(5, 6), nn.PReLU(6), nn.LayerNorm(6))),
        "shuffle": ((2, 5, 4), Network(shuffle, block(2, 6), block(3, 3), conv(6, 8, 1))),
        "u_net": ((2, 8, 8), Network(u_net, conv(2, 3, 3, 2), nn.ConvTranspose2d(3, 2, 2, 2), conv(13, 2, 3))),
        "decoder": ((5,), Network(decoder, linear(5, 36), up)),
        "pools": ((2, 8, 6), Network(pools, conv(2, 3, 1))),
        "attention": (
            (3, 4, 4),
            Network(attention, conv(3, 8, 2, 2), Learned(1, 1, 8), Learned(1, 5, 8), nn.LayerNorm(8), linear(8, 24)),
        ),
        "sequences": ((3, 32), sequences),
        "each_step": ((7, 5), Network(each_step, linear(5, 6), linear(6, 1))),
        "gru_last_step": (
            (7, 5),
            Network(lambda x, gru, last: last(gru(x)[0][:, -1]), nn.GRU(5, 6, batch_first=True), linear(6, 3)),
        ),
        "gru_stacked": (
            (3, 9),
            Network(stacked, nn.Conv1d(3, 5, 3), nn.GRU(5, 4, 2, bidirectional=True), linear(8, 3)),
        ),
        "gru_both_outputs": (
            (7, 5),
            Network(both_outputs, nn.GRU(5, 6, batch_first=True), nn.GRU(6, 6, batch_first=True)),
        ),
    }
