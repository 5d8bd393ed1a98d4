// stet eval
#include <math.h>

#include "subject.h"

// A file from `stet train` says what it predicts. For other files, the shapes decide: an output as large as
// the input is a reconstruction, and a single number is a quantity.
static stet_labels labels_for(const subject_model *model, const arguments *given) {
    int64_t outputs = stet_shape_count(model->output);
    bool reconstructs = outputs > 1 && outputs == stet_shape_count(model->input);
    if (given->loss == STET_CROSS_ENTROPY) return STET_LABELS_CLASSES;
    bool gives_probabilities =
        model->real ? model->real->logits != NULL : stet_int_ends_in_softmax(model->integer);
    if (given->loss == UNSET && (model->description.class_count || gives_probabilities))
        return STET_LABELS_CLASSES;
    if (reconstructs) return STET_LABELS_NONE;
    return given->loss == STET_MSE || outputs == 1 ? STET_LABELS_QUANTITIES : STET_LABELS_AS_FOUND;
}

static stet_loss loss_for(const subject_model *model, stet_labels labels, stet_data data) {
    if (labels != STET_LABELS_AS_FOUND) return labels == STET_LABELS_CLASSES ? STET_CROSS_ENTROPY : STET_MSE;
    int64_t targets = data.y ? stet_shape_count(stet_shape_sample(data.y->shape)) : 0;
    return targets * stet_shape_last(model->output) == stet_shape_count(model->output) ? STET_CROSS_ENTROPY
                                                                                       : STET_MSE;
}

void command_eval(stet_context *cx, const arguments *given, json_t *result) {
    subject_model model;
    if (!open_subject(cx, given->subject, &model)) return;
    stet_data_options options = options_for(&model, given);
    options.labels = labels_for(&model, given);
    stet_data data = stet_data_load_test(cx, given->data, options);
    if (!data.x) return;
    check_pixels(&model, data, given->data);
    if (!data.y && options.labels != STET_LABELS_NONE)
        stet_fail(cx, "'%s' has no labels or targets (y.npy, or an IDX file of labels)", given->data);

    stet_loss loss = loss_for(&model, options.labels, data);
    stet_score score =
        model.integer ? stet_int_evaluate(model.integer, data, loss) : stet_evaluate(model.real, data, loss);
    if (loss == STET_CROSS_ENTROPY) put_number(result, "accuracy", score.accuracy);
    put_number(result, "loss", score.loss);
    if (loss == STET_MSE) put_number(result, "rms_error", sqrt(score.loss));
    put_count(result, "samples", stet_data_count(data));
}
