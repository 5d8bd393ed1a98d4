// ROW(name, the model in notation.h's text, the ops that it must become, the same in C)
//
// In C, x is a batch in the file's layout, and w[i] is the text's i-th random weight. The fuzzer starts from
// the same texts, so together they use every op but If, which has a seed of its own.

ROW(cnn_moves_no_activation_but_its_input,
    "17 [0,3,6,4]; c = Conv x <4,3,3,3> pads=[1,1,1,1]; n = BatchNormalization c <4> <4> <4> <+4> "
    "epsilon=0.1 momentum=0.9; "
    "r = Relu n; p = MaxPool r kernel_shape=[2,2] strides=[2,2]; f = Flatten p; y = Gemm f <5,24> <5> "
    "transB=1",
    "transpose conv2d batch_norm relu max_pool flatten linear",
    stet_linear(stet_flatten(first(stet_max_pool(
                    stet_relu(stet_batch_norm(
                        stet_conv2d(last(x), last(w[0]), NULL, (stet_conv_options){.same = true}),
                        (stet_batch_norm_options){w[1], w[2], w[3], w[4], .epsilon = 0.1F})),
                    (stet_pool){{2}}))),
                w[5], w[6]))
ROW(one_channel_needs_no_transpose_at_batch_1,
    "13 [1,1,5,5]; c = Conv x <2,1,3,3> <2> strides=[2,1]; f = Reshape c [1,12]; m = MatMul f <12,3>; y = "
    "Add <3> m",
    "reshape conv2d flatten linear",
    stet_add(stet_matmul(stet_flatten(first(stet_conv2d(last(x), last(w[0]), w[1],
                                                        (stet_conv_options){{2, 1}}))),
                         w[2]),
             w[3]))
ROW(a_reshape_for_a_batch_of_4,
    "13 [4,2,6]; r = Reshape x [8,6]; m = Gemm r <6,3> <3> alpha=0.5 beta=2.; y = Reshape m [4,6]",
    "linear flatten",
    stet_flatten(stet_add(stet_scale(stet_matmul(x, w[0]), 0.5F, 0), stet_scale(w[1], 2, 0))))
ROW(channels_last_as_tf2onnx_writes_it,
    "13 [0,5,5,3]; t = Transpose x perm=[0,3,1,2]; c = Conv t <6,1,2,2> group=3 auto_pad=SAME_UPPER; m = Mul "
    "c <1,6,1,1>; a = Add m <6,1,1>; "
    "u = Transpose a perm=[0,2,3,1]; y = Clip u 0. 6.",
    "conv2d relu6",
    stet_relu6(stet_add(stet_multiply(stet_conv2d(x, last(w[0]), NULL,
                                                  (stet_conv_options){.same = true, .groups = 3}),
                                      flat(w[1])),
                        flat(w[2]))))
ROW(a_residual_stays_channels_last,
    "18 [0,2,4,4]; p = Pad x [0,0,1,0,0,0,1,2]; c = Conv p <2,2,2,3> dilations=[2,1]; a = Sum x c; g = "
    "GlobalAveragePool a; m = GlobalMaxPool a; "
    "s = Sub g m; y = Squeeze s [2,3]",
    "transpose conv2d add global_average_pool global_max_pool subtract",
    pooled_difference(stet_add(last(x), stet_conv2d(last(x), last(w[0]), NULL,
                                                    (stet_conv_options){.dilation = {2, 1},
                                                                        .padding = {1, 1, 0, 2}}))))
ROW(a_decoder_permutes_its_linear_layer,
    "13 [0,5]; l = Gemm x <24,5> <24> transB=1; n = BatchNormalization l <24> <24> <24> <+24>; t = Tanh n; r "
    "= Reshape t [-1,4,2,3]; "
    "y = ConvTranspose r <4,1,2,2> <1> strides=[2,2]",
    "linear batch_norm tanh reshape conv2d_transpose reshape",
    first(stet_conv2d_transpose(
        last(stet_reshape(stet_tanh(stet_batch_norm(stet_linear(x, w[0], w[1]),
                                                    (stet_batch_norm_options){w[2], w[3], w[4], w[5]})),
                          STET_SHAPE(0, 4, 2, 3))),
        stet_transpose(w[6], STET_AXES(1, 2, 3, 0)), w[7], (stet_conv_options){{2}})))
