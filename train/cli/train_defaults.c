#include "train_defaults.h"

#include <math.h>
#include <string.h>

enum { FLOAT_EPOCHS = 4, FLOAT_STEPS = 600, QAT_EPOCHS = 1, QAT_STEPS = 150, PROBE_SAMPLES = 256 };
enum { FEWEST_ROWS_TO_TRY = 20, MOST_ROWS_TO_TRY = 4000 };
#define USUAL_DECAY 0.01
#define FINE_TUNING_SHARE 0.05F // of the default rate, for a network that is trained already

bool is_table(stet_data data) { return data.description && data.description->column_names; }

stet_batching batching_for(const training *run, stet_loss loss, int64_t size) {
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

// Accuracy counts as well as loss, because a few confident mistakes can keep a good network's loss high.
double ignorance(const training *run, stet_dataset data) {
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

// Trains briefly on one part of the split and scores on the other, and puts the weights back.
static stet_score try_decay(const training *run, stet_dataset split, double decay) {
    stet_context *cx = run->context;
    const stet_graph *graph = run->model->graph;
    stet_arena arena = {.context = cx};
    void **saved = (void **)stet_arena_alloc(&arena, (size_t)graph->leaf_count * sizeof(void *));
    for (int i = 0; saved && i < graph->leaf_count; i++)
        saved[i] =
            stet_arena_copy(&arena, graph->leaves[i].tensor->data, stet_bytes(graph->leaves[i].tensor));
    stet_random random = cx->random;
    stet_recipe recipe = {.batch = 64, .loss = run->data.loss, .optimizer = {.weight_decay = (float)decay}};
    recipe.epochs =
        (int)stet_groups_of(FLOAT_STEPS, stet_groups_of(stet_data_count(split.train), recipe.batch));
    stet_fit(run->model, split.train, recipe);
    stet_score score = stet_evaluate(run->model, split.test, recipe.loss);
    cx->random = random;
    for (int i = 0; saved && i < graph->leaf_count && !stet_failed(cx); i++)
        memcpy(graph->leaves[i].tensor->data, saved[i], stet_bytes(graph->leaves[i].tensor));
    stet_arena_free(&arena);
    return score;
}

// Few rows are held out, so only a clear difference counts.
static bool prefers_usual_decay(const training *run, double strong_decay) {
    stet_dataset split = stet_data_hold_out(run->data.train, 0.25, (uint64_t)run->given.seed);
    if (!split.train.x) return false;
    stet_score usual = try_decay(run, split, USUAL_DECAY), strong = try_decay(run, split, strong_decay);
    if (run->data.loss == STET_MSE) return usual.loss < 0.8 * strong.loss;
    return usual.accuracy > strong.accuracy && usual.loss < 0.8 * strong.loss;
}

// A small table with noise in it is soon learned by heart, unless the weights decay the more, the fewer its
// rows. One that samples an exact function would be blurred by that. A trial tells the two apart.
double choose_decay(training *run) {
    const double most = 6, rows_for_one = 2000;
    stet_data data = run->data.train;
    int64_t rows = stet_data_count(data);
    if (run->pretrained || !data.y || !is_table(data)) return USUAL_DECAY;
    double decay = fmin(most, rows_for_one / (double)rows);
    if (rows >= FEWEST_ROWS_TO_TRY && rows <= MOST_ROWS_TO_TRY && prefers_usual_decay(run, decay))
        return USUAL_DECAY;
    // A step shrinks the weights by rate * decay, which must stay small at a higher rate too.
    decay *= STET_DEFAULT_RATE / fmax(STET_DEFAULT_RATE, fmax(run->given.rate, run->given.qat_rate));
    return fmax(USUAL_DECAY, decay);
}

// A few epochs of a small table are too few steps to learn anything.
void choose_epochs(training *run, int64_t steps_in_one) {
    arguments *given = &run->given;
    if (given->epochs == UNSET)
        given->epochs =
            run->pretrained ? 0 : stet_max(FLOAT_EPOCHS, stet_groups_of(FLOAT_STEPS, steps_in_one));
    if (given->qat_epochs == UNSET)
        given->qat_epochs = stet_max(QAT_EPOCHS, stet_groups_of(QAT_STEPS, steps_in_one));
}

double float_rate(const training *run) {
    if (run->given.rate > 0) return run->given.rate;
    return run->pretrained ? STET_DEFAULT_RATE * FINE_TUNING_SHARE : STET_DEFAULT_RATE;
}

// QAT takes a share of the float rate, unless it has to do float training's work too.
double qat_rate(const training *run) {
    const arguments *given = &run->given;
    if (given->qat_rate > 0) return given->qat_rate;
    if (!given->epochs && (given->rate > 0 || !run->pretrained)) return float_rate(run);
    return (float)(given->rate > 0 ? given->rate : STET_DEFAULT_RATE) * stet_qat_rate_share(run->model);
}
