// GRU. ONNX orders the gates z, r, n, and keeps the steps before the batch unless `layout` is 1.
#include "onnx/operators.h"

enum { X, INPUT_WEIGHT, STATE_WEIGHT, BIASES, LENGTHS, INITIAL };
enum { FORWARD, REVERSE, BIDIRECTIONAL };

typedef struct {
    value *x;       // [steps, batch, in]
    value *initial; // [directions, batch, hidden], or NULL
    int64_t hidden, directions;
} recurrence;

static value *input_of_shape(importer *im, int index, stet_shape shape) {
    value *input = stet_onnx_constant_input(im, index);
    if (!stet_shape_equal(input->shape, shape))
        stet_onnx_refuse(im, "input %d has shape %s, and not %s", index + 1,
                         stet_shape_text(input->shape).text, stet_shape_text(shape).text);
    return input;
}

// One of the blocks of three gates in `stacked`, as r, z, n.
static stet_tensor *gates(importer *im, value *stacked, int64_t block, stet_shape shape) {
    int64_t size = stet_shape_count(shape) / 3;
    value *rows = stet_onnx_reshaped(im, stacked, STET_SHAPE(count_of(stacked) / size, size));
    return stet_onnx_parameter(
        im, stet_onnx_take(im, rows, 0, (integers){3, (int64_t[]){3 * block + 1, 3 * block, 3 * block + 2}}),
        shape);
}

static stet_gru_weights weights_for(importer *im, const recurrence *r, int direction) {
    int64_t rows = 3 * r->hidden, in = r->x->shape.dims[2];
    stet_gru_weights weights = {0};
    weights.input_weight = gates(im, input_of_shape(im, INPUT_WEIGHT, STET_SHAPE(r->directions, rows, in)),
                                 direction, STET_SHAPE(rows, in));
    weights.state_weight =
        gates(im, input_of_shape(im, STATE_WEIGHT, STET_SHAPE(r->directions, rows, r->hidden)), direction,
              STET_SHAPE(rows, r->hidden));
    if (!stet_onnx_optional_input(im, BIASES)) return weights;
    value *biases = input_of_shape(im, BIASES, STET_SHAPE(r->directions, 2 * rows));
    weights.input_bias = gates(im, biases, 2 * (int64_t)direction, STET_SHAPE(rows));
    weights.state_bias = gates(im, biases, 2 * (int64_t)direction + 1, STET_SHAPE(rows));
    return weights;
}

static stet_tensor *initial_state(importer *im, const recurrence *r, int direction) {
    if (!r->initial) return NULL;
    value *state = stet_onnx_take_run(im, r->initial, 0, direction, 1);
    if (!is_constant(state)) {
        stet_onnx_leader(im, state, r->x);
        return stet_onnx_arrange(im, state, STET_AXES(2));
    }
    state = stet_onnx_for_one_sample(im, state, r->x);
    return stet_onnx_is_uniform(im, state) && state->numbers[0] == 0
               ? NULL
               : stet_onnx_leaf(im, state, STET_SHAPE(r->hidden));
}

static void check_activations(importer *im, int64_t directions) {
    const Onnx__AttributeProto *given = stet_onnx_attribute(im, "activations", ATTRIBUTE(STRINGS));
    if (!given) return;
    bool usual = (int64_t)given->n_strings == 2 * directions;
    for (size_t i = 0; usual && i < given->n_strings; i++) {
        const char *name = i % 2 ? "Tanh" : "Sigmoid";
        usual =
            given->strings[i].len == strlen(name) && memcmp(given->strings[i].data, name, strlen(name)) == 0;
    }
    if (!usual) stet_onnx_refuse(im, "stet's GRU has the activations Sigmoid and Tanh");
}

static value *swap_first_axes(importer *im, value *v, bool swaps) {
    if (v->shape.rank != 3) stet_onnx_refuse(im, "its input and its initial state need 3 axes");
    return swaps ? stet_onnx_transposed(im, v, STET_AXES(1, 0, 2)) : v;
}

