#include "files/json.h"

json_t *stet_shape_to_json(stet_shape shape) {
    json_t *array = json_array();
    for (int axis = 0; axis < shape.rank; axis++) {
        if (json_array_append_new(array, json_integer(shape.dims[axis])) == 0) continue;
        json_decref(array);
        return NULL;
    }
    return array;
}

bool stet_shape_from_json(const json_t *array, stet_shape *shape) {
    if (!json_is_array(array) || json_array_size(array) > STET_MAX_RANK) return false;
    *shape = (stet_shape){.rank = (int)json_array_size(array)};
    for (int axis = 0; axis < shape->rank; axis++) // anything but an integer reads as 0
        shape->dims[axis] = json_integer_value(json_array_get(array, (size_t)axis));
    return stet_shape_valid(*shape);
}

const char *stet_json_text(stet_arena *arena, const json_t *value) {
    const size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(9);
    size_t length = json_dumpb(value, NULL, 0, flags);
    char *text = length ? stet_arena_alloc(arena, length + 1) : NULL;
    if (text && json_dumpb(value, text, length, flags) == length) return text;
    stet_fail(arena->context, "out of memory while writing JSON");
    return NULL;
}
