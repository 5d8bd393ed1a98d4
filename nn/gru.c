#include <stet/nn_gru.h>

#include <string.h>

_Static_assert(sizeof(stet_recurrent) <= sizeof((stet_layer){0}.options), "a layer holds the options");

static stet_tensor *start_parameter(stet_context *cx, stet_shape shape, int64_t hidden) {
    return stet_init_with_fans(cx, shape, STET_INIT_DEFAULT, hidden, hidden);
}

static stet_tensor *apply_gru(stet_layer *layer, stet_tensor *const *inputs, int count) {
    stet_context *cx = inputs[0]->context;
    stet_recurrent options;
    memcpy(&options, &layer->options, sizeof options);
    int64_t hidden = options.hidden;
    if (hidden < 1) stet_fail(cx, "a GRU needs a hidden size of 1 or more, not %d", options.hidden);
    if (count > 2)
        stet_fail(cx, "a GRU takes a sequence and an initial state, but was given %d inputs", count);

    stet_tensor **parameters = layer->parameters;
    if (!parameters[0]) {
        parameters[0] =
            start_parameter(cx, STET_SHAPE(3 * hidden, stet_shape_last(inputs[0]->shape)), hidden);
        parameters[1] = start_parameter(cx, STET_SHAPE(3 * hidden, hidden), hidden);
        for (int i = 2; i < 4 && !options.no_bias; i++)
            parameters[i] = start_parameter(cx, STET_SHAPE(3 * hidden), hidden);
    }
    return stet_gru(inputs[0], count == 2 ? inputs[1] : NULL,
                    (stet_gru_weights){parameters[0], parameters[1], parameters[2], parameters[3]},
                    (stet_gru_options){options.reset_before, options.reverse, options.last_step});
}

stet_layer stet_layer_gru(stet_recurrent options) {
    stet_layer layer = {.apply = apply_gru};
    memcpy(&layer.options, &options, sizeof options);
    return layer;
}

stet_tensor *stet_nn_gru(stet_tensor *x, stet_recurrent options) {
    return stet_layer_once(stet_layer_gru(options), x);
}
