#define POOL(kind, ...) stet_##kind##_pool(x[0], (stet_pool){__VA_ARGS__})
#define RESIZE(...) stet_interpolate(x[0], (stet_resize){__VA_ARGS__})
#define BLENDED 0.52 // the weights have 15 bits

ROW(max_pool, EXACT, POOL(max, {2}), "channels_first(F.max_pool2d, x[0], 2)", {DATA(3, 7, 6, 19)})
ROW(max_pool_overlapping_and_padded, EXACT, POOL(max, {3, 2}, {2, 1}, {1, 2, 0, 1}),
    "channels_first(F.max_pool2d, pad2d(x[0], (1, 2, 0, 1), value=-torch.inf), (3, 2), (2, 1))",
    {DATA_IN(-3, 0.2F, 2, 6, 5, 3)})
ROW(max_pool_large, EXACT, POOL(max, {3}, {2}), "channels_first(F.max_pool2d, x[0], 3, 2)",
    {DATA(7, 11, 10, 67)})
ROW(adaptive_max_pool, EXACT, stet_adaptive_max_pool(x[0], 3, 4),
    "channels_first(F.adaptive_max_pool2d, x[0], (3, 4))", {DATA(2, 7, 9, 5)})
ROW(global_max_pool, EXACT, stet_global_max_pool(x[0]), "x[0].flatten(1, 2).max(1).values",
    {DATA(3, 4, 5, 35)})
ROW(average_pool, ROUNDED, POOL(average, {2}), "channels_first(F.avg_pool2d, x[0], 2)", {DATA(3, 7, 6, 19)})
ROW(average_pool_of_real_pixels, ROUNDED, POOL(average, {3}, {2}, {1, 1, 1, 1}),
    "channels_first(F.avg_pool2d, x[0], 3, 2, 1, count_include_pad=False)", {DATA(2, 7, 6, 1)})
ROW(average_pool_counting_padding, ROUNDED, POOL(average, {3, 2}, {1, 2}, {2, 0, 1, 1}, true),
    "channels_first(F.avg_pool2d, pad2d(x[0], (2, 0, 1, 1)), (3, 2), (1, 2))", {DATA(2, 5, 6, 7)})
ROW(average_pool_large, ROUNDED, POOL(average, {3}, {2}), "channels_first(F.avg_pool2d, x[0], 3, 2)",
    {DATA(7, 11, 10, 67)})
ROW(adaptive_average_pool, ROUNDED, stet_adaptive_average_pool(x[0], 3, 7),
    "channels_first(F.adaptive_avg_pool2d, x[0], (3, 7))", {DATA(2, 8, 5, 17)})
ROW(global_average_pool, ROUNDED, stet_global_average_pool(x[0]), "x[0].mean((1, 2))", {DATA(3, 5, 7, 67)})
ROW(global_average_pool_of_a_sequence, ROUNDED, stet_global_average_pool(x[0]), "x[0].mean(1)",
    {DATA(3, 23, 5)})
ROW(mean_of_the_last_axis, ROUNDED, stet_mean(x[0], -1, -1), "x[0].mean(-1)", {DATA(3, 7, 37)})
ROW(mean_of_inner_axes, ROUNDED, stet_mean(x[0], 2, 3), "x[0].mean((2, 3))", {DATA(2, 3, 4, 5, 7)})
ROW(mean_of_the_batch, FLOAT_ONLY, stet_mean(x[0], 0, 0), "x[0].mean(0)", {DATA(5, 19)})
ROW(argmax, EXACT, stet_argmax(x[0], -1), "x[0].argmax(-1)", {DATA(3, 5, 131)}, .no_gradient = true,
    .float32_result = true)
ROW(argmax_of_ties_on_an_inner_axis, EXACT, stet_argmax(x[0], 1), "x[0].argmax(1)",
    {WHOLE_IN(-2, 2, 3, 9, 19)}, .no_gradient = true, .float32_result = true)

ROW(nearest, EXACT, RESIZE({7, 3}), "channels_first(F.interpolate, x[0], (7, 3))", {DATA(2, 3, 5, 19)})
ROW(nearest_on_three_axes, EXACT, RESIZE({4, 6, 5}), "channels_first(F.interpolate, x[0], (4, 6, 5))",
    {DATA(2, 2, 3, 4, 3)})
ROW(nearest_with_aligned_corners, EXACT, RESIZE({8}, STET_NEAREST, true),
    "x[0][:, torch.linspace(0, 4, 8).round().long()]", {DATA(2, 5, 7)})
ROW(linear_interpolation, BLENDED, RESIZE({23}, STET_LINEAR),
    "channels_first(F.interpolate, x[0], 23, mode='linear')", {DATA(3, 9, 1)})
ROW(bilinear, BLENDED, RESIZE({9, 4}, STET_LINEAR),
    "channels_first(F.interpolate, x[0], (9, 4), mode='bilinear')", {DATA(2, 4, 7, 19)})
ROW(bilinear_with_aligned_corners, BLENDED, RESIZE({9, 1}, STET_LINEAR, true),
    "channels_first(F.interpolate, x[0], (9, 1), mode='bilinear', align_corners=True)", {DATA(2, 4, 7, 3)})
ROW(bilinear_large, BLENDED, RESIZE({14, 16}, STET_LINEAR),
    "channels_first(F.interpolate, x[0], (14, 16), mode='bilinear')", {DATA(7, 7, 8, 33)})
ROW(trilinear, BLENDED, RESIZE({5, 3, 7}, STET_LINEAR),
    "channels_first(F.interpolate, x[0], (5, 3, 7), mode='trilinear')", {DATA(2, 3, 4, 3, 5)})
ROW(trilinear_with_aligned_corners, BLENDED, RESIZE({5, 3, 7}, STET_LINEAR, true),
    "channels_first(F.interpolate, x[0], (5, 3, 7), mode='trilinear', align_corners=True)",
    {DATA(2, 3, 4, 3, 5)})
