// Text that grows, and users' text made safe for HTML and SVG.
#ifndef STET_REPORT_TEXT_H
#define STET_REPORT_TEXT_H

#include <stdarg.h>

#include <stet/context.h>

// Start one as `(stet_text){&arena}`. Once memory is short, the context has failed and nothing is added.
typedef struct {
    stet_arena *arena;
    char *chars; // ends with a zero; NULL while nothing has been added
    size_t length, room;
} stet_text;

void stet_text_add(stet_text *text, const char *chars, size_t length);
// Numbers get a decimal point, whatever the program's locale.
void stet_text_print(stet_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void stet_text_print_list(stet_text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

// Markup that shows `raw`, with its middle left out if it has more than `most` characters. Control characters
// and bytes that are not UTF-8 become U+FFFD. Never NULL.
const char *stet_escaped(stet_arena *arena, const char *raw, int most);

#endif
