#include "files/json.h"

#include <errno.h>
#include <stdio.h>

json_t *stet_json_appended(json_t *array, json_t *element) {
    if (json_array_append_new(array, element) == 0) return array;
    json_decref(array);
    return NULL;
}

json_t *stet_json_with_member(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0) return object;
    json_decref(object);
    return NULL;
}

json_t *stet_names_to_json(const char *const *names, int64_t count) {
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++) array = stet_json_appended(array, json_string(names[i]));
    return array;
}

static json_t *floats_json(const float *values, int64_t count) {
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++) array = stet_json_appended(array, json_real(values[i]));
    return array;
}

json_t *stet_scaling_to_json(const float *means, const float *deviations, int64_t count) {
    return stet_json_with_member(stet_json_with_member(json_object(), "means", floats_json(means, count)),
                                 "deviations", floats_json(deviations, count));
}

json_t *stet_shape_to_json(stet_shape shape) {
    json_t *array = json_array();
    for (int axis = 0; axis < shape.rank; axis++)
        array = stet_json_appended(array, json_integer(shape.dims[axis]));
    return array;
}

bool stet_shape_from_json(const json_t *array, stet_shape *shape) {
    if (!json_is_array(array) || json_array_size(array) > STET_MAX_RANK) return false;
    *shape = (stet_shape){.rank = (int)json_array_size(array)};
    for (int axis = 0; axis < shape->rank; axis++) // anything but an integer reads as 0
        shape->dims[axis] = json_integer_value(json_array_get(array, (size_t)axis));
    return stet_shape_valid(*shape);
}

typedef struct {
    const char *next, *end;
    bool starved;
} feed;

// When Jansson cannot grow its buffer for a token, it drops a character and goes on. Only errno shows that,
// and only until the next number is read, so the text goes in a byte at a time.
static size_t next_byte(void *buffer, size_t room, void *user) {
    (void)room;
    feed *text = user;
    text->starved |= errno == ENOMEM;
    if (text->starved || text->next == text->end) return 0;
    *(char *)buffer = *text->next++;
    return 1;
}

json_t *stet_json_parse(const char *text, size_t length, json_error_t *error) {
    feed bytes = {text, text + length};
    errno = 0;
    json_t *value = json_load_callback(next_byte, &bytes, JSON_REJECT_DUPLICATES, error);
    if (!bytes.starved && errno != ENOMEM) return value;
    json_decref(value);
    (void)snprintf(error->text, sizeof error->text, "out of memory");
    return NULL;
}

const char *stet_json_text(stet_arena *arena, const json_t *value) {
    const size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(9);
    size_t length = json_dumpb(value, NULL, 0, flags);
    char *text = length ? stet_arena_alloc(arena, length + 1) : NULL;
    if (text && json_dumpb(value, text, length, flags) == length) return text;
    stet_fail(arena->context, "out of memory while writing JSON");
    return NULL;
}
