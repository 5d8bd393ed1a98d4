// Questions that a prepared model answers.
#include "quantization.h"

#include <string.h>

#include "observer.h"

float stet_qat_rate_share(const stet_model *model) {
    static const float by_bits[] = {[2] = 0.6F, 0.4F, 0.2F, 0.1F, 0.05F, 0.05F, 0.05F};
    return model && model->quantization ? by_bits[model->quantization->fewest_bits] : 1;
}

const char *stet_qat_settings(const stet_model *model) {
    return model && model->quantization ? model->quantization->settings : "";
}

static const stet_quantizer *observer_named(const stet_model *model, const char *name) {
    const struct stet_quantization *q = model->quantization;
    for (int i = 0; q && i < q->threshold_count; i++)
        if (strcmp(q->thresholds[i].name, name) == 0) return q->thresholds[i].observer;
    for (int i = 0; i < model->graph->node_count; i++)
        if (strcmp(model->graph->nodes[i].name, name) == 0)
            return stet_output_scale_observer(&model->graph->nodes[i]);
    return NULL;
}

bool stet_qat_threshold(const stet_model *model, const char *name, float *value) {
    if (!model) return false;
    const stet_quantizer *observer = observer_named(model, name);
    if (!observer) return stet_fail(model->context, "the model has no output threshold named '%s'", name);
    if (!stet_quantizer_ready(observer))
        return stet_fail(model->context, "the output threshold of '%s' has seen no data yet", name);
    *value = stet_quantizer_threshold(observer, 0);
    return true;
}