static recurrence read_recurrence(importer *im, int64_t directions, bool batch_first) {
    recurrence r = {swap_first_axes(im, stet_onnx_data_input(im, X), batch_first), .directions = directions};
    if (r.x->batch.axis == 0 || r.x->batch.axis == 2)
        stet_onnx_refuse(im, "it would mix the samples of a batch. The model's input must have the batch "
                             "first: in PyTorch, use batch_first=True");
    r.hidden = stet_shape_last(stet_onnx_constant_input(im, STATE_WEIGHT)->shape);
    if (r.hidden < 1 || stet_onnx_integer(im, "hidden_size", r.hidden) != r.hidden)
        stet_onnx_refuse(im, "its hidden_size is not its weights'");
    check_activations(im, directions);
    integers lengths = stet_onnx_integers_input(im, LENGTHS);
    for (int64_t i = 0; i < lengths.count; i++)
        if (lengths.at[i] != r.x->shape.dims[0])
            stet_onnx_refuse(im, "stet's GRU reads all the steps of every sequence");
    if (!stet_onnx_optional_input(im, INITIAL)) return r;
    r.initial = swap_first_axes(im, stet_onnx_input(im, INITIAL), batch_first);
    const int64_t *sizes = r.initial->shape.dims;
    if (sizes[0] != directions || sizes[2] != r.hidden || (sizes[1] != r.x->shape.dims[1] && sizes[1] != 1))
        stet_onnx_refuse(im, "an initial state of shape %s does not fit",
                         stet_shape_text(r.initial->shape).text);
    return r;
}

// [steps, 1, batch, hidden], or with `last_step` [1, 1, batch, hidden]
static value *run_direction(importer *im, const recurrence *r, int direction, stet_gru_options options) {
    const int64_t *sizes = r->x->shape.dims;
    stet_tensor *x = stet_onnx_arrange(im, r->x, STET_AXES(0, 2));
    stet_gru_weights weights = weights_for(im, r, direction);
    stet_onnx_spend_products(im, sizes[0],
                             stet_count(weights.input_weight) + stet_count(weights.state_weight));
    stet_onnx_spend_elements(im, 4 * sizes[0] * r->hidden); // its gates
    batch_place batch = {r->x->batch.axis == NO_AXIS ? NO_AXIS : 2, 1};
    value *y = stet_onnx_activation(im, STET_SHAPE(options.last_step ? 1 : sizes[0], 1, sizes[1], r->hidden),
                                    batch, STET_AXES(0, 3));
    return stet_onnx_record(im, y, stet_gru(x, initial_state(im, r, direction), weights, options));
}

// [steps, batch, directions, hidden], which is how the next layer reads two directions.
static value *joined(importer *im, const recurrence *r, value **parts) {
    value *y = stet_onnx_concat(im, parts, (int)r->directions, 3);
    return stet_onnx_reshaped(im, y,
                              STET_SHAPE(y->shape.dims[0], y->shape.dims[2], r->directions, r->hidden));
}

value *stet_onnx_import_gru(importer *im) {
    int way = STET_ONNX_CHOICE(im, "direction", "forward", "reverse", "bidirectional"),
        count = way == BIDIRECTIONAL ? 2 : 1;
    bool batch_first = stet_onnx_flag(im, "layout", false),
         gives_final = im->call.node->n_output > 1 && im->call.is_read[1];
    recurrence r = read_recurrence(im, count, batch_first);
    stet_gru_options options = {.reset_before = stet_onnx_integer(im, "linear_before_reset", 0) == 0,
                                .last_step = !im->call.is_read[0]};
    value *states[2], *finals[2];
    for (int i = 0; i < count; i++) {
        options.reverse = way == REVERSE || i == 1;
        states[i] = run_direction(im, &r, i, options);
        states[i]->is_shared = gives_final;
        if (gives_final)
            finals[i] =
                stet_onnx_take_run(im, states[i], 0, options.reverse ? 0 : states[i]->shape.dims[0] - 1, 1);
    }
    if (gives_final) {
        value *final =
            stet_onnx_reshaped(im, joined(im, &r, finals), STET_SHAPE(r.x->shape.dims[1], count, r.hidden));
        im->call.outputs[1] = swap_first_axes(im, final, !batch_first);
    }
    if (options.last_step) return NULL;
    return stet_onnx_transposed(im, joined(im, &r, states),
                                batch_first ? STET_AXES(1, 0, 2, 3) : STET_AXES(0, 2, 1, 3));
}
