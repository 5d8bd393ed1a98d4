// Between Jansson's values and stet's.
#ifndef STET_FILES_JSON_H
#define STET_FILES_JSON_H

#include <jansson.h>

#include <stet/context.h>
#include <stet/shape.h>

// The array or object with one more value. If either is NULL, both end.
json_t *stet_json_appended(json_t *array, json_t *element);
json_t *stet_json_with_member(json_t *object, const char *key, json_t *value);
// An array of texts, and {"means": [...], "deviations": [...]}. NULL if memory is short or a text is not
// UTF-8.
json_t *stet_names_to_json(const char *const *names, int64_t count);
json_t *stet_scaling_to_json(const float *means, const float *deviations, int64_t count);
// An array of sizes; NULL if memory is short.
json_t *stet_shape_to_json(stet_shape shape);
// False unless it is an array of sizes that makes a valid shape.
bool stet_shape_from_json(const json_t *array, stet_shape *shape);
// json_loadb, refusing repeated keys. A failed allocation gives NULL, never another value.
json_t *stet_json_parse(const char *text, size_t length, json_error_t *error);
// Compact text, with the 9 digits that bring every float32 back exactly. A NULL value fails the context.
const char *stet_json_text(stet_arena *arena, const json_t *value);

#endif
