// The entry: where real numbers become codes. It follows the model's input, a constant operand, or a float
// layer.
#include "core/convert.h"
#include "integer/basic.h"
#include "site.h"

static bool shape(stet_node *node) {
    node->output->shape = node->inputs[0]->shape;
    node->output->dtype = STET_U8;
    node->saved_bytes = sizeof(stet_range);
    return true;
}

static void forward(stet_node *node) {
    const stet_tensor *x = node->inputs[0];
    if (stet_site_is_watching(node)) {
        stet_range range = stet_tensor_range(x);
        stet_site_observe(node, stet_reals_of(x), range, range);
    }
    *(stet_range *)node->saved = stet_site_set_output(node);
    stet_convert_in_parallel(node->context, stet_values(x), (stet_sink){stet_values(node->output)},
                             stet_count(x));

    if (!stet_site_of(node)->snapshot) return;
    stet_int_layer layer = stet_site_layer(node, 0);
    layer.op = &stet_int_op_constant; // of the model's input, conversion takes only the port
    layer.settings = &(stet_codes_settings){{node->output->data, x->shape, STET_U8}};
    stet_site_publish(node, &layer);
}

static void backward(stet_node *node) {
    stet_site_learn_step(node, stet_reals_of(node->inputs[0]));
    stet_site_clip_gradient(node, node->inputs[0], *(const stet_range *)node->saved);
    stet_convert_in_parallel(node->context, stet_values(node->output->gradient),
                             stet_gradient_sink(node->inputs[0]), stet_count(node->output));
}

const stet_op stet_op_entry = {.name = "quantize",
                               .options_size = sizeof(stet_site *),
                               .input_names = {NULL, "range", "stretch"},
                               .shape = shape,
                               .forward_node = forward,
                               .backward_node = backward};
