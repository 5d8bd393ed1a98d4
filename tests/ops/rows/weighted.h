// Linear layers and convolutions, alone and with a batch norm or a ReLU. Their bound is half a step, plus the
// rounding of the bias.
#define WITH_BIAS 0.55

ROW(linear, WITH_BIAS, stet_linear(x[0], x[1], x[2]), "F.linear(*x)",
    {DATA(5, 37), WEIGHT(19, 37), PARAMETER(19)})
ROW(linear_without_bias, ROUNDED, stet_linear(x[0], x[1], NULL), "F.linear(*x)",
    {DATA(1, 131), WEIGHT(67, 131)})
ROW(linear_to_one_output, WITH_BIAS, stet_linear(x[0], x[1], x[2]), "F.linear(*x)",
    {DATA(9, 3), WEIGHT(1, 3), PARAMETER(1)})
ROW(linear_on_a_sequence, WITH_BIAS, stet_linear(x[0], x[1], x[2]), "F.linear(*x)",
    {DATA(3, 7, 10), WEIGHT(33, 10), PARAMETER(33)})
ROW(linear_large, WITH_BIAS, stet_linear(x[0], x[1], x[2]), "F.linear(*x)",
    {DATA(131, 150), WEIGHT(130, 150), PARAMETER(130)})
ROW(linear_relu, WITH_BIAS, stet_relu(stet_linear(x[0], x[1], x[2])), "F.relu(F.linear(*x))",
    {DATA(7, 21), WEIGHT(17, 21), PARAMETER(17)})

ROW(conv2d, WITH_BIAS, CONV(conv2d, 0), "conv2d(*x)", {DATA(3, 7, 6, 5), WEIGHT(7, 3, 3, 5), PARAMETER(7)})
ROW(conv2d_from_1_channel, WITH_BIAS, CONV(conv2d, .same = true), "conv2d(*x, pad=(1, 1, 1, 1))",
    {DATA(3, 9, 11, 1), WEIGHT(16, 3, 3, 1), PARAMETER(16)})
ROW(conv2d_from_3_channels, WITH_BIAS, CONV(conv2d, {2}, .padding = {2, 2, 2, 2}),
    "conv2d(*x, stride=2, pad=(2, 2, 2, 2))", {DATA(2, 11, 10, 3), WEIGHT(9, 5, 5, 3), PARAMETER(9)})
ROW(conv2d_uneven_padding_and_stride, ROUNDED, CONV(conv2d, {2, 3}, .padding = {0, 2, 3, 1}),
    "conv2d(*x, stride=(2, 3), pad=(0, 2, 3, 1))", {DATA(3, 8, 9, 6), WEIGHT(5, 3, 2, 6)})
ROW(conv2d_same_with_an_even_kernel, WITH_BIAS, CONV(conv2d, .same = true), "conv2d(*x, pad=(1, 2, 0, 1))",
    {DATA(2, 5, 6, 4), WEIGHT(3, 4, 2, 4), PARAMETER(3)})
ROW(conv2d_dilated, WITH_BIAS, CONV(conv2d, {1, 2}, {2, 3}, {2, 1, 0, 3}),
    "conv2d(*x, stride=(1, 2), dilation=(2, 3), pad=(2, 1, 0, 3))",
    {DATA(2, 8, 11, 7), WEIGHT(18, 3, 3, 7), PARAMETER(18)})
ROW(conv2d_pointwise, WITH_BIAS, CONV(conv2d, 0), "conv2d(*x)",
    {DATA(2, 3, 5, 67), WEIGHT(70, 1, 1, 67), PARAMETER(70)})
ROW(conv2d_stride_past_the_kernel, WITH_BIAS, CONV(conv2d, {3}), "conv2d(*x, stride=3)",
    {DATA(2, 8, 9, 8), WEIGHT(16, 1, 1, 8), PARAMETER(16)})
ROW(conv2d_over_64_channels, WITH_BIAS, CONV(conv2d, .same = true), "conv2d(*x, pad=(1, 1, 1, 1))",
    {DATA(2, 3, 2, 65), WEIGHT(81, 3, 3, 65), PARAMETER(81)})
ROW(conv2d_kernel_past_the_image, WITH_BIAS, CONV(conv2d, .same = true), "conv2d(*x, pad=(2, 2, 2, 2))",
    {DATA(4, 2, 1, 3), WEIGHT(5, 5, 5, 3), PARAMETER(5)})
ROW(conv2d_grouped, WITH_BIAS, CONV(conv2d, {2, 1}, .padding = {1, 0, 1, 1}, .groups = 3),
    "conv2d(*x, stride=(2, 1), pad=(1, 0, 1, 1), groups=3)",
    {DATA(3, 6, 5, 15), WEIGHT(21, 3, 3, 5), PARAMETER(21)})
