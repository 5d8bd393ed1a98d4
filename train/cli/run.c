// stet run
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "subject.h"

enum { VALUES_PER_BATCH = 1 << 18, LARGEST_BATCH = 1024 };

static bool same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

// Room for the outputs, if the samples fit the model.
static stet_tensor *outputs_for(const subject_model *model, const stet_tensor *x, stet_dtype dtype,
                                const char *path) {
    if (!x) return NULL;
    if (!x->shape.rank || !stet_sample_fits(stet_shape_sample(x->shape), model->input))
        stet_fail(x->context, "%s has shape %s, but the model takes a batch axis and then %s", path,
                  stet_shape_text(x->shape).text, stet_shape_text(model->input).text);
    return stet_zeros(x->context, stet_shape_batch(x->shape.dims[0], model->output), dtype);
}

static stet_tensor *run_on_codes(stet_context *cx, const subject_model *model, const char *path) {
    if (!model->integer) stet_fail(cx, "--codes needs an integer model, not a float one");
    stet_tensor *x = stet_npy_read(cx, path), *y = outputs_for(model, x, STET_U8, path);
    if (!y) return NULL;
    if (x->dtype != STET_U8) stet_fail(cx, "%s: --codes needs an array of uint8", path);
    return stet_int_run(model->integer, x->data, y->data, x->shape.dims[0]) ? y : NULL;
}

static stet_tensor *run_on_values(stet_context *cx, const subject_model *model, const arguments *given) {
    stet_data data = stet_data_load_samples(cx, given->input, options_for(model, given));
    check_pixels(model, data, given->input);
    stet_tensor *y = outputs_for(model, data.x, STET_F32, given->input);
    if (!y) return NULL;
    int size = (int)stet_min(LARGEST_BATCH, stet_groups_of(VALUES_PER_BATCH, stet_shape_count(model->input)));
    stet_batches *batches =
        stet_batches_of(data, (stet_batching){size * cx->threads, model->input, .raw = true});
    for (float *to = y->data; stet_batches_next(batches);) {
        int64_t samples = batches->x->shape.dims[0];
        if (model->integer) {
            stet_int_run_floats(model->integer, batches->x->data, to, samples);
        } else {
            const stet_tensor *output = stet_predict(model->real, batches->x);
            if (output) memcpy(to, output->data, stet_bytes(output));
            stet_drop_tape(cx);
        }
        to += samples * stet_shape_count(model->output);
    }
    stet_batches_free(batches);
    return stet_failed(cx) ? NULL : y;
}

typedef struct {
    const char *name;
    double probability;
} best_class;

// Of equal outputs the first wins. Its probability is the softmax, unless the model has applied that.
static best_class classify(const stet_int_model *classifier, const float *logits) {
    int best = 0;
    for (int i = 1; i < classifier->class_count; i++)
        if (logits[i] > logits[best]) best = i;
    double sum = 0;
    for (int i = 0; i < classifier->class_count; i++) sum += exp((double)logits[i] - logits[best]);
    return (best_class){classifier->class_names[best],
                        stet_int_ends_in_softmax(classifier) ? logits[best] : 1 / sum};
}

// A line for each sample: its class and probability, or its outputs, with tabs between.
static void print_outputs(const stet_tensor *y, const stet_int_model *classifier) {
    int64_t width = stet_count(y) / y->shape.dims[0];
    for (int64_t first = 0; first < stet_count(y); first += width) {
        if (classifier) {
            best_class best = classify(classifier, (const float *)y->data + first);
            printf("%s\t%.3f\n", best.name, best.probability);
        } else {
            for (int64_t i = 0; i < width; i++)
                printf("%.7g%c", stet_at(y, first + i), i + 1 < width ? '\t' : '\n');
        }
    }
}

static void put_outputs(json_t *result, const stet_tensor *y, const stet_int_model *classifier) {
    int64_t width = stet_count(y) / y->shape.dims[0];
    json_t *outputs = json_array(), *names = json_array(), *probabilities = json_array();
    int faults = 0;
    for (int64_t first = 0; first < stet_count(y); first += width) {
        json_t *row = json_array();
        for (int64_t i = 0; i < width; i++) {
            float value = stet_at(y, first + i);
            faults |= json_array_append_new(row, isfinite(value) ? json_real(value) : json_null());
        }
        faults |= json_array_append_new(outputs, row);
        if (!classifier) continue;
        best_class best = classify(classifier, (const float *)y->data + first);
        faults |= json_array_append_new(names, json_string(best.name));
        faults |= json_array_append_new(probabilities, json_real(best.probability));
    }
    if (classifier)
        faults |= json_object_set(result, "classes", names) |
                  json_object_set(result, "probabilities", probabilities);
    faults |= json_object_set_new(result, "outputs", outputs);
    json_decref(names);
    json_decref(probabilities);
    if (faults) stet_fail(y->context, "the results cannot be put in JSON; give --output");
}

void command_run(stet_context *cx, const arguments *given, json_t *result) {
    if (given->output && (same_file(given->output, given->input) || same_file(given->output, given->subject)))
        stet_fail(cx, "--output %s would overwrite the input or the model", given->output);
    subject_model model;
    if (!open_subject(cx, given->subject, &model)) return;
    stet_tensor *y = given->codes ? run_on_codes(cx, &model, given->input) : run_on_values(cx, &model, given);
    if (!y) return;
    bool named = !given->codes && model.description.class_count == stet_shape_count(model.output);
    const stet_int_model *classifier = named ? model.integer : NULL;
    if (given->output || given->json) put_count(result, "samples", y->shape.dims[0]);
    if (given->output) {
        stet_npy_write(y, given->output);
        put_text(result, "output", given->output);
    } else if (given->json) {
        put_outputs(result, y, classifier);
    } else {
        print_outputs(y, classifier);
    }
}