ROW(output_padding_of_rows_alone,
    "13 [0,2,3,3]; y = ConvTranspose x <2,3,3,3> strides=[2,2] output_padding=[1,0]", NULL,
    first(stet_slice(stet_conv2d_transpose(last(x), stet_transpose(w[0], STET_AXES(1, 2, 3, 0)), NULL,
                                           (stet_conv_options){{2}, .output_padding = {1}}),
                     (stet_slicing){2, 0, -1})))
ROW(sequences,
    "13 [0,3,9]; c = Conv x <4,3,2> strides=[2]; p = AveragePool c kernel_shape=[2] strides=[2]; d = Conv p "
    "<2,4,2>; y = Flatten d",
    "transpose conv1d reshape average_pool conv2d flatten",
    stet_flatten(stet_conv1d(stet_mean(stet_reshape(stet_conv1d(last(x), last(w[0]), NULL,
                                                                (stet_conv_options){{2}}),
                                                    STET_SHAPE(0, 2, 2, 4)),
                                       2, 2),
                             last(w[1]), NULL, (stet_conv_options){0})))
ROW(a_last_window_hangs_over,
    "19 [0,1,4,4]; y = AveragePool x kernel_shape=[3,3] strides=[2,2] ceil_mode=1 count_include_pad=1", NULL,
    first(stet_average_pool(last(x), (stet_pool){{3}, {2}, {0, 1, 0, 1}})))

ROW(swish, "13 [0,7]; s = Sigmoid x; y = Mul s x", "swish", stet_multiply(x, stet_sigmoid(x)))
ROW(hard_swish_by_hand, "13 [0,7]; a = Add x 3.; c = Clip a 0. 6.; m = Mul x c; y = Div m 6.", "hard_swish",
    stet_hard_swish(x))
ROW(hard_swish_before_opset_14, "13 [0,7]; h = HardSigmoid x alpha=0.166667; y = Mul x h", "hard_swish",
    stet_hard_swish(x))
ROW(gelu_from_pytorch, "13 [0,7]; d = Div x 1.4142135; e = Erf d; a = Add e 1.; m = Mul x a; y = Mul m 0.5",
    "gelu", stet_gelu(x))
ROW(gelu_from_keras, "13 [0,7]; h = Mul 0.5 x; d = Mul x 0.70710677; e = Erf d; a = Add 1. e; y = Mul h a",
    "gelu", stet_gelu(x))
ROW(almost_gelu, "13 [0,7]; d = Div x 1.4142135; e = Erf d; a = Add e 1.; y = Mul x a",
    "scale erf scale multiply", stet_scale(stet_gelu(x), 2, 0))
ROW(relu6_in_two_steps, "18 [0,7]; r = Relu x; y = Min r 6.", "relu6", stet_relu6(x))
ROW(two_lines_are_one, "13 [0,7]; s = Sub x 0.5; d = Div s 0.25; n = Neg d; y = Sub 1. n", "scale",
    stet_scale(x, 4, -1))
ROW(named_activations,
    "24 [0,7]; a = LeakyRelu x alpha=0.2; b = HardSwish a; c = Gelu b; d = Swish c; y = PRelu d <7>",
    "leaky_relu hard_swish gelu swish prelu",
    stet_prelu(stet_swish(stet_gelu(stet_hard_swish(stet_leaky_relu(x, 0.2F)))), w[0]))
ROW(functions_that_undo_each_other,
    "18 [0,7]; e = Exp x; s = Sqrt e; r = Reciprocal s; p = Pow r -2.; a = Abs p; y = Div a e", NULL,
    stet_scale(x, 0, 1))
ROW(mish, "18 [0,7]; s = Softplus x; t = Tanh s; m = Mish x; y = Div m t", NULL, x)
ROW(elu_and_bounds, "18 [0,7]; e = Elu x alpha=0.5; m = Max e 0.; y = Clip m _ 2.", "elu relu clamp",
    stet_subtract(stet_relu(x), stet_relu(stet_scale(x, 1, -2))))
