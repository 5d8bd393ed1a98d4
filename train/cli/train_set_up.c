// Before `stet train` takes a step: the network and the data, and whether they fit each other.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "train_defaults.h"

static bool is_autoencoder(const arguments *given) { return strcmp(given->subject, "autoencoder") == 0; }

static stet_data_options data_options(const training *run) {
    const arguments *given = &run->given;
    stet_data_options options = {.test = given->test,
                                 .seed = (uint64_t)given->seed,
                                 .validation = given->validation,
                                 .label = given->label,
                                 .ignore = given->ignore,
                                 .decimal_mark = decimal_option(given)};
    if (given->loss != UNSET)
        options.labels = given->loss == STET_MSE ? STET_LABELS_QUANTITIES : STET_LABELS_CLASSES;
    if (is_autoencoder(given) && given->loss != STET_CROSS_ENTROPY) options.labels = STET_LABELS_NONE;
    if (run->model) {
        options.input = stet_model_input_shape(run->model);
        if (given->loss == UNSET && stet_shape_count(stet_model_output_shape(run->model)) == 1)
            options.labels = STET_LABELS_QUANTITIES;
    } else if (given->image_size) {
        options.input = STET_SHAPE(given->image_size, given->image_size, 0);
    } else {
        options.input = stet_network_standard_sizes(given->subject).input;
        options.flexible = true;
    }
    return options;
}

// A file does not say whether its network is trained, or whether on standardised columns, so this tries it.
static void probe_network(training *run, stet_data_options options) {
    stet_context *cx = run->context;
    double standardised = ignorance(run, run->data), as_is = INFINITY;
    if (is_table(run->data.train) && !stet_failed(cx)) {
        options.as_is = true;
        stet_dataset raw = stet_data_load(cx, run->given.data, options);
        as_is = ignorance(run, raw);
        if (as_is < fmin(1, standardised)) run->data = raw;
        if (!strstr(stet_error(cx), "out of memory"))
            stet_clear_error(cx); // labels may not be outputs as they stand
    }
    run->pretrained = fmin(standardised, as_is) < 1;
    if (!stet_failed(cx) && !run->given.from)
        (void)fprintf(stderr, "%s %s\n", run->given.subject,
                      run->pretrained
                          ? "knows this task already, so it is fine-tuned gently"
                          : "does little better than guessing, so it is trained at the full rate");
}

static stet_network_sizes sizes_for(stet_dataset data) {
    const stet_tensor *targets = data.train.y ? data.train.y : data.train.x;
    int64_t outputs = data.loss == STET_MSE ? stet_shape_count(stet_shape_sample(targets->shape))
                                            : stet_data_class_count(data.train);
    stet_shape sample = stet_shape_sample(data.train.x->shape);
    return (stet_network_sizes){sample.rank ? sample : STET_SHAPE(1), (int)stet_min(outputs, INT32_MAX)};
}

static void load(training *run) {
    const arguments *given = &run->given;
    stet_context *cx = run->context;
    bool imported = is_onnx(given->subject);
    if (imported) run->model = open_network(cx, given->subject, (stet_network_sizes){0});
    stet_data_options options = data_options(run);
    run->data = stet_data_load(cx, given->data, options);
    stet_dataset *data = &run->data;
    if (!data->train.x) return;
    bool reconstructs =
        imported ? stet_shape_equal(stet_model_input_shape(run->model), stet_model_output_shape(run->model))
                 : is_autoencoder(given);
    if (!data->train.y && !reconstructs)
        stet_fail(cx, "'%s' has no labels or targets (y.npy, or an IDX file of labels)", given->data);
    if (data->train.y && !data->test.y) stet_fail(cx, "the test set has no labels or targets");
    if (!data->train.y) data->loss = STET_MSE;
    if (imported)
        probe_network(run, options);
    else
        run->model = open_network(cx, given->subject, sizes_for(*data));
}

// With another seed, the earlier run trained on samples that this one would test on.
static void check_same_hold_out(training *run) {
    stet_arena arena = {.context = run->context};
    stet_safetensors file;
    const char *own = stet_arena_print(&arena, "%" PRId64, run->given.seed);
    const char *seed = own && stet_safetensors_read(&arena, run->given.from, &file)
                           ? stet_safetensors_text(&file, "--seed")
                           : NULL;
    if (seed && strcmp(seed, own) != 0)
        stet_fail(run->context,
                  "%s: its run held out other samples for the test. Give --seed %s, or a --test set",
                  run->given.from, seed);
    stet_arena_free(&arena);
}

static void start_from_checkpoint(training *run) {
    if (run->data.held_out) check_same_hold_out(run);
    stet_checkpoint_load_float(run->model, run->data.train, run->given.from);
    run->pretrained = true;
}

void set_up(training *run) {
    arguments *given = &run->given;
    load(run);
    if (stet_failed(run->context)) return;
    const stet_dataset *data = &run->data;
    given->loss = data->loss;
    stet_batching batching = batching_for(run, data->loss, given->batch);
    stet_batches_free(stet_batches_of(data->test, batching));
    batching.augmentation = augmentation_option(given);
    stet_batches *batches = stet_batches_of(data->train, batching);
    int64_t steps_in_an_epoch = batches ? batches->count : 1;
    stet_batches_free(batches);
    if (given->label_smoothing > 0 && data->loss == STET_MSE)
        stet_fail(run->context, "--label-smoothing is for classes, but the loss is mse");
    if (!stet_qat_check(run->model, qat_options(given))) return;
    if (given->weight_decay == UNSET) given->weight_decay = choose_decay(run);
    if (given->from) start_from_checkpoint(run);
    choose_epochs(run, steps_in_an_epoch);
    run->rows =
        stet_arena_alloc(&run->arena, (size_t)(given->epochs + given->qat_epochs) * sizeof *run->rows);
}
