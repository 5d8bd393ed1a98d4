// A layer's settings, field by field, and its arrays as a file packs them.
#ifndef STET_RUNTIME_ARRAYS_H
#define STET_RUNTIME_ARRAYS_H

#include <stet/int_layer.h>

#define STET_MODEL_FORMAT "stet-integer-model"
#define STET_MODEL_VERSION 1

// Runs the statement that follows with `field` at each of the op's fields.
#define STET_FOR_EACH_FIELD(op) for (const stet_field *field = (op)->fields; field && field->name; field++)

// The field's int32 values, or its stet_array.
static inline void *stet_field_in(const stet_int_layer *layer, const stet_field *field) {
    return (char *)layer->settings + field->offset;
}

static inline bool stet_array_is_packed(const stet_array *array) {
    return array->bits > 0 && array->bits < 8 && stet_dtype_size(array->dtype) == 1;
}

// The array's size in a file.
int64_t stet_packed_bytes(const stet_array *array);
// Element i takes bits [i * bits, (i + 1) * bits) of zeroed `packed`, counted from the lowest bit of its
// first byte. int8 is in two's complement. False if an element does not fit.
bool stet_pack_bits(const stet_array *array, uint8_t *packed);
void stet_unpack_bits(const uint8_t *packed, stet_array *array);

#endif
