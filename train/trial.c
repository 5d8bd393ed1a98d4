#include "trial.h"

#include <float.h>
#include <math.h>

#include <stet/ops/loss.h>

#define HALF_A_STEP (1.0F / 512) // of a probability in 8 bits

// Weights are packed once for each batch, which a large batch of small samples repays. 0 is the default size.
static int batch_size_for(stet_shape sample) { return stet_shape_count(sample) <= 1024 ? 256 : 0; }

static bool same_ports(const stet_model *trained, const stet_int_model *shipped) {
    return stet_shape_equal(stet_model_input_shape(trained), stet_shape_sample(shipped->input.shape)) &&
           stet_shape_equal(stet_model_output_shape(trained), stet_shape_sample(shipped->output.shape));
}

stet_trial stet_trial_start(stet_model *trained, stet_int_model *shipped, stet_data data,
                            stet_batching batching) {
    stet_trial trial = {trained, shipped};
    if (trained && shipped && !same_ports(trained, shipped))
        stet_fail(trained->context,
                  "the trained model and the integer model differ in their input or output shapes");
    batching.input = shipped ? stet_shape_sample(shipped->input.shape) : stet_model_input_shape(trained);
    batching.size = batch_size_for(batching.input);
    // A model that knows its columns standardises them itself, as it will once it is deployed.
    bool raw = shipped && (shipped->column_means || shipped->target_means);
    if (raw && trained) trial.standardised = stet_batches_of(data, batching);
    batching.raw = raw;
    trial.batches = stet_batches_of(data, batching);
    if (!shipped || !trial.batches) return trial;
    const stet_tensor *x = trial.batches->x;
    trial.output = stet_zeros(
        x->context, stet_shape_batch(x->shape.dims[0], stet_shape_sample(shipped->output.shape)), STET_F32);
    trial.codes = stet_alloc(x->context, (size_t)(stet_count(trial.output) + stet_count(x)));
    return trial;
}

static stet_tensor *run_trained(const stet_trial *trial) {
    stet_tensor *x = (stet_batches_next(trial->standardised) ? trial->standardised : trial->batches)->x;
    stet_dtype precision = stet_set_precision(x->context, STET_F32);
    stet_tensor *y = stet_predict(trial->trained, x);
    stet_set_precision(x->context, precision);
    return y;
}

static void run_shipped(const stet_trial *trial) {
    const stet_tensor *x = trial->batches->x;
    int64_t samples = trial->output->shape.dims[0] = x->shape.dims[0];
    uint8_t *input = trial->codes + stet_count(trial->output);
    stet_int_quantize(trial->shipped, x->data, input, samples);
    if (!stet_int_run(trial->shipped, input, trial->codes, samples))
        stet_fail(x->context, "%s", stet_error(trial->shipped->context));
    stet_int_dequantize(trial->shipped, trial->codes, trial->output->data, samples);
}

// The trained output is a code times the scale, so the two are either equal or a whole step apart.
static int64_t count_mismatches(const stet_tensor *trained, const uint8_t *codes, stet_affine affine) {
    int64_t mismatches = 0;
    for (int64_t i = 0, count = stet_count(trained); i < count; i++)
        mismatches += !(fabsf(((const float *)trained->data)[i] -
                              affine.scale * (float)(codes[i] - affine.shift)) < affine.scale / 4);
    return mismatches;
}

static int64_t count_correct(const stet_tensor *logits, const stet_tensor *labels) {
    int64_t classes = stet_shape_last(logits->shape), correct = 0;
    for (int64_t row = 0, rows = stet_count(labels); row < rows; row++)
        correct += (float)stet_best_class((const float *)logits->data + row * classes, classes) ==
                   stet_at(labels, row);
    return correct;
}

// In the targets' own units, where `deviations` says that they were standardised.
static double squared_error(const stet_tensor *output, const stet_tensor *y, const float *deviations) {
    const float *predicted = output->data, *wanted = y->data;
    int64_t rows = y->shape.dims[0], width = stet_count(y) / rows;
    double sum = 0;
    for (int64_t row = 0; row < rows; row++, predicted += width, wanted += width)
        for (int64_t i = 0; i < width; i++) {
            double error = ((double)predicted[i] - wanted[i]) * (deviations ? deviations[i] : 1);
            sum += error * error;
        }
    return sum;
}

// The sum of -log(p), for a model that gives probabilities. No p counts as less than `least`.
static double surprise(const stet_tensor *probabilities, const stet_tensor *labels, float least) {
    int64_t classes = stet_shape_last(probabilities->shape);
    double sum = 0;
    for (int64_t row = 0, rows = stet_count(labels); row < rows; row++) {
        float label = stet_at(labels, row);
        if (!(label >= 0 && label < (float)classes))
            return stet_fail(labels->context, "the label %g is out of range", label);
        float probability = stet_at(probabilities, row * classes + (int64_t)label);
        sum -= logf(probability < least ? least : probability);
    }
    return sum;
}

// 0 for a model that gives logits.
static float least_probability(const stet_trial *trial) {
    if (trial->shipped) return stet_int_ends_in_softmax(trial->shipped) ? HALF_A_STEP : 0;
    return !trial->trained->logits ? 0 : trial->trained->quantization ? HALF_A_STEP : FLT_MIN;
}

static void add_to_score(stet_trial *trial) {
    const stet_batches *batches = trial->batches;
    stet_tensor *output = trial->output, *y = batches->y;
    if (batches->options.loss == STET_MSE) {
        const stet_description *description = batches->options.raw ? NULL : batches->data.description;
        trial->loss += squared_error(output, y, description ? description->target_deviations : NULL);
    } else if (batches->options.output.rank) {
        float least = least_probability(trial);
        trial->loss += least > 0 ? surprise(output, y, least)
                                 : (double)stet_count(y) * stet_at(stet_cross_entropy(output, y), 0);
        trial->correct += (double)count_correct(output, y);
    }
    trial->targets += (double)stet_count(y);
}

bool stet_trial_next(stet_trial *trial) {
    if (!stet_batches_next(trial->batches)) return false;
    stet_context *cx = trial->batches->x->context;
    if (trial->shipped) run_shipped(trial);
    if (trial->shipped && trial->trained)
        trial->mismatches +=
            count_mismatches(run_trained(trial), trial->codes, trial->shipped->output.affine);
    if (!trial->shipped) trial->output = run_trained(trial);
    if (!stet_failed(cx)) add_to_score(trial);
    stet_drop_tape(cx);
    return !stet_failed(cx);
}

stet_verdict stet_trial_end(stet_trial *trial) {
    stet_verdict verdict = {{NAN, NAN}, -1};
    stet_context *cx = trial->batches ? trial->batches->x->context : NULL;
    if (trial->batches && !stet_failed(cx)) {
        bool classifies = trial->batches->options.loss == STET_CROSS_ENTROPY;
        verdict =
            (stet_verdict){{trial->loss / trial->targets, classifies ? trial->correct / trial->targets : NAN},
                           trial->mismatches};
    }
    if (trial->shipped) stet_tensor_free(trial->output);
    stet_free(cx, trial->codes);
    stet_batches_free(trial->batches);
    stet_batches_free(trial->standardised);
    return verdict;
}
