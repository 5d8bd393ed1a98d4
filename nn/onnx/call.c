// A node's inputs and attributes.
#include "onnx/value.h"

value *stet_onnx_optional_input(importer *im, int index) {
    return (size_t)index < im->call.node->n_input ? im->call.inputs[index] : NULL;
}

value *stet_onnx_input(importer *im, int index) {
    value *input = stet_onnx_optional_input(im, index);
    if (!input) stet_onnx_refuse(im, "input %d is missing", index + 1);
    return input;
}

value *stet_onnx_data_input(importer *im, int index) {
    value *input = stet_onnx_input(im, index);
    if (is_constant(input))
        stet_onnx_refuse(im, "stet does not fold this op on constants: export with constant folding");
    return input;
}

value *stet_onnx_constant_input(importer *im, int index) {
    value *input = stet_onnx_input(im, index);
    if (!is_constant(input)) stet_onnx_refuse(im, "input %d must not depend on the model's input", index + 1);
    return input;
}

static void refuse_if_following_batch(importer *im, int index) {
    if (stet_onnx_constant_input(im, index)->follows_batch)
        stet_onnx_refuse(im, "input %d must not depend on the batch size", index + 1);
}

size_list stet_onnx_sizes_input(importer *im, int index) {
    value *input = stet_onnx_constant_input(im, index);
    if (input->kind == REALS) stet_onnx_refuse(im, "input %d must hold integers", index + 1);
    const double *numbers = stet_onnx_numbers(im, input);
    int64_t count = count_of(input), *sizes = stet_onnx_array(im, count, sizeof *sizes);
    size_list list = {{count, sizes}, -1};
    for (int64_t i = 0; i < count; i++) {
        sizes[i] = whole(numbers[i]);
        if (!input->follows_batch || !input->follows_batch[i]) continue;
        if (list.batch_entry >= 0 || i >= STET_MAX_RANK) refuse_if_following_batch(im, index);
        list.batch_entry = (int)i;
    }
    return list;
}

integers stet_onnx_integers_input(importer *im, int index) {
    if (!stet_onnx_optional_input(im, index)) return (integers){-1};
    refuse_if_following_batch(im, index);
    return stet_onnx_sizes_input(im, index).sizes;
}

double stet_onnx_number_input(importer *im, int index, double otherwise) {
    if (!stet_onnx_optional_input(im, index)) return otherwise;
    refuse_if_following_batch(im, index);
    if (count_of(stet_onnx_input(im, index)) != 1)
        stet_onnx_refuse(im, "input %d must be one number", index + 1);
    return stet_onnx_input(im, index)->numbers[0];
}

const Onnx__AttributeProto *stet_onnx_attribute(importer *im, const char *name,
                                                Onnx__AttributeProto__AttributeType type) {
    const Onnx__NodeProto *node = im->call.node;
    for (size_t i = 0; i < node->n_attribute; i++) {
        const Onnx__AttributeProto *attribute = node->attribute[i];
        if (!attribute->name || strcmp(attribute->name, name) != 0) continue;
        if (attribute->type != type || attribute->ref_attr_name ||
            (type == ATTRIBUTE(TENSOR) && !attribute->t) || (type == ATTRIBUTE(GRAPH) && !attribute->g))
            stet_onnx_refuse(im, "its attribute '%s' has the wrong type", name);
        im->call.understood |= 1U << i;
        return attribute;
    }
    return NULL;
}

int64_t stet_onnx_integer(importer *im, const char *name, int64_t otherwise) {
    const Onnx__AttributeProto *attribute = stet_onnx_attribute(im, name, ATTRIBUTE(INT));
    return attribute ? attribute->i : otherwise;
}

bool stet_onnx_flag(importer *im, const char *name, bool otherwise) {
    int64_t flag = stet_onnx_integer(im, name, otherwise);
    if (flag != 0 && flag != 1)
        stet_onnx_refuse(im, "its attribute '%s' must be 0 or 1, not %" PRId64, name, flag);
    return flag;
}

float stet_onnx_real(importer *im, const char *name, float otherwise) {
    const Onnx__AttributeProto *attribute = stet_onnx_attribute(im, name, ATTRIBUTE(FLOAT));
    return attribute ? attribute->f : otherwise;
}

integers stet_onnx_integers(importer *im, const char *name) {
    const Onnx__AttributeProto *attribute = stet_onnx_attribute(im, name, ATTRIBUTE(INTS));
    return attribute ? (integers){(int64_t)attribute->n_ints, attribute->ints} : (integers){-1};
}

integers stet_onnx_list(importer *im, const char *name, int index) {
    return stet_onnx_optional_input(im, index) ? stet_onnx_integers_input(im, index)
                                               : stet_onnx_integers(im, name);
}

int stet_onnx_choice(importer *im, const char *name, const char *const *choices) {
    const Onnx__AttributeProto *attribute = stet_onnx_attribute(im, name, ATTRIBUTE(STRING));
    if (!attribute) return 0;
    ProtobufCBinaryData text = attribute->s;
    for (int i = 0; choices[i]; i++)
        if (text.len == strlen(choices[i]) && memcmp(text.data, choices[i], text.len) == 0) return i;
    stet_onnx_refuse(im, "stet does not import %s='%.*s'", name, (int)stet_min((int64_t)text.len, 40),
                     text.len ? (const char *)text.data : "");
}

unsigned stet_onnx_axis_set(importer *im, integers axes, int rank) {
    unsigned set = 0;
    for (int64_t i = 0; i < axes.count; i++) {
        int axis = stet_onnx_axis(im, axes.at[i], rank);
        if (set >> axis & 1) stet_onnx_refuse(im, "axis %d is listed twice", axis);
        set |= 1U << axis;
    }
    return set;
}
