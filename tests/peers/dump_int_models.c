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

static void dump_all(void **state) {
    static const scheme packed[] = {
        {"3-bit weights", {.weight_bits = 3}},
        {"5-bit shifted weights", {.weight_bits = 5, .weights = STET_WEIGHTS_SHIFTED}}};
    for (int i = 0; i < scheme_count + (int)LENGTH(packed); i++) {
        scheme s = i < scheme_count ? schemes[i] : packed[i - scheme_count];
        dump_rows(*state, &s);
        s.options.layer_count = 0; // only rows have the layer that a scheme names
        dump_networks(*state, &s);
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
