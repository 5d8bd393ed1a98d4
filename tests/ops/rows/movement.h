#define PAD(...) stet_pad2d(x[0], (stet_pad){__VA_ARGS__})

ROW(reshape, EXACT, stet_reshape(x[0], STET_SHAPE(0, 7, -1)), "x[0].reshape(3, 7, -1)", {DATA(3, 5, 14)})
ROW(reshape_across_the_batch, FLOAT_ONLY, stet_reshape(x[0], STET_SHAPE(5, -1)), "x[0].reshape(5, -1)",
    {DATA(3, 5, 14)})
ROW(flatten, EXACT, stet_flatten(x[0]), "x[0].flatten(1)", {DATA(3, 5, 2, 7)})
ROW(flatten_axes, EXACT, stet_flatten_axes(x[0], 1, -2), "x[0].flatten(1, -2)", {DATA(3, 5, 2, 7)})
ROW(squeeze, EXACT, stet_squeeze(x[0], 2), "x[0].squeeze(2)", {DATA(3, 5, 1, 7)})
ROW(unsqueeze, EXACT, stet_unsqueeze(x[0], -1), "x[0].unsqueeze(-1)", {DATA(3, 5, 7)})
ROW(transpose, EXACT, stet_transpose(x[0], STET_AXES(0, 3, 1, 2)), "x[0].permute(0, 3, 1, 2)",
    {DATA(3, 5, 4, 19)})
ROW(transpose_of_six_axes, EXACT, stet_transpose(x[0], STET_AXES(0, 4, 2, 1, 3, 5)),
    "x[0].permute(0, 4, 2, 1, 3, 5)", {DATA(2, 3, 2, 4, 5, 3)})
ROW(transpose_of_the_batch, FLOAT_ONLY, stet_transpose(x[0], STET_AXES(1, 0)), "x[0].T", {DATA(17, 35)})
ROW(transpose_large, EXACT, stet_transpose(x[0], STET_AXES(0, 2, 1)), "x[0].mT", {DATA(13, 61, 33)})

ROW(concat, ROUNDED, CONCAT(-1, x[0], x[1], x[2]), "torch.cat(x, -1)",
    {DATA_IN(-6, 6, 3, 4, 19), DATA_IN(0, 1, 3, 4, 1), DATA(3, 4, 35)})
ROW(concat_with_itself, ROUNDED, CONCAT(1, x[0], x[1], x[0]), "torch.cat([*x, x[0]], 1)",
    {DATA(3, 2, 7), DATA(3, 5, 7)})
ROW(concat_of_ten, 1.01, CONCAT(1, x[0], x[1], x[2], x[0], x[1], x[2], x[0], x[1], x[2], x[0]),
    "torch.cat(x * 3 + x[:1], 1)", {DATA(3, 9), DATA(3, 2), DATA(3, 17)}, .rounds_inside = true)
ROW(concat_of_batches, FLOAT_ONLY, CONCAT(0, x[0], x[1]), "torch.cat(x)", {DATA(3, 19), DATA(2, 19)})
ROW(concat_large, ROUNDED, CONCAT(2, x[0], x[1]), "torch.cat(x, 2)", {DATA(13, 61, 19), DATA(13, 61, 14)})
ROW(split_equally, EXACT, part_of_three(x[0], -1, NULL, 1), "x[0].chunk(3, -1)[1]", {DATA(3, 4, 21)})
ROW(split_by_sizes, EXACT, part_of_three(x[0], 1, (const int64_t[]){1, 2, 4}, 2),
    "x[0].split([1, 2, 4], 1)[2]", {DATA(3, 7, 5)})
ROW(slice, EXACT, stet_slice(x[0], (stet_slicing){1, 2, -1}), "x[0][:, 2:-1]", {DATA(3, 9, 7)})
ROW(slice_in_steps, EXACT, stet_slice(x[0], (stet_slicing){-1, -30, 99, 4}), "x[0][..., -30:99:4]",
    {DATA(3, 2, 37)})
ROW(slice_of_the_batch, FLOAT_ONLY, stet_slice(x[0], (stet_slicing){0, 1, .step = 2}), "x[0][1::2]",
    {DATA(7, 19)})
ROW(gather, EXACT, stet_gather(x[0], x[1], 1), "x[0][:, x[1]]", {DATA(3, 6, 19), INDICES_IN(-6, 5, 2, 5)})
ROW(gather_on_the_last_axis, EXACT, stet_gather(x[0], x[1], -1), "x[0][..., x[1]]",
    {DATA(3, 4, 11), INDICES_IN(0, 10, 23)})
ROW(gather_as_an_embedding_large, FLOAT_ONLY, stet_gather(x[0], x[1], 0), "x[0][x[1]]",
    {PARAMETER(50, 67), INDICES_IN(0, 49, 31, 25)}, .float32_result = true)

ROW(pad2d_with_zeros, EXACT, PAD({1, 0, 2, 3}), "pad2d(x[0], (1, 0, 2, 3))", {DATA(2, 4, 5, 7)})
ROW(pad2d_with_a_value, ROUNDED, PAD({1, 0, 2, 3}, .value = -2.5F), "pad2d(x[0], (1, 0, 2, 3), value=-2.5)",
    {DATA(2, 4, 5, 7)})
ROW(pad2d_reflecting, EXACT, PAD({3, 1, 0, 4}, STET_PAD_REFLECT), "pad2d(x[0], (3, 1, 0, 4), mode='reflect')",
    {DATA(2, 4, 5, 19)})
ROW(pad2d_with_the_edge, EXACT, PAD({2, 5, 1, 0}, STET_PAD_EDGE),
    "pad2d(x[0], (2, 5, 1, 0), mode='replicate')", {DATA(2, 4, 5, 1)})
ROW(fill_constant_batch_size_like, ROUNDED,
    stet_fill_constant_batch_size_like(x[0], STET_SHAPE(5, 7), -1.25F),
    "torch.full((len(x[0]), 5, 7), -1.25)", {DATA(3, 4)}, .no_gradient = true)