ROW(rounding, "13 [0,7]; c = Ceil x; f = Floor x; y = Sub c f", NULL, stet_scale(x, 0, 1))
ROW(comparisons, "16 [0,7]; a = Greater x 0.; b = LessOrEqual x <7>; c = And a b; d = Not c; y = Cast d to=1",
    NULL, stet_scale(stet_multiply(stet_greater(x, stet_scale(x, 0, 0)), stet_less_equal(x, w[0])), -1, 1))

ROW(layer_norm, "17 [0,3,5]; y = LayerNormalization x <5> <5> epsilon=0.01", "layer_norm",
    stet_layer_norm(x, w[0], w[1], 0.01F))
ROW(layer_norm_before_opset_17,
    "11 [0,3,5]; m = ReduceMean x axes=[-1]; d = Sub x m; p = Pow d 2.; v = ReduceMean p axes=[-1]; a = Add "
    "v 0.01; s = Sqrt a; "
    "n = Div d s; g = Mul n <5>; y = Add g <5>",
    "layer_norm", stet_layer_norm(x, w[0], w[1], 0.01F))
ROW(layer_norm_from_keras,
    "15 [0,3,5]; m = GlobalAveragePool x; d = Sub x m; p = Mul d d; v = GlobalAveragePool p; a = Add v 0.01; "
    "s = Sqrt a; r = Reciprocal s; "
    "g = Mul r <5>; n = Neg m; t = Mul n g; o = Add t <5>; u = Mul x g; y = Add u o",
    "layer_norm", stet_layer_norm(x, w[0], w[1], 0.01F))
ROW(softmax_before_opset_13, "11 [0,3,5]; y = Softmax x", NULL,
    stet_reshape(stet_softmax(stet_flatten(x), 1), STET_SHAPE(0, 3, 5)))
ROW(log_softmax, "13 [0,3,5]; l = LogSoftmax x axis=1; y = Exp l", NULL, stet_softmax(x, 1))
ROW(dropout_is_kept_only_if_live, "13 [0,7]; a = Dropout x 0.5; y = Dropout a 0.25 1", "dropout", x)
ROW(reductions, "18 [0,3,4,5]; s = ReduceSum x [1,3] keepdims=0; y = ReduceMax s [-1]", NULL,
    stet_global_max_pool(stet_unsqueeze(stet_scale(stet_mean(stet_mean(x, 3, 3), 1, 1), 15, 0), 2)))
ROW(argmax, "13 [0,3,4]; y = ArgMax x axis=1 keepdims=0", "argmax", stet_argmax(x, 1))
ROW(attention,
    "13 [0,4,6]; t = Transpose x perm=[0,2,1]; s = MatMul x t; a = MatMul s <1,4,2>; y = MatMul <3,4> a",
    NULL, stet_matmul(w[1], stet_matmul(stet_matmul(x, last(x)), w[0])))

ROW(shape_arithmetic,
    "15 [0,4,6]; s = Shape x; b = Gather s 0; c = Shape x start=1; p = ReduceProd c keepdims=0; h = Div p 2; "
    "m = Mod 14 12; "
    "u = Unsqueeze b [0]; v = Unsqueeze h [0]; n = Reshape m [1]; f = Concat u v n axis=0; g = Cast f to=1; "
    "i = CastLike g s; y = Reshape x i",
    "reshape", stet_reshape(x, STET_SHAPE(0, 12, 2)))
ROW(folded_logic,
    "13 [0,3]; r = Range 0 3 1; a = Less r 1; b = GreaterOrEqual r 2; e = Or a b; k = Constant value=<1,3>; "
    "m = MatMul k <3,3>; z = Size m; "
    "q = Equal z 3; o = Where q m 0.; t = Where e [1.,2.,3.] 0.; s = Mul x t; y = Add s o",
    "multiply add", stet_add(stet_multiply(x, list(x, 3, (float[]){1, 0, 3})), stet_matmul(w[0], w[1])))
ROW(a_token_for_each_sample,
    "13 [0,2,3]; s = Shape x; b = Slice s [0] [1]; f = Concat b [1,1] axis=0; e = Expand <1,1,3> f; i = "
    "Identity e; y = Concat i x axis=1",
    NULL,
    stet_concat((stet_tensor *[]){stet_add(stet_fill_constant_batch_size_like(x, STET_SHAPE(1, 3), 0), w[0]),
                                  x},
                2, 1))
