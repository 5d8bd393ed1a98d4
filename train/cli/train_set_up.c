// Before `stet train` takes a step: the network, the data, and the defaults that depend on them.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "training.h"

enum { FLOAT_EPOCHS = 4, FLOAT_STEPS = 600, QAT_EPOCHS = 1, QAT_STEPS = 150, PROBE_SAMPLES = 256 };

static bool is_autoencoder(const arguments *given) { return strcmp(given->subject, "autoencoder") == 0; }

static bool is_table(stet_data data) { return data.description && data.description->column_names; }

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

static stet_batching batching_for(const training *run, stet_loss loss, int64_t size) {
    return (stet_batching){(int)size, stet_model_input_shape(run->model), stet_model_output_shape(run->model),
                           loss, true};
}

// The score of the best answer that ignores the input: each class's share, or each target's mean.
static stet_score guessing_score(const stet_tensor *y, stet_loss loss) {
    int64_t count = stet_count(y), samples = y->shape.dims[0], width = count / samples;
    const float *values = y->data;
    stet_score score = {0, loss == STET_MSE ? NAN : 0};
    for (int64_t column = 0; column < width; column++) {
        double mean = 0;
        for (int64_t i = column; i < count; i += width) mean += values[i] / (double)samples;
        for (int64_t i = column; i < count; i += width) {
            double share = 0;
            for (int64_t j = column; loss != STET_MSE && j < count; j += width)
                share += (values[j] == values[i]) / (double)samples;
            score.loss += (loss == STET_MSE ? pow(values[i] - mean, 2) : -log(share)) / (double)count;
            if (share > score.accuracy) score.accuracy = share;
        }
    }
    return score;
}

// Below 1 if the network does clearly better than guessing, on some of the training samples. Accuracy counts
// as well as loss, because a final softmax or a few confident mistakes can keep a good network's loss high.
static double ignorance(const training *run, stet_dataset data) {
    const double loss_share = 0.8, error_share = 0.3;
    stet_batches *batches = stet_batches_of(data.train, batching_for(run, data.loss, PROBE_SAMPLES));
    double result = INFINITY;
    if (stet_batches_next(batches)) {
        stet_score score = stet_evaluate(run->model, (stet_data){batches->x, batches->y}, data.loss),
                   guess = guessing_score(batches->y, data.loss);
        result = fmin(result, score.loss / guess.loss / loss_share);
        if (stet_shape_last(stet_model_output_shape(run->model)) >
            2) // random weights can separate two classes
            result = fmin(result, (1 - score.accuracy) / (1 - guess.accuracy) / error_share);
    }
    stet_batches_free(batches);
    return result;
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

// A few epochs of a small table are too few steps to learn anything.
static void choose_epochs(training *run, int64_t steps_in_one) {
    arguments *given = &run->given;
    if (given->epochs == UNSET) {
        given->epochs =
            run->pretrained ? 0 : stet_max(FLOAT_EPOCHS, stet_groups_of(FLOAT_STEPS, steps_in_one));
        run->short_epochs = true;
    }
    if (given->qat_epochs == UNSET)
        given->qat_epochs = stet_max(QAT_EPOCHS, stet_groups_of(QAT_STEPS, steps_in_one));
}

// A small table is soon learned by heart, so its weights decay the more, the fewer its rows. A step shrinks
// them by rate * decay, which must stay small at a higher rate too.
static double default_decay(const training *run) {
    const double usual = 0.01, most = 6, rows_for_one = 2000;
    stet_data data = run->data.train;
    if (run->pretrained || !data.y || !is_table(data)) return usual;
    double decay = fmin(most, rows_for_one / (double)stet_data_count(data));
    return fmax(usual, decay * STET_DEFAULT_RATE /
                           fmax(STET_DEFAULT_RATE, fmax(run->given.rate, run->given.qat_rate)));
}

void set_up(training *run) {
    arguments *given = &run->given;
    load(run);
    if (given->weight_decay == UNSET) given->weight_decay = default_decay(run);
    if (given->from) start_from_checkpoint(run);
    if (stet_failed(run->context)) return;
    const stet_dataset *data = &run->data;
    given->loss = data->loss;
    stet_batching batching = batching_for(run, data->loss, given->batch);
    stet_batches_free(stet_batches_of(data->test, batching));
    batching.augmentation = augmentation_option(given);
    stet_batches *batches = stet_batches_of(data->train, batching);
    if (batches) choose_epochs(run, batches->count);
    stet_batches_free(batches);
    if (given->label_smoothing > 0 && data->loss == STET_MSE)
        stet_fail(run->context, "--label-smoothing is for classes, but the loss is mse");
    if (stet_qat_check(run->model, qat_options(given)))
        run->rows =
            stet_arena_alloc(&run->arena, (size_t)(given->epochs + given->qat_epochs) * sizeof *run->rows);
}
