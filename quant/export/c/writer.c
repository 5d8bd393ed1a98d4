#include "export/c/writer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "runtime/arrays.h"

static stet_c_word define_array(stet_c_writer *w, const char *role, const char *type, int64_t count) {
    stet_c_word name = stet_c_format("%s_%s", w->array_prefix.text, role);
    for (char *dot = strchr(name.text, '.'); dot; dot = strchr(dot, '.')) *dot = '_';
    stet_c_print(w->arrays, "static const %s %s[%" PRId64 "] = ", type, name.text, count);
    return name;
}

static stet_c_word packed_array(stet_c_writer *w, const char *role, const stet_array *array) {
    int64_t bytes = stet_packed_bytes(array);
    stet_c_word name = define_array(w, role, "uint8_t", bytes);
    uint8_t *packed = w->arrays ? stet_alloc(w->context, (size_t)bytes) : NULL;
    if (packed && stet_pack_bits(array, packed))
        stet_c_print_values(w->arrays, packed, STET_U8, bytes, 1);
    else if (packed)
        stet_fail(w->context, "layer '%s': its %s do not fit in %d bits", w->layer->name, role, array->bits);
    stet_free(w->context, packed);
    return name;
}

stet_c_word stet_c_array(stet_c_writer *w, const char *role, const stet_array *array) {
    w->flash_bytes += (size_t)stet_packed_bytes(array);
    if (stet_array_is_packed(array)) return packed_array(w, role, array);
    int64_t count = stet_shape_count(array->shape);
    stet_c_word name =
        define_array(w, role, stet_c_format("%s_t", stet_dtype_name(array->dtype)).text, count);
    stet_c_print_values(w->arrays, array->data, array->dtype, count, 1);
    return name;
}

stet_c_word stet_c_struct_array(stet_c_writer *w, const char *role, const char *type, const void *structs,
                                int64_t count, int ints) {
    w->flash_bytes += (size_t)(count * ints) * sizeof(int32_t);
    stet_c_word name = define_array(w, role, type, count);
    stet_c_print_values(w->arrays, structs, STET_I32, count * ints, ints);
    return name;
}

void stet_c_open(stet_c_writer *w, const char *type, const char *name) {
    if (w->kernels) stet_c_kernels_use(w->kernels, type);
    stet_c_print(w->structs, "\nstatic const %s %s = {\n", type, name);
}

void stet_c_close(stet_c_writer *w) { stet_c_print(w->structs, "};\n"); }

void stet_c_member(stet_c_writer *w, const char *member, const char *value) {
    stet_c_print(w->structs, "    .%s = %s,\n", member, value);
}

void stet_c_int32_member(stet_c_writer *w, const char *member, const int32_t *values, int64_t count) {
    stet_array array = {(void *)values, STET_SHAPE(count), STET_I32};
    if (values) stet_c_member(w, member, stet_c_array(w, member, &array).text);
}

void stet_c_list_member(stet_c_writer *w, const char *member, const void *values, size_t bytes, size_t size) {
    stet_c_print(w->structs, "    .%s = {", member);
    for (size_t i = 0; i < bytes / size; i++)
        stet_c_print(w->structs, "%s%" PRId64, i ? ", " : "",
                     size == sizeof(int64_t) ? ((const int64_t *)values)[i] : ((const int32_t *)values)[i]);
    stet_c_print(w->structs, "},\n");
}

void stet_c_call(stet_c_writer *w, const char *format, ...) {
    char statement[8 * sizeof(stet_c_word)];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(statement, sizeof statement, format, values);
    va_end(values);
    if (w->kernels) stet_c_kernels_use(w->kernels, statement);
    stet_c_print(w->calls, "    %s;\n", statement);
}
