#include "export/c/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_WIDTH = 100 };

stet_c_word stet_c_format(const char *format, ...) {
    stet_c_word word;
    va_list values;
    va_start(values, format);
    (void)vsnprintf(word.text, sizeof word.text, format, values);
    va_end(values);
    return word;
}

void stet_c_print(FILE *stream, const char *format, ...) {
    va_list values;
    va_start(values, format);
    if (stream) (void)vfprintf(stream, format, values);
    va_end(values);
}

void stet_c_print_named(FILE *stream, const char *name, const char *text) {
    for (; stream && *text; text++) {
        if (*text != '@' && *text != '$')
            (void)fputc(*text, stream);
        else
            for (const char *c = name; *c; c++)
                (void)fputc(*text == '$' && *c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c, stream);
    }
}

// A question mark could start a trigraph. A star beside a slash would do no harm here, but would once someone
// comments the line out.
void stet_c_print_string(FILE *stream, const char *text) {
    stet_c_print(stream, "\"");
    for (const char *c = text; *c; c++) {
        unsigned byte = (unsigned char)*c;
        bool marks_comment = *c == '*' && (c[1] == '/' || (c > text && c[-1] == '/'));
        if (byte < ' ' || byte > '~' || marks_comment)
            stet_c_print(stream, "\\%03o", byte);
        else
            stet_c_print(stream, "%s%c", strchr("\"\\?", *c) ? "\\" : "", *c);
    }
    stet_c_print(stream, "\"");
}

// The digits go around a point of our own, since printf's follows the locale.
stet_c_word stet_c_float(float value) {
    enum { DECIMALS = 8 };
    stet_c_word size = stet_c_format("%.*e", DECIMALS, fabs((double)value));
    return stet_c_format("%s%c.%sF", signbit(value) ? "-" : "", size.text[0],
                         strchr(size.text, 'e') - DECIMALS);
}

void stet_c_print_values(FILE *stream, const void *values, stet_dtype dtype, int64_t count, int group) {
    if (!stream) return;
    (void)fputs("{", stream);
    for (int64_t i = 0, column = LINE_WIDTH; i < count; i++) {
        int32_t value = dtype == STET_I32  ? ((const int32_t *)values)[i]
                        : dtype == STET_I8 ? ((const int8_t *)values)[i]
                                           : ((const uint8_t *)values)[i];
        bool opens = i % group == 0, closes = (i + 1) % group == 0;
        if (opens && column >= LINE_WIDTH) column = fprintf(stream, "\n   ");
        column +=
            fprintf(stream, " %s%d%s,", group > 1 && opens ? "{" : "", value, group > 1 && closes ? "}" : "");
    }
    (void)fputs("\n};\n", stream);
}
