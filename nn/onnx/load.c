// A model's two ends: its opset, its input and its output.
#include "onnx/operators.h"

// Any batch size shows what a graph does to a batch, except 1, which broadcasts.
enum { ANY_BATCH_SIZE = 7 };

static void read_opset(importer *im, const Onnx__ModelProto *model) {
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (stet_onnx_is_standard_domain(model->opset_import[i]->domain))
            im->opset = model->opset_import[i]->version;
    if (im->opset == 0) stet_onnx_refuse(im, "it does not use ONNX's standard ops");
    if (im->opset < STET_ONNX_OLDEST_OPSET || im->opset > STET_ONNX_NEWEST_OPSET)
        stet_onnx_refuse(
            im,
            "its opset is %" PRId64
            ", and stet reads %d to %d: export it with one of those, or use onnx.version_converter",
            im->opset, STET_ONNX_OLDEST_OPSET, STET_ONNX_NEWEST_OPSET);
}

// 0 if the size is free.
static int64_t size_of(const Onnx__TensorShapeProto__Dimension *axis) {
    return axis->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE
               ? stet_max(axis->dim_value, 0)
               : 0;
}

static stet_shape shape_of_input(importer *im, const Onnx__ValueInfoProto *input) {
    bool is_tensor = input->type && input->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    const Onnx__TypeProto__Tensor *type = is_tensor ? input->type->tensor_type : NULL;
    if (!type || !type->shape || type->shape->n_dim == 0)
        stet_onnx_refuse(im, "its input '%.80s' must be a tensor whose shape is given, with the batch first",
                         input->name);
    if (stet_onnx_element_type(im, type->elem_type).kind != REALS)
        stet_onnx_refuse(im, "its input '%.80s' must hold floats", input->name);
    int64_t rank = (int64_t)type->shape->n_dim, *sizes = stet_onnx_array(im, rank, sizeof *sizes);
    for (int64_t axis = 0; axis < rank; axis++) {
        sizes[axis] = size_of(type->shape->dim[axis]);
        if (axis > 0 && sizes[axis] == 0)
            stet_onnx_refuse(
                im,
                "axis %" PRId64
                " of its input '%.80s' has no fixed size. Only the first axis, the batch, may be free",
                axis, input->name);
    }
    im->batch_is_free = sizes[0] == 0;
    im->batch_size = sizes[0] = im->batch_is_free ? ANY_BATCH_SIZE : sizes[0];
    return stet_onnx_shape(im, (integers){rank, sizes});
}

// All the axes in the file's order, but one.
static stet_axes axes_without(int rank, int left_out) {
    stet_axes order = {0};
    for (int axis = 0; axis < rank; axis++)
        if (axis != left_out) order.dims[order.rank++] = axis;
    return order;
}

static value *start_input(importer *im, stet_shape shape) {
    batch_place batch = im->batch_size == 1 ? (batch_place){NO_AXIS} : (batch_place){0, 1};
    value *input = stet_onnx_activation(im, shape, batch, axes_without(shape.rank, 0));
    im->input = stet_input(im->context, stet_shape_sample(shape));
    return stet_onnx_record(im, input, im->input);
}

static stet_tensor *end_output(importer *im, value *output) {
    if (is_constant(output)) stet_onnx_refuse(im, "its output does not depend on its input");
    if (output->parts) stet_onnx_refuse(im, "its output is a sequence, and not a tensor");
    stet_shape sample = stet_onnx_sample_shape(im, output);
    bool starts_with_batch = sample.rank > 0 && sample.dims[0] == 1 && output->batch.axis <= 0;
    if (!starts_with_batch && output->batch.axis != NO_AXIS)
        stet_onnx_refuse(im,
                         "the first axis of its output must be the batch, but for a batch of %" PRId64
                         " the output has shape %s",
                         im->batch_size, stet_shape_text(output->shape).text);
    stet_tensor *y =
        stet_onnx_arrange(im, output, axes_without(sample.rank, starts_with_batch ? 0 : NO_AXIS));
    return y->producer
               ? y
               : stet_reshape(y, stet_shape_batch(0, stet_shape_sample(y->shape))); // a model has an op
}

static stet_model *import_model(importer *im) {
    const Onnx__ModelProto *model = stet_onnx_parse(im);
    const Onnx__GraphProto *graph = model->graph;
    read_opset(im, model);
    const Onnx__ValueInfoProto *inputs[2];
    int input_count = stet_onnx_free_inputs(im, graph, inputs);
    if (input_count == 0) stet_onnx_refuse(im, "it has no input");
    if (input_count > 1)
        stet_onnx_refuse(im,
                         "it has %d inputs ('%.60s', '%.60s'%s), and a model has one. Were its weights left "
                         "out of the export?",
                         input_count, inputs[0]->name, inputs[1]->name, input_count > 2 ? ", ..." : "");
    if (graph->n_output != 1)
        stet_onnx_refuse(im,
                         "it has %zu outputs, and a model has one: export a network that returns only that",
                         graph->n_output);

    value *output = NULL;
    stet_onnx_walk(im, graph, inputs[0]->name, start_input(im, shape_of_input(im, inputs[0])), &output);
    stet_tensor *y = end_output(im, output);
    stet_model *result = stet_model_from(im->input, y);
    stet_onnx_check(im);
    return result;
}

static stet_model *import_or_escape(importer *im) {
    if (setjmp(im->escape)) return NULL;
    return import_model(im);
}

stet_model *stet_onnx_load_within(stet_context *cx, const char *path, stet_onnx_budget budget) {
    if (stet_failed(cx)) return NULL;
    importer im = {
        .context = cx, .path = path, .arena = {.context = cx}, .file = {.context = cx}, .budget = budget};
    bool gradients = stet_set_gradients(cx, true); // they show which ops come after a weight
    stet_model *model = import_or_escape(&im);
    stet_set_gradients(cx, gradients);
    stet_arena_free(&im.arena);
    stet_arena_free(&im.file);
    return model;
}

stet_model *stet_onnx_load(stet_context *cx, const char *path) {
    return stet_onnx_load_within(
        cx, path, (stet_onnx_budget){.bytes = 256 << 20, .elements = 1 << 28, .products = INT64_C(1) << 36});
}
