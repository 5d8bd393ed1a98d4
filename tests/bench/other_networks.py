"""Networks that the kernels were not tuned on, for $BENCH_NETWORKS. stet reads them as ONNX files."""

from networks import (
    BN,
    DEPTHWISE,
    FLATTEN,
    GLOBAL_POOL,
    MAX_POOL,
    RELU,
    conv,
    linear,
    separable,
)

NETWORKS = {
    "tabular": ((13,), [linear(24), RELU, linear(12), RELU, linear(3)]),
    "odd_channels": ((3, 30, 30), [conv(20), BN, RELU, conv(27), BN, RELU, MAX_POOL, conv(45), BN, RELU,
                                   GLOBAL_POOL, linear(7)]),
    "lenet": ((1, 28, 28), [conv(6, (5, 5), bias=True), RELU, MAX_POOL, conv(16, (5, 5), bias=True), RELU, MAX_POOL,
                            FLATTEN, linear(120), RELU, linear(10)]),
    "large_image": ((3, 128, 128), [conv(12, (5, 5), 2), BN, RELU, *separable(24, 2), conv(DEPTHWISE, (5, 5)), BN, RELU,
                                    conv(40, (1, 1)), BN, RELU, GLOBAL_POOL, linear(5)]),
    "long_gru": ((200, 9), [("gru_last_step", 40), linear(6)]),
}