ROW(conv2d_groups_of_one_output, WITH_BIAS, CONV(conv2d, .groups = 4), "conv2d(*x, groups=4)",
    {DATA(2, 5, 5, 12), WEIGHT(4, 2, 2, 3), PARAMETER(4)})
ROW(conv2d_depthwise, WITH_BIAS, CONV(conv2d, .same = true, .groups = 19),
    "conv2d(*x, pad=(1, 1, 1, 1), groups=19)", {DATA(3, 6, 7, 19), WEIGHT(19, 3, 3, 1), PARAMETER(19)})
ROW(conv2d_depthwise_strided_and_dilated, ROUNDED, CONV(conv2d, {2}, {1, 2}, {2, 1, 0, 2}, .groups = 70),
    "conv2d(*x, stride=2, dilation=(1, 2), pad=(2, 1, 0, 2), groups=70)",
    {DATA(2, 7, 8, 70), WEIGHT(70, 5, 3, 1)})
ROW(conv2d_depthwise_multiplier, WITH_BIAS, CONV(conv2d, {2}, .same = true, .groups = 5),
    "conv2d(*x, stride=2, pad=(1, 1, 1, 1), groups=5)",
    {DATA(3, 7, 6, 5), WEIGHT(15, 3, 3, 1), PARAMETER(15)})
ROW(conv2d_large, WITH_BIAS, CONV(conv2d, .same = true), "conv2d(*x, pad=(1, 1, 1, 1))",
    {DATA(13, 15, 14, 5), WEIGHT(19, 3, 3, 5), PARAMETER(19)})
ROW(conv2d_depthwise_large, WITH_BIAS, CONV(conv2d, .same = true, .groups = 33),
    "conv2d(*x, pad=(1, 1, 1, 1), groups=33)", {DATA(11, 12, 13, 33), WEIGHT(33, 3, 3, 1), PARAMETER(33)})
ROW(conv2d_relu6, WITH_BIAS, stet_relu6(CONV(conv2d, 0)), "F.relu6(conv2d(*x))",
    {DATA_IN(-8, 8, 3, 6, 6, 4), WEIGHT(9, 3, 3, 4), PARAMETER(9)})

ROW(conv1d, WITH_BIAS, CONV(conv1d, .same = true), "conv1d(*x, pad=(2, 2))",
    {DATA(3, 23, 3), WEIGHT(17, 5, 3), PARAMETER(17)})
ROW(conv1d_causal_and_dilated, WITH_BIAS, CONV(conv1d, {2}, {4}, {.left = 8}, .groups = 2),
    "conv1d(*x, stride=2, dilation=4, pad=(8, 0), groups=2)",
    {DATA(2, 19, 10), WEIGHT(6, 3, 5), PARAMETER(6)})
ROW(conv1d_depthwise, ROUNDED, CONV(conv1d, .groups = 21), "conv1d(*x, groups=21)",
    {DATA(2, 12, 21), WEIGHT(21, 4, 1)})

ROW(conv2d_transpose, WITH_BIAS, CONV(conv2d_transpose, {2}), "conv2d_transpose(*x, stride=2)",
    {DATA(3, 4, 5, 7), WEIGHT(9, 2, 2, 7), PARAMETER(9)})
ROW(conv2d_transpose_trimmed_and_padded, WITH_BIAS,
    CONV(conv2d_transpose, {2, 3}, .padding = {1, 0, 2, 1}, .output_padding = {1, 2}),
    "conv2d_transpose(*x, stride=(2, 3), trim=(1, 0, 2, 1), output_padding=(1, 2))",
    {DATA(2, 5, 4, 3), WEIGHT(18, 3, 4, 3), PARAMETER(18)})
ROW(conv2d_transpose_dilated_and_grouped, ROUNDED, CONV(conv2d_transpose, {1, 2}, {2, 3}, .groups = 2),
    "conv2d_transpose(*x, stride=(1, 2), dilation=(2, 3), groups=2)", {DATA(2, 4, 4, 10), WEIGHT(6, 3, 2, 5)})
ROW(conv2d_transpose_stride_past_the_kernel, WITH_BIAS, CONV(conv2d_transpose, {3}),
    "conv2d_transpose(*x, stride=3)", {DATA(2, 3, 3, 66), WEIGHT(1, 2, 2, 66), PARAMETER(1)})
ROW(conv2d_transpose_depthwise, WITH_BIAS, CONV(conv2d_transpose, {2}, .same = true, .groups = 17),
    "conv2d_transpose(*x, stride=2, trim=(1, 1, 1, 1), groups=17)",
    {DATA(2, 4, 5, 17), WEIGHT(17, 3, 3, 1), PARAMETER(17)})
