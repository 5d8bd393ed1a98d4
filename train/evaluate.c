// Scoring float, prepared and integer models, and comparing the last two.
#include <stet/fit.h>

#include <float.h>
#include <math.h>

#include <stet/ops/loss.h>

#define HALF_A_STEP (1.0F / 512) // of a probability in 8 bits

// The model's float32 output for a batch. It lasts until the tape is dropped.
typedef stet_tensor *predictor(void *model, stet_tensor *x);

static stet_tensor *predict(void *model, stet_tensor *x) {
    stet_dtype precision = stet_set_precision(x->context, STET_F32);
    stet_tensor *y = stet_predict(model, x);
    stet_set_precision(x->context, precision);
    return y;
}

// An integer model as an op, which gives its output a place on the tape.
typedef struct {
    stet_int_model *model;
} integer_options;

static bool integer_shape(stet_node *node) {
    node->output->shape = ((const integer_options *)node->options)->model->output.shape;
    node->output->shape.dims[0] = node->inputs[0]->shape.dims[0];
    return true;
}

static void integer_forward(stet_node *node) {
    stet_int_model *model = ((const integer_options *)node->options)->model;
    if (!stet_int_run_floats(model, node->inputs[0]->data, node->output->data, node->output->shape.dims[0]))
        stet_fail(node->context, "%s", stet_error(model->context));
}

static stet_tensor *predict_in_integers(void *model, stet_tensor *x) {
    static const stet_op op = {.name = "integer_model",
                               .options_size = sizeof(integer_options),
                               .shape = integer_shape,
                               .forward_node = integer_forward};
    return STET_APPLY(&op, &(integer_options){model}, x);
}

// Weights are packed once for each batch, which a large batch of small samples repays. 0 is the default size.
static int batch_size_for(stet_shape sample) { return stet_shape_count(sample) <= 1024 ? 256 : 0; }

// Of equal logits the first wins, as in NumPy's argmax.
static int64_t count_correct(const stet_tensor *logits, const stet_tensor *labels) {
    int64_t classes = stet_shape_last(logits->shape), rows = stet_count(labels), correct = 0;
    for (int64_t row = 0; row < rows; row++) {
        const float *values = (const float *)logits->data + row * classes;
        int64_t best = 0;
        for (int64_t i = 1; i < classes; i++)
            if (values[i] > values[best]) best = i;
        correct += (float)best == stet_at(labels, row);
    }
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

// `least_probability` is 0 for a model that gives logits.
static stet_score score(void *model, predictor *run, float least_probability, stet_data data,
                        stet_batching batching) {
    if (data.x && batching.loss == STET_CROSS_ENTROPY && !batching.output.rank)
        stet_fail(data.x->context,
                  "cross-entropy needs an output for each class, but the model gives one number");
    batching.size = batch_size_for(batching.input);
    stet_batches *batches = stet_batches_of(data, batching);
    double loss = 0, correct = 0, targets = 0;
    bool classifies = batching.loss == STET_CROSS_ENTROPY;
    const float *deviations = data.description && !batching.raw ? data.description->target_deviations : NULL;
    if (!batches || !data.x) return (stet_score){NAN, NAN};
    while (stet_batches_next(batches)) {
        stet_tensor *output = run(model, batches->x), *y = batches->y;
        if (!output || !y) break;
        if (classifies) {
            loss += least_probability > 0 ? surprise(output, y, least_probability)
                                          : (double)stet_count(y) * stet_at(stet_cross_entropy(output, y), 0);
            correct += (double)count_correct(output, y);
        } else {
            loss += squared_error(output, y, deviations);
        }
        targets += (double)stet_count(y);
        stet_drop_tape(data.x->context);
    }
    stet_batches_free(batches);
    if (stet_failed(data.x->context)) return (stet_score){NAN, NAN};
    return (stet_score){loss / targets, classifies ? correct / targets : NAN};
}

stet_score stet_evaluate(stet_model *model, stet_data data, stet_loss loss) {
    if (!model) return (stet_score){NAN, NAN};
    float least = model->quantization ? HALF_A_STEP : FLT_MIN;
    return score(model, predict, model->logits ? least : 0, data,
                 (stet_batching){0, stet_model_input_shape(model), stet_model_output_shape(model), loss});
}

// A model that knows its columns standardises them itself, as it will once it is deployed.
static stet_batching batching_for(const stet_int_model *model) {
    return (stet_batching){.input = stet_shape_sample(model->input.shape),
                           .raw = model->column_means || model->target_means};
}

stet_score stet_int_evaluate(stet_int_model *model, stet_data data, stet_loss loss) {
    if (!model) return (stet_score){NAN, NAN};
    stet_batching batching = batching_for(model);
    batching.output = stet_shape_sample(model->output.shape);
    batching.loss = loss;
    return score(model, predict_in_integers, stet_int_ends_in_softmax(model) ? HALF_A_STEP : 0, data,
                 batching);
}

// The trained output is a code times the scale, so the two are either equal or a whole step apart.
static int64_t mismatches_in_batch(const stet_tensor *trained, stet_int_model *shipped,
                                   const stet_tensor *x) {
    if (!trained) return 0;
    int64_t samples = x->shape.dims[0], count = stet_count(trained), mismatches = 0;
    uint8_t *input = stet_alloc(x->context, (size_t)(stet_count(x) + count));
    if (!input) return 0;
    uint8_t *output = input + stet_count(x);
    stet_int_quantize(shipped, x->data, input, samples);
    if (!stet_int_run(shipped, input, output, samples))
        stet_fail(x->context, "%s", stet_error(shipped->context));
    const stet_affine affine = shipped->output.affine;
    for (int64_t i = 0; i < count; i++)
        mismatches += !(fabsf(((const float *)trained->data)[i] -
                              affine.scale * (float)(output[i] - affine.shift)) < affine.scale / 4);
    stet_free(x->context, input);
    return mismatches;
}

int64_t stet_count_mismatches(stet_model *trained, stet_int_model *shipped, stet_data data) {
    if (!trained || !shipped) return -1;
    stet_context *cx = trained->context;
    stet_shape input = stet_model_input_shape(trained);
    if (!stet_shape_equal(input, stet_shape_sample(shipped->input.shape)) ||
        !stet_shape_equal(stet_model_output_shape(trained), stet_shape_sample(shipped->output.shape)))
        stet_fail(cx, "the trained model and the integer model differ in their input or output shapes");
    stet_batches *batches = stet_batches_of(data, (stet_batching){.input = input});
    stet_batches *as_shipped = stet_batches_of(data, batching_for(shipped));
    int64_t mismatches = 0;
    while (!stet_failed(cx) && stet_batches_next(batches) && stet_batches_next(as_shipped)) {
        mismatches += mismatches_in_batch(predict(trained, batches->x), shipped, as_shipped->x);
        stet_drop_tape(cx);
    }
    stet_batches_free(batches);
    stet_batches_free(as_shipped);
    return as_shipped && !stet_failed(cx) ? mismatches : -1;
}
