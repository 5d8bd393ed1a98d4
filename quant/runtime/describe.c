// What a model's inputs and outputs mean in the data that it learned from, and the way between the two.
#include <stet/runtime.h>

#include <inttypes.h>
#include <math.h>

static const char **copy_names(stet_int_model *model, const char *const *names, int64_t count,
                               const char *kind) {
    const char **copies = stet_arena_alloc(&model->arena, (size_t)count * sizeof(char *));
    for (int64_t i = 0; copies && i < count; i++) {
        if (names[i])
            copies[i] = stet_arena_print(&model->arena, "%s", names[i]);
        else
            stet_fail(model->context, "%s %" PRId64 " has no name", kind, i);
    }
    return copies;
}

bool stet_int_describe(stet_int_model *model, const char *preprocessing, const char *const *class_names,
                       int class_count) {
    if (!model) return false;
    if (!class_names || class_count < 0) class_count = 0;
    const char *text = preprocessing ? stet_arena_print(&model->arena, "%s", preprocessing) : NULL;
    const char **names = copy_names(model, class_names, class_count, "class");
    if (stet_failed(model->context)) return false;
    model->preprocessing = text;
    model->class_names = class_count ? names : NULL;
    model->class_count = class_count;
    return true;
}

// The means, followed by the deviations; or NULL.
static float *copy_scaling(stet_int_model *model, const stet_port *port, const float *means,
                           const float *deviations, int64_t count) {
    const char *kind = port == &model->input ? "column" : "target";
    if (!means || !deviations || count != stet_shape_count(port->shape))
        stet_fail(model->context, "the model needs a mean and a deviation for each of its %" PRId64 " %ss",
                  stet_shape_count(port->shape), kind);
    float *copy = stet_arena_take(&model->arena, 2 * (size_t)count * sizeof *copy);
    for (int64_t i = 0; copy && means && deviations && i < count; i++) {
        if (!isfinite(means[i]) || !isnormal(deviations[i]) || deviations[i] < 0)
            stet_fail(model->context, "%s %" PRId64 " needs a finite mean and a positive deviation", kind, i);
        copy[i] = means[i];
        copy[count + i] = deviations[i];
    }
    return stet_failed(model->context) ? NULL : copy;
}

bool stet_int_describe_columns(stet_int_model *model, const char *const *names, const float *means,
                               const float *deviations, int64_t count) {
    if (!model) return false;
    if (!names) return stet_fail(model->context, "the columns have no names");
    float *scaling = copy_scaling(model, &model->input, means, deviations, count);
    const char **copies = copy_names(model, names, count, "column");
    if (stet_failed(model->context)) return false;
    model->column_names = copies;
    model->column_means = scaling;
    model->column_deviations = scaling + count;
    return true;
}

bool stet_int_describe_targets(stet_int_model *model, const float *means, const float *deviations,
                               int64_t count) {
    float *scaling = model ? copy_scaling(model, &model->output, means, deviations, count) : NULL;
    if (!scaling) return false;
    model->target_means = scaling;
    model->target_deviations = scaling + count;
    return true;
}

bool stet_int_describe_label(stet_int_model *model, const char *name) {
    if (!model) return false;
    model->label_name = name ? stet_arena_print(&model->arena, "%s", name) : NULL;
    return !stet_failed(model->context);
}

void stet_standardise(const float *from, const float *means, const float *deviations, float *to,
                      int64_t count) {
    for (int64_t i = 0; i < count; i++) to[i] = (from[i] - means[i]) / deviations[i];
}

void stet_int_quantize(const stet_int_model *model, const float *values, uint8_t *codes, int64_t samples) {
    enum { BLOCK = 256 };
    if (!model) return;
    int64_t width = stet_shape_count(model->input.shape), count = samples * width;
    stet_stream to = stet_stream_of_codes(codes, STET_U8, model->input.affine);
    if (!model->column_means) {
        stet_convert(model->context->isa, stet_stream_of(values, STET_F32), to, count, false);
        return;
    }
    for (int64_t first = 0, length; first < count; first += length) {
        float standard[BLOCK];
        int64_t column = first % width;
        length = stet_min(BLOCK, width - column);
        stet_standardise(values + first, model->column_means + column, model->column_deviations + column,
                         standard, length);
        stet_convert(model->context->isa, stet_stream_of(standard, STET_F32), stet_stream_at(to, first),
                     length, false);
    }
}

void stet_int_dequantize(const stet_int_model *model, const uint8_t *codes, float *values, int64_t samples) {
    if (!model) return;
    int64_t width = stet_shape_count(model->output.shape);
    stet_convert(model->context->isa, stet_stream_of_codes(codes, STET_U8, model->output.affine),
                 stet_stream_of(values, STET_F32), samples * width, false);
    for (int64_t sample = 0; model->target_means && sample < samples; sample++, values += width)
        for (int64_t i = 0; i < width; i++)
            values[i] = values[i] * model->target_deviations[i] + model->target_means[i];
}
