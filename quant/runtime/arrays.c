#include "runtime/arrays.h"

#include "integer/products_plain.h"

int64_t stet_packed_bytes(const stet_array *array) {
    int64_t count = stet_shape_count(array->shape);
    return stet_array_is_packed(array) ? stet_groups_of(count * array->bits, 8)
                                       : count * stet_dtype_size(array->dtype);
}

// The byte that a field of the array's width stands for.
static uint8_t widen(const stet_array *array, unsigned field) {
    unsigned sign = array->dtype == STET_I8 ? 1U << (array->bits - 1) : 0;
    return (uint8_t)((field ^ sign) - sign);
}

bool stet_pack_bits(const stet_array *array, uint8_t *packed) {
    const uint8_t *elements = array->data;
    const unsigned mask = (1U << array->bits) - 1;
    for (int64_t i = 0, count = stet_shape_count(array->shape); i < count; i++) {
        unsigned field = elements[i] & mask;
        if (widen(array, field) != elements[i]) return false;
        int64_t bit = i * array->bits;
        packed[bit / 8] |= (uint8_t)(field << bit % 8);
        if (bit % 8 + array->bits > 8) packed[bit / 8 + 1] |= (uint8_t)(field >> (8 - bit % 8));
    }
    return true;
}

void stet_unpack_bits(const uint8_t *packed, stet_array *array) {
    stet_unpack_fields(packed, array->bits, array->dtype == STET_I8, 0,
                       (size_t)stet_shape_count(array->shape), array->data);
}