ROW(slices, "13 [0,4,6]; s = Slice x [0,-1,1] [9999999999,-99,5] [0,1,2] [1,-2,2]; y = Gather s -1 axis=2",
    NULL,
    stet_squeeze(stet_slice(stet_gather(x, list(x, 2, (float[]){3, 1}), 1), (stet_slicing){2, 3, 4}), 2))
ROW(splits,
    "18 [0,5]; a b = Split x axis=1 num_outputs=2; q = SplitToSequence a axis=1 keepdims=0; c = SequenceAt q "
    "-1; d = Unsqueeze c [1]; y = Mul b d",
    NULL, stet_multiply(stet_slice(x, (stet_slicing){1, 3}), stet_slice(x, (stet_slicing){1, 2, 3})))
ROW(repeats,
    "13 [0,3]; t = Tile x [1,2]; u = Transpose t; g = GatherND u i:[4]; v = Unsqueeze g [1]; y = Expand v "
    "[1,2]",
    NULL, stet_gather(x, list(x, 2, (float[]){1, 1}), 1))
ROW(pads, "18 [0,3,4,2]; p = Pad x [0,1,2,0,0,-1,0,0] mode=reflect; y = Pad p [1,0] 0.5 [3]", NULL,
    first(stet_pad2d(last(stet_pad2d(stet_slice(x, (stet_slicing){1, 0, 2}),
                                     (stet_pad){{1, 0, 2, 0}, STET_PAD_REFLECT})),
                     (stet_pad){{0, 0, 1, 0}, .value = 0.5F})))
ROW(pixel_shuffle, "13 [0,4,2,3]; y = DepthToSpace x blocksize=2 mode=CRD", NULL,
    stet_reshape(stet_transpose(stet_reshape(x, STET_SHAPE(0, 2, 2, 2, 3)), STET_AXES(0, 3, 1, 4, 2)),
                 STET_SHAPE(0, 1, 4, 6)))
ROW(nearest,
    "13 [0,2,3,2]; y = Resize x _ [1.,1.,2.,4.] coordinate_transformation_mode=asymmetric nearest_mode=floor",
    NULL, first(stet_interpolate(last(x), (stet_resize){{6, 8}})))
ROW(nearest_to_fewer, "18 [0,2,5]; y = Resize x _ _ [2] axes=[2]", "slice",
    stet_slice(x, (stet_slicing){2, 1, 4, 2}))
ROW(bilinear,
    "13 [0,2,3,2]; s = Shape x; b = Slice s [0] [2]; t = Concat b [5,3] axis=0; y = Resize x _ _ t "
    "mode=linear coordinate_transformation_mode=align_corners",
    NULL, first(stet_interpolate(last(x), (stet_resize){{5, 3}, STET_LINEAR, true})))

ROW(gru_from_pytorch_keeps_only_its_last_step,
    "13 [0,4,3]; s = Shape x; b = Gather s [0]; z = Concat [1] b [2] axis=0; h = ConstantOfShape z "
    "value=[0.]; t = Transpose x perm=[1,0,2]; "
    "g = GRU t <1,6,3> <1,6,2> <1,12> _ h hidden_size=2 linear_before_reset=1; q = Squeeze g [1]; u = "
    "Transpose q perm=[1,0,2]; y = Gather u -1 axis=1",
    "gru", gru(x, NULL, w, 0, (stet_gru_options){.last_step = true}))
ROW(gru_resets_first_by_default,
    "14 [0,4,3]; g = GRU x <1,6,3> <1,6,2> <1,12> _ <1,1,2> layout=1 direction=reverse; y = Squeeze g [2]",
    "gru", gru(x, flat(w[3]), w, 0, (stet_gru_options){.reset_before = true, .reverse = true}))
ROW(gru_in_both_directions,
    "13 [1,4,3]; t = Transpose x perm=[1,0,2]; _ h = GRU t <2,6,3> <2,6,2> <2,12> direction=bidirectional; y "
    "= Reshape h [1,4]",
    "gru gru concat",
    stet_concat((stet_tensor *[]){gru(x, NULL, w, 0, (stet_gru_options){true, false, true}),
                                  gru(x, NULL, w, 1, (stet_gru_options){true, true, true})},
                2, 1))
