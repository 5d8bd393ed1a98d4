// stet eval
#include "commands.h"

// A file from `stet train` names its classes if it has any. For other files, the shapes decide.
static stet_loss loss_of(const stet_int_model *model, stet_data data) {
    int64_t outputs = stet_shape_count(model->output.shape);
    bool one_label = data.y && stet_count(data.y) * stet_shape_last(model->output.shape) ==
                                   stet_data_count(data) * outputs;
    bool classifies = one_label && outputs > 1 && outputs != stet_shape_count(model->input.shape);
    return model->class_count || classifies ? STET_CROSS_ENTROPY : STET_MSE;
}

void command_eval(stet_context *cx, const arguments *given, json_t *result) {
    stet_int_model *model = stet_int_load(cx, given->subject);
    stet_data data = stet_data_load_test(cx, given->data);
    if (!model || !data.x) return;
    check_preprocessing(model->preprocessing, data.x, given->data);
    stet_loss loss = given->loss != UNSET ? (stet_loss)given->loss : loss_of(model, data);
    bool can_reconstruct = stet_shape_count(model->output.shape) == stet_shape_count(model->input.shape);
    if (loss == STET_MSE && can_reconstruct && stet_shape_count(model->output.shape) > 1)
        data = without_labels(data);
    if (!data.y && (loss != STET_MSE || !can_reconstruct))
        stet_fail(cx, "'%s' has no labels or targets (y.npy, or an IDX file of labels)", given->data);

    stet_score score = stet_int_evaluate(model, data, loss);
    if (loss == STET_CROSS_ENTROPY) put_number(result, "accuracy", score.accuracy);
    put_number(result, "loss", score.loss);
    put_count(result, "samples", stet_data_count(data));
}
