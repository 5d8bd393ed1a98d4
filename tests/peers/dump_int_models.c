// Writes integer models for Python to check: each row of the op table under each scheme, and each reference
// network, untrained. A case is FOLDER/<case>.safetensors and .onnx, with the codes that went into the
// runtime and came out of it in .in.npy and .out.npy.
#include <stdio.h>

#include <stet/export_onnx.h>

#include "support/int_models.h"
#include "support/mixed_networks.h"
#include "support/row_model.h"

static stet_tensor *codes_for(stet_context *cx, stet_port port, int64_t samples) {
    port.shape.dims[0] = samples;
    stet_tensor *codes = stet_zeros(cx, port.shape, STET_U8);
    assert_ok(cx);
    return codes;
}

static void dump(stet_int_model *model, const stet_tensor *x, const char *folder, const char *kind,
                 const char *name, const scheme *s) {
    stet_context *cx = x->context;
    assert_ok(cx);
    int64_t samples = x->shape.dims[0];
    stet_tensor *in = codes_for(cx, model->input, samples), *out = codes_for(cx, model->output, samples);
    stet_convert(cx->isa, stet_values(x), stet_stream_of_codes(in->data, STET_U8, model->input.affine),
                 stet_count(x), false);
    stet_int_run(model, in->data, out->data, samples);

    stet_arena paths = {.context = cx};
    const char *stem = stet_arena_print(&paths, "%s/%s.%s.%s", folder, kind, name, s->name);
    stet_int_save(model, stet_arena_print(&paths, "%s.safetensors", stem));
    stet_export_onnx(model, stet_arena_print(&paths, "%s.onnx", stem));
    stet_npy_write(in, stet_arena_print(&paths, "%s.in.npy", stem));
    stet_npy_write(out, stet_arena_print(&paths, "%s.out.npy", stem));
    assert_ok(cx);
    stet_close(cx);
}

static void dump_rows(const char *folder, const scheme *s) {
    for (const op_row *row = op_rows; row < op_rows + op_row_count; row++) {
        if (!has_integer_form(row) || !scheme_applies(s, row)) continue;
        trial t = start_trial(row, s->options, STET_EVALUATE, (stet_options){.threads = 1});
        dump(stet_qat_convert(t.model), t.input, folder, "row", row->name, s);
    }
}

static void dump_calibrated(stet_model *model, const char *folder, const char *name, const scheme *s) {
    assert_non_null(model);
    stet_tensor *x = stet_normal(model->context, stet_shape_batch(4, stet_model_input_shape(model)), 1);
    dump(converted(model, s->options, x), x, folder, "network", name, s);
}

static void dump_networks(const char *folder, const scheme *s) {
    for (int i = 0; stet_network_name(i); i++) {
        stet_context *cx = stet_open((stet_options){.seed = 1, .threads = 1});
        dump_calibrated(stet_network(cx, stet_network_name(i), (stet_network_sizes){0}), folder,
                        stet_network_name(i), s);
    }
    for (size_t i = 0; i < LENGTH(mixed_networks); i++) {
        stet_context *cx = stet_open((stet_options){.seed = 1, .threads = 1});
        dump_calibrated(mixed_networks[i].build(cx), folder, mixed_networks[i].name, s);
    }
}

enum { EXTREMES = 9 };

// Ops whose result is nearly constant on the samples that calibrate it, or that divide by zero.
static stet_tensor *extreme_op(int kind, stet_tensor *x) {
    stet_context *cx = x->context;
    stet_tensor *other = stet_transpose(x, STET_AXES(0, 2, 1, 3)), *opposite = stet_scale(other, -1, 0);
    stet_tensor *faint = stet_parameter(stet_normal(cx, STET_SHAPE(2, 3, 3, 2), kind == 6 ? 0 : 1e-7F));
    switch (kind) {
    case 0:
        return stet_add(x, opposite);
    case 1:
        return stet_multiply(stet_relu(x), stet_relu(opposite));
    case 2:
        return stet_global_average_pool(x);
    case 3:
        return stet_average_pool(x, (stet_pool){{2}});
    case 4:
        return stet_divide(x, stet_relu(other));
    case 5:
        return stet_softmax(stet_scale(x, 0.1F, 0), -1);
    case 6:
    case 7:
        return stet_conv2d(x, faint, stet_parameter(stet_full(cx, STET_SHAPE(2), 5)), (stet_conv_options){0});
    default:
        return stet_layer_norm(x, NULL, NULL, 0);
    }
}

// Each is calibrated on a chessboard of 1 and -1, and then run on random samples.
static void dump_extremes(const char *folder, const scheme *s) {
    for (int kind = 0; kind < EXTREMES; kind++) {
        stet_context *cx = stet_open((stet_options){.seed = 1, .threads = 1});
        stet_tensor *x = stet_input(cx, STET_SHAPE(4, 4, 2)),
                    *board = stet_full(cx, STET_SHAPE(1, 4, 4, 2), 1);
        assert_ok(cx);
        for (int i = 0; i < 32; i++) ((float *)board->data)[i] = (i / 8 + i / 2) % 2 ? -1 : 1;
        stet_int_model *model = converted(stet_model_from(x, extreme_op(kind, x)), s->options, board);
        dump(model, stet_normal(cx, STET_SHAPE(16, 4, 4, 2), 1), folder, "row",
             stet_arena_print(&model->arena, "extreme_%d", kind), s);
    }
}

static void dump_all(void **state) {
    static const scheme packed[] = {
        {"3-bit weights", {.weight_bits = 3}},
        {"5-bit shifted weights", {.weight_bits = 5, .weights = STET_WEIGHTS_SHIFTED}}};
    for (int i = 0; i < scheme_count + (int)LENGTH(packed); i++) {
        scheme s = i < scheme_count ? schemes[i] : packed[i - scheme_count];
        dump_rows(*state, &s);
        s.options.layer_count = 0; // only rows have the layer that a scheme names
        dump_networks(*state, &s);
        dump_extremes(*state, &s);
    }
}

int main(int count, char **arguments) {
    if (count != 2) {
        (void)fputs("usage: dump_int_models FOLDER\n", stderr);
        return 2;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(dump_all, arguments[1])};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
