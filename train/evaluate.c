// Scoring float, prepared and integer models, and comparing the last two.
#include <math.h>

#include "trial.h"

static stet_verdict judge(stet_model *trained, stet_int_model *shipped, stet_data data,
                          stet_batching batching) {
    stet_trial trial = stet_trial_start(trained, shipped, data, batching);
    while (stet_trial_next(&trial)) continue;
    return stet_trial_end(&trial);
}

static stet_batching scored(stet_data data, stet_shape output, stet_loss loss) {
    if (data.x && loss == STET_CROSS_ENTROPY && !output.rank)
        stet_fail(data.x->context,
                  "cross-entropy needs an output for each class, but the model gives one number");
    return (stet_batching){.output = output, .loss = loss};
}

stet_score stet_evaluate(stet_model *model, stet_data data, stet_loss loss) {
    if (!model) return (stet_score){NAN, NAN};
    return judge(model, NULL, data, scored(data, stet_model_output_shape(model), loss)).score;
}

stet_score stet_int_evaluate(stet_int_model *model, stet_data data, stet_loss loss) {
    if (!model) return (stet_score){NAN, NAN};
    return judge(NULL, model, data, scored(data, stet_shape_sample(model->output.shape), loss)).score;
}

int64_t stet_count_mismatches(stet_model *trained, stet_int_model *shipped, stet_data data) {
    return trained && shipped ? judge(trained, shipped, data, (stet_batching){0}).mismatches : -1;
}
