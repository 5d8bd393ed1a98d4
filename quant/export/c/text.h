// Writing C. Any stream may be NULL, and then nothing is written. stet_draft_commit finds any error.
#ifndef STET_EXPORT_C_TEXT_H
#define STET_EXPORT_C_TEXT_H

#include <stdio.h>

#include <stet/stream.h>

// A short name or expression. It lasts as long as the struct does.
typedef struct {
    char text[96];
} stet_c_word;

stet_c_word stet_c_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
void stet_c_print(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));
// The text, with `name` in place of each @, and `name` in capitals in place of each $.
void stet_c_print_named(FILE *stream, const char *name, const char *text);
// A string literal of printable ASCII, whatever the text holds. It may also end a // comment.
void stet_c_print_string(FILE *stream, const char *text);
// A literal that gives back exactly this finite number.
stet_c_word stet_c_float(float value);
// The rest of an array's definition, from the opening brace on, for uint8, int8 or int32 values. With a
// `group` above 1, that many values make one struct.
void stet_c_print_values(FILE *stream, const void *values, stet_dtype dtype, int64_t count, int group);

#endif
