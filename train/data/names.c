#include "data/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

static int lower(unsigned char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

int stet_compare_names(const char *a, const char *b) {
    while (*a && lower((unsigned char)*a) == lower((unsigned char)*b)) a++, b++;
    return lower((unsigned char)*a) - lower((unsigned char)*b);
}

bool stet_ends_with(const char *name, const char *ending) {
    size_t length = strlen(name), tail = strlen(ending);
    return length >= tail && stet_compare_names(name + length - tail, ending) == 0;
}

bool stet_is_one_of(const char *name, const char *const *list) {
    while (*list && stet_compare_names(name, *list) != 0) list++;
    return *list;
}

bool stet_is_utf8(const char *name) {
    json_t *text = json_string(name);
    bool valid = text;
    json_decref(text);
    return valid;
}

static int ignoring_case(const void *a, const void *b) {
    return stet_compare_names(((const stet_name *)a)->text, ((const stet_name *)b)->text);
}

static int by_spelling(const void *a, const void *b) {
    int order = ignoring_case(a, b);
    return order ? order : strcmp(((const stet_name *)a)->text, ((const stet_name *)b)->text);
}

stet_name_index stet_index_names(stet_arena *arena, const char *const *names, int count) {
    stet_name *sorted = stet_arena_take(arena, (size_t)count * sizeof *sorted);
    if (!sorted) return (stet_name_index){0};
    for (int i = 0; i < count; i++) sorted[i] = (stet_name){names[i], i};
    qsort(sorted, (size_t)count, sizeof *sorted, by_spelling);
    return (stet_name_index){sorted, count};
}

static int find(stet_name_index index, const char *name, int (*compare)(const void *, const void *)) {
    const stet_name key = {name};
    const stet_name *found =
        index.count ? bsearch(&key, index.sorted, (size_t)index.count, sizeof key, compare) : NULL;
    if (!found) return STET_NAME_ABSENT;
    bool repeated = (found > index.sorted && compare(found - 1, &key) == 0) ||
                    (found + 1 < index.sorted + index.count && compare(found + 1, &key) == 0);
    return repeated ? STET_NAME_REPEATED : found->number;
}

int stet_find_name(stet_name_index index, const char *name) {
    int number = find(index, name, by_spelling);
    return number == STET_NAME_ABSENT ? find(index, name, ignoring_case) : number;
}

stet_names_string stet_names_text(const char *const *names, int64_t count) {
    stet_names_string list = {""};
    for (int64_t i = 0, length = 0; i < count; i++) {
        size_t room = sizeof list.text - (size_t)length;
        bool fits = strlen(names[i]) + sizeof ", , ..." <= room;
        length += snprintf(list.text + length, room, "%s%s", i ? ", " : "", fits ? names[i] : "...");
        if (!fits) break;
    }
    return list;
}
