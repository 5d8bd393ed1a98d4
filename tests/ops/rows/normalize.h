ROW(batch_norm_frozen, ROUNDED, normed(x[0], x + 1), "batch_norm(x[0], x[1:])", {DATA(3, 4, 5, 19), NORM(19)})
ROW(batch_norm_live, ROUNDED, normed(x[0], x + 1), "batch_norm(x[0], x[1:], live=True)",
    {DATA(3, 4, 5, 19), NORM(19)}, LIVE)
ROW(batch_norm_live_on_one_channel, ROUNDED, normed(x[0], x + 1), "batch_norm(x[0], x[1:], live=True)",
    {DATA(5, 13, 1), NORM(1)}, LIVE)
ROW(batch_norm_live_far_from_zero, ROUNDED, normed(x[0], x + 1), "batch_norm(x[0], x[1:], live=True)",
    {DATA_IN(20, 28, 17, 67), NORM(67)}, LIVE)
ROW(batch_norm_with_its_options, ROUNDED,
    stet_batch_norm(x[0], (stet_batch_norm_options){x[1], x[2], x[3], x[4], 0.3F, 0.1F}),
    "batch_norm(x[0], x[1:], live=True, momentum=0.3, eps=0.1)", {DATA(9, 3), NORM(3)}, LIVE)
ROW(batch_norm_relu_frozen, ROUNDED, stet_relu(normed(x[0], x + 1)), "F.relu(batch_norm(x[0], x[1:]))",
    {DATA(3, 7, 67), NORM(67)})
ROW(batch_norm_relu_live_large, ROUNDED, stet_relu(normed(x[0], x + 1)),
    "F.relu(batch_norm(x[0], x[1:], live=True))", {DATA(13, 117, 33), NORM(33)}, LIVE)

ROW(layer_norm, ROUNDED, stet_layer_norm(x[0], x[1], x[2], 0), "F.layer_norm(x[0], [19], *x[1:])",
    {DATA(3, 5, 19), PARAMETER(19), PARAMETER(19)})
ROW(layer_norm_of_short_rows, ROUNDED, stet_layer_norm(x[0], x[1], x[2], 0.1F),
    "F.layer_norm(x[0], [3], *x[1:], 0.1)", {DATA(11, 3), PARAMETER(3), PARAMETER(3)})
ROW(layer_norm_far_from_zero, ROUNDED, stet_layer_norm(x[0], x[1], x[2], 0),
    "F.layer_norm(x[0], [67], *x[1:])", {DATA_IN(20, 28, 5, 67), PARAMETER(67), PARAMETER(67)})
ROW(layer_norm_large, ROUNDED, stet_layer_norm(x[0], x[1], x[2], 0), "F.layer_norm(x[0], [131], *x[1:])",
    {DATA(13, 15, 131), PARAMETER(131), PARAMETER(131)})

ROW(softmax, ROUNDED, stet_softmax(x[0], -1), "F.softmax(x[0], -1)", {DATA_IN(-4, 4, 3, 5, 10)})
ROW(softmax_on_an_inner_axis, ROUNDED, stet_softmax(x[0], 1), "F.softmax(x[0], 1)",
    {DATA_IN(-4, 4, 3, 7, 19)})
ROW(softmax_of_large_logits, ROUNDED, stet_softmax(x[0], 1), "F.softmax(x[0], 1)", {DATA_IN(90, 110, 9, 37)})
ROW(softmax_on_the_batch, FLOAT_ONLY, stet_softmax(x[0], 0), "F.softmax(x[0], 0)", {DATA(5, 19)})
ROW(softmax_large, ROUNDED, stet_softmax(x[0], 2), "F.softmax(x[0], 2)", {DATA_IN(-4, 4, 13, 15, 131)})

// PyTorch draws other numbers, so its expression takes the mask from stet's result, y.
ROW(dropout_off, EXACT, stet_dropout(x[0], 0.25F), "F.dropout(x[0], 0.25, training=False)", {DATA(3, 67)})
ROW(dropout_live, EXACT, stet_dropout(x[0], 0.25F), "x[0] * (y != 0) / 0.75", {DATA(3, 67)}, LIVE)
ROW(dropout_live_large, EXACT, stet_dropout(x[0], 0.5F), "x[0] * (y != 0) / 0.5", {DATA(13, 61, 33)}, LIVE)