ROW(conv2d_transpose_large, WITH_BIAS, CONV(conv2d_transpose, {2}, .padding = {1, 1, 1, 1}),
    "conv2d_transpose(*x, stride=2, trim=(1, 1, 1, 1))",
    {DATA(13, 9, 10, 6), WEIGHT(11, 4, 4, 6), PARAMETER(11)})

ROW(linear_batch_norm_frozen, WITH_BIAS, normed(stet_linear(x[0], x[1], x[2]), x + 3),
    "batch_norm(F.linear(*x[:3]), x[3:])", {DATA(11, 23), WEIGHT(18, 23), PARAMETER(18), NORM(18)},
    .folds = true)
ROW(linear_batch_norm_live, WITH_BIAS, normed(stet_linear(x[0], x[1], x[2]), x + 3),
    "batch_norm(F.linear(*x[:3]), x[3:], live=True)",
    {DATA(11, 23), WEIGHT(18, 23), CANCELLED_BIAS(18), NORM(18)}, LIVE, .folds = true)
ROW(conv2d_batch_norm_frozen, WITH_BIAS, normed(CONV(conv2d, .same = true), x + 3),
    "batch_norm(conv2d(*x[:3], pad=(1, 1, 1, 1)), x[3:])",
    {DATA(3, 5, 6, 3), WEIGHT(67, 3, 3, 3), PARAMETER(67), NORM(67)}, .folds = true)
ROW(conv2d_batch_norm_live, WITH_BIAS, normed(CONV(conv2d, {2}), x + 3),
    "batch_norm(conv2d(*x[:3], stride=2), x[3:], live=True)",
    {DATA(3, 7, 8, 5), WEIGHT(13, 3, 3, 5), CANCELLED_BIAS(13), NORM(13)}, LIVE, .folds = true)
ROW(conv2d_batch_norm_relu_frozen, WITH_BIAS, stet_relu(normed(CONV(conv2d, 0), x + 3)),
    "F.relu(batch_norm(conv2d(*x[:3]), x[3:]))", {DATA(3, 7, 6, 5), WEIGHT(13, 3, 3, 5), ABSENT, NORM(13)},
    .folds = true)
ROW(conv2d_batch_norm_relu_live_large, WITH_BIAS, stet_relu(normed(CONV(conv2d, 0), x + 3)),
    "F.relu(batch_norm(conv2d(*x[:3]), x[3:], live=True))",
    {DATA(13, 16, 16, 3), WEIGHT(21, 3, 3, 3), ABSENT, NORM(21)}, LIVE, .folds = true)
ROW(depthwise_batch_norm_frozen, WITH_BIAS, normed(CONV(conv2d, .groups = 20), x + 3),
    "batch_norm(conv2d(*x[:3], groups=20), x[3:])",
    {DATA(3, 6, 5, 20), WEIGHT(20, 3, 3, 1), ABSENT, NORM(20)}, .folds = true)
ROW(depthwise_batch_norm_live, WITH_BIAS, normed(CONV(conv2d, .groups = 20), x + 3),
    "batch_norm(conv2d(*x[:3], groups=20), x[3:], live=True)",
    {DATA(3, 6, 5, 20), WEIGHT(20, 3, 3, 1), ABSENT, NORM(20)}, LIVE, .folds = true)
ROW(conv1d_batch_norm_frozen, WITH_BIAS, normed(CONV(conv1d, 0), x + 3), "batch_norm(conv1d(*x[:3]), x[3:])",
    {DATA(3, 14, 6), WEIGHT(9, 3, 6), PARAMETER(9), NORM(9)}, .folds = true)
ROW(conv1d_batch_norm_live, WITH_BIAS, normed(CONV(conv1d, 0), x + 3),
    "batch_norm(conv1d(*x[:3]), x[3:], live=True)",
    {DATA(3, 14, 6), WEIGHT(9, 3, 6), CANCELLED_BIAS(9), NORM(9)}, LIVE, .folds = true)
ROW(conv2d_transpose_batch_norm_frozen, WITH_BIAS, normed(CONV(conv2d_transpose, {2}), x + 3),
    "batch_norm(conv2d_transpose(*x[:3], stride=2), x[3:])",
    {DATA(2, 3, 4, 6), WEIGHT(7, 3, 3, 6), PARAMETER(7), NORM(7)}, .folds = true)
ROW(conv2d_transpose_batch_norm_live, WITH_BIAS, normed(CONV(conv2d_transpose, {2}), x + 3),
    "batch_norm(conv2d_transpose(*x[:3], stride=2), x[3:], live=True)",
    {DATA(2, 3, 4, 6), WEIGHT(7, 3, 3, 6), CANCELLED_BIAS(7), NORM(7)}, LIVE, .folds = true)
