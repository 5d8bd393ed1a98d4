// Stored tensors, in any of the ways in which ONNX stores them.
#include "onnx/external.h"
#include "onnx/operators.h"

#define TYPE(name) ONNX__TENSOR_PROTO__DATA_TYPE__##name

// A stored element earns this much budget: for its double, a few rearranged copies, and its parameter.
enum { BYTES_FOR_AN_ELEMENT = 64 };

element_type stet_onnx_element_type(importer *im, int64_t type) {
    static const element_type types[] = {[TYPE(FLOAT)] = {4, REALS},          [TYPE(DOUBLE)] = {8, REALS},
                                         [TYPE(FLOAT16)] = {2, REALS},        [TYPE(BFLOAT16)] = {2, REALS},
                                         [TYPE(INT8)] = {1, INTEGERS, true},  [TYPE(UINT8)] = {1, INTEGERS},
                                         [TYPE(INT16)] = {2, INTEGERS, true}, [TYPE(UINT16)] = {2, INTEGERS},
                                         [TYPE(INT32)] = {4, INTEGERS, true}, [TYPE(UINT32)] = {4, INTEGERS},
                                         [TYPE(INT64)] = {8, INTEGERS, true}, [TYPE(UINT64)] = {8, INTEGERS},
                                         [TYPE(BOOL)] = {1, BOOLEANS}};
    if ((uint64_t)type >= sizeof types / sizeof *types || !types[type].bytes)
        stet_onnx_refuse(im, "stet does not read ONNX's element type number %" PRId64, type);
    return types[type];
}

// An element from the low bytes of `bits`.
static double number_from(uint64_t bits, int32_t code, element_type type) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } as = {bits};
    if (code == TYPE(FLOAT)) return as.narrow;
    if (code == TYPE(DOUBLE)) return as.wide;
    if (type.kind == REALS) {
        float spare;
        return *stet_widen(STET_ISA_SCALAR,
                           stet_stream_of(&bits, code == TYPE(FLOAT16) ? STET_F16 : STET_BF16), 1, &spare);
    }
    int unused = 64 - 8 * type.bytes;
    bits <<= unused;
    if (type.kind == BOOLEANS) return bits != 0;
    return type.is_signed ? (double)((int64_t)bits >> unused) : (double)(bits >> unused);
}

typedef struct {
    const uint8_t *bytes;
    size_t size;
    int pitch; // from one element to the next
} storage;

static storage storage_of(importer *im, const Onnx__TensorProto *t, element_type type, int64_t count) {
    if (t->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        return (storage){stet_onnx_read_external(im, t, count * type.bytes), (size_t)(count * type.bytes),
                         type.bytes};
    if (t->has_raw_data) return (storage){t->raw_data.data, t->raw_data.len, type.bytes};
    switch (t->data_type) {
    case TYPE(FLOAT):
        return (storage){(const uint8_t *)t->float_data, 4 * t->n_float_data, 4};
    case TYPE(DOUBLE):
        return (storage){(const uint8_t *)t->double_data, 8 * t->n_double_data, 8};
    case TYPE(INT64):
        return (storage){(const uint8_t *)t->int64_data, 8 * t->n_int64_data, 8};
    case TYPE(UINT32):
    case TYPE(UINT64):
        return (storage){(const uint8_t *)t->uint64_data, 8 * t->n_uint64_data, 8};
    default:
        return (storage){(const uint8_t *)t->int32_data, 4 * t->n_int32_data, 4};
    }
}

value *stet_onnx_decode(importer *im, const Onnx__TensorProto *tensor) {
    const char *name = tensor->name ? tensor->name : "";
    if (tensor->segment) stet_onnx_refuse(im, "the tensor '%.80s' is stored in segments", name);
    element_type type = stet_onnx_element_type(im, tensor->data_type);
    stet_shape shape = stet_onnx_shape(im, (integers){(int64_t)tensor->n_dims, tensor->dims});
    int64_t count = stet_shape_count(shape);
    storage stored = storage_of(im, tensor, type, count);
    if ((int64_t)stored.size != count * stored.pitch)
        stet_onnx_refuse(im, "the tensor '%.80s' has shape %s, but %zu bytes of data", name,
                         stet_shape_text(shape).text, stored.size);

    im->budget.bytes += count * BYTES_FOR_AN_ELEMENT;
    value *constant = stet_onnx_constant(im, shape, type.kind);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, stored.bytes + i * stored.pitch, (size_t)stored.pitch);
        constant->numbers[i] = number_from(bits, tensor->data_type, type);
    }
    constant->origin = stet_onnx_array(im, 1, sizeof(origin));
    constant->origin->name = name;
    return constant;
}
