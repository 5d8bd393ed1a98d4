ROW(add, ROUNDED, stet_add(x[0], x[1]), "x[0] + x[1]", {DATA(3, 5, 13), DATA(3, 5, 13)})
ROW(add_stretching_both, ROUNDED, stet_add(x[0], x[1]), "x[0] + x[1]", {DATA(3, 5, 1, 7), DATA(3, 1, 4, 7)})
ROW(add_a_constant, ROUNDED, stet_add(x[0], x[1]), "x[0] + x[1]", {DATA(3, 5, 19), CONSTANT(5, 19)})
ROW(add_of_unlike_ranges, ROUNDED, stet_add(x[0], x[1]), "x[0] + x[1]",
    {DATA_IN(-30, 20, 3, 67), DATA_IN(0, 0.1F, 3, 67)})
ROW(add_to_itself, ROUNDED, stet_add(x[0], x[0]), "x[0] + x[0]", {DATA(3, 67)})
ROW(add_relu_large, ROUNDED, stet_relu(stet_add(x[0], x[1])), "F.relu(x[0] + x[1])",
    {DATA(13, 61, 33), DATA(13, 61, 33)})
ROW(subtract, ROUNDED, stet_subtract(x[0], x[1]), "x[0] - x[1]", {DATA(3, 5, 13), DATA(3, 5, 1)})
ROW(subtract_from_a_constant, ROUNDED, stet_subtract(x[0], x[1]), "x[0] - x[1]",
    {CONSTANT(1, 4, 1), DATA(3, 4, 17)})
ROW(multiply, ROUNDED, stet_multiply(x[0], x[1]), "x[0] * x[1]", {DATA(3, 67), DATA(3, 67)})
ROW(multiply_by_channel_gates, ROUNDED, stet_multiply(x[0], x[1]), "x[0] * x[1]",
    {DATA(3, 4, 5, 19), DATA_IN(0, 1, 3, 1, 1, 19)})
ROW(multiply_by_itself, ROUNDED, stet_multiply(x[0], x[0]), "x[0] * x[0]", {DATA(3, 67)})
ROW(multiply_by_one_number, ROUNDED, stet_multiply(x[0], x[1]), "x[0] * x[1]", {DATA(3, 35), CONSTANT(1)})
ROW(multiply_by_a_constant_large, ROUNDED, stet_multiply(x[0], x[1]), "x[0] * x[1]",
    {DATA(13, 61, 33), CONSTANT(33)})
ROW(divide, ROUNDED, stet_divide(x[0], x[1]), "x[0] / x[1]", {DATA(3, 5, 13), DATA_IN(0.5F, 2, 3, 5, 13)})
ROW(divide_by_negative_rows, ROUNDED, stet_divide(x[0], x[1]), "x[0] / x[1]",
    {DATA(3, 5, 13), DATA_IN(-3, -1, 3, 5, 1)})
ROW(divide_a_constant, ROUNDED, stet_divide(x[0], x[1]), "x[0] / x[1]",
    {CONSTANT(21), DATA_IN(0.5F, 2, 4, 3, 21)})
ROW(scale, ROUNDED, stet_scale(x[0], -1.7F, 0.4F), "-1.7 * x[0] + 0.4", {DATA(3, 67)})

#define TIES {WHOLE_IN(-2, 2, 3, 5, 13), WHOLE_IN(-2, 2, 3, 5, 13)}, .no_gradient = true
ROW(equal, EXACT, stet_equal(x[0], x[1]), "x[0] == x[1]", TIES)
ROW(not_equal, EXACT, stet_not_equal(x[0], x[1]), "x[0] != x[1]", TIES)
ROW(less, EXACT, stet_less(x[0], x[1]), "x[0] < x[1]", TIES)
ROW(less_equal, EXACT, stet_less_equal(x[0], x[1]), "x[0] <= x[1]", TIES)
ROW(greater, EXACT, stet_greater(x[0], x[1]), "x[0] > x[1]", TIES)
ROW(greater_equal, EXACT, stet_greater_equal(x[0], x[1]), "x[0] >= x[1]", TIES)
ROW(less_than_a_constant, EXACT, stet_less(x[0], x[1]), "x[0] < x[1]", {DATA(3, 9, 35), CONSTANT(35)},
    .no_gradient = true)
