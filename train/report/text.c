#include "report/text.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

static bool make_room(stet_text *text, size_t more) {
    if (text->chars && text->length + more < text->room) return true;
    size_t room = 2 * (text->length + more + 1);
    char *chars = stet_arena_take(text->arena, room);
    if (!chars) return false;
    if (text->chars) memcpy(chars, text->chars, text->length);
    text->chars = chars;
    text->room = room;
    return true;
}

void stet_text_add(stet_text *text, const char *chars, size_t length) {
    if (!make_room(text, length)) return;
    memcpy(text->chars + text->length, chars, length);
    text->chars[text->length += length] = 0;
}

void stet_text_print_list(stet_text *text, const char *format, va_list arguments) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), own = uselocale(plain);
    va_list again;
    va_copy(again, arguments);
    size_t length = (size_t)stet_max(0, vsnprintf(NULL, 0, format, again));
    va_end(again);
    if (make_room(text, length)) {
        (void)vsnprintf(text->chars + text->length, length + 1, format, arguments);
        text->length += length;
    }
    (void)uselocale(own);
    if (plain) freelocale(plain);
}

void stet_text_print(stet_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    stet_text_print_list(text, format, arguments);
    va_end(arguments);
}

// The length of the character that starts here, or 0 if it is not UTF-8 or XML forbids it.
static int character_length(const char *start) {
    static const uint32_t least[] = {0, ' ', 0xA0, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)start;
    int length = *bytes < 0x7F ? 1 : *bytes < 0xC0 ? 0 : *bytes < 0xE0 ? 2 : *bytes < 0xF0 ? 3 : 4;
    uint32_t code = length == 1 ? *bytes : *bytes & (0xFFU >> length);
    for (int i = 1; i < length; i++) {
        if (bytes[i] >> 6 != 2) return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    bool forbidden = (code >= 0xD800 && code < 0xE000) || code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF;
    return code < least[length] || forbidden ? 0 : length;
}

static const char *next_character(const char *at) { return at + stet_max(1, character_length(at)); }

const char *stet_escaped(stet_arena *arena, const char *raw, int most) {
    int64_t count = 0, index = 0;
    for (const char *at = raw; *at; at = next_character(at)) count++;
    int64_t head = count > most ? most / 2 : count, tail = count - (most - head - 1);

    stet_text text = {arena};
    for (const char *at = raw; *at; at = next_character(at), index++) {
        if (index == head) stet_text_print(&text, "\u2026");
        if (index >= head && index < tail) continue;
        if (!character_length(at))
            stet_text_print(&text, "\uFFFD");
        else if (strchr("<>&\"'", *at))
            stet_text_print(&text, "&#%d;", *at);
        else
            stet_text_add(&text, at, (size_t)character_length(at));
    }
    return text.chars ? text.chars : "";
}