ROW(greater_equal_stretching_both, EXACT, stet_greater_equal(x[0], x[1]), "x[0] >= x[1]",
    {DATA(3, 17, 1), DATA(3, 1, 35)}, .no_gradient = true)

#define PAST_EVERY_BEND DATA_IN(-7, 8, 3, 5, 23)
ROW(relu, ROUNDED, stet_relu(x[0]), "F.relu(x[0])", {PAST_EVERY_BEND})
ROW(relu6, ROUNDED, stet_relu6(x[0]), "F.relu6(x[0])", {PAST_EVERY_BEND})
ROW(leaky_relu, ROUNDED, stet_leaky_relu(x[0], 0.2F), "F.leaky_relu(x[0], 0.2)", {PAST_EVERY_BEND})
ROW(prelu, ROUNDED, stet_prelu(x[0], x[1]), "channels_first(F.prelu, *x)", {PAST_EVERY_BEND, PARAMETER(23)})
ROW(prelu_with_one_slope, ROUNDED, stet_prelu(x[0], x[1]), "F.prelu(*x)", {PAST_EVERY_BEND, PARAMETER(1)})
ROW(sigmoid, ROUNDED, stet_sigmoid(x[0]), "torch.sigmoid(x[0])", {PAST_EVERY_BEND})
ROW(tanh, ROUNDED, stet_tanh(x[0]), "torch.tanh(x[0])", {PAST_EVERY_BEND})
ROW(swish, ROUNDED, stet_swish(x[0]), "F.silu(x[0])", {PAST_EVERY_BEND})
ROW(swish_far_from_zero, ROUNDED, stet_swish(x[0]), "F.silu(x[0])", {DATA_IN(-200, 100, 3, 67)})
ROW(hard_sigmoid, ROUNDED, stet_hard_sigmoid(x[0]), "F.hardsigmoid(x[0])", {PAST_EVERY_BEND})
ROW(hard_swish, ROUNDED, stet_hard_swish(x[0]), "F.hardswish(x[0])", {PAST_EVERY_BEND})
ROW(gelu, ROUNDED, stet_gelu(x[0]), "F.gelu(x[0])", {PAST_EVERY_BEND})
ROW(tanh_large, ROUNDED, stet_tanh(x[0]), "torch.tanh(x[0])", {DATA(13, 61, 33)})

ROW(matmul, ROUNDED, stet_matmul(x[0], x[1]), "x[0] @ x[1]", {DATA(3, 5, 19), DATA(3, 19, 7)})
ROW(matmul_stretching_both, ROUNDED, stet_matmul(x[0], x[1]), "x[0] @ x[1]",
    {DATA(2, 3, 1, 4, 5), DATA(2, 1, 2, 5, 67)})
ROW(matmul_of_vectors, ROUNDED, stet_matmul(x[0], x[1]), "x[0] @ x[1]", {DATA(9, 1, 131), DATA(9, 131, 1)})
ROW(matmul_by_a_constant, ROUNDED, stet_matmul(x[0], x[1]), "x[0] @ x[1]", {DATA(3, 5, 9), CONSTANT(9, 17)})
ROW(matmul_of_rows_by_a_constant, ROUNDED, stet_matmul(x[0], x[1]), "x[0] @ x[1]",
    {DATA(7, 9), CONSTANT(9, 17)})
ROW(matmul_of_a_constant, ROUNDED, stet_matmul(x[0], x[1]), "x[0] @ x[1]", {CONSTANT(6, 5), DATA(3, 5, 9)})
ROW(matmul_large, ROUNDED, stet_matmul(x[0], x[1]), "x[0] @ x[1]", {DATA(13, 2, 33, 17), DATA(13, 2, 17, 35)})
