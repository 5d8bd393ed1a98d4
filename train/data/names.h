// The names of columns and classes. Letter case, for A to Z, matters only where two names differ in no more.
#ifndef STET_TRAIN_NAMES_H
#define STET_TRAIN_NAMES_H

#include <stet/memory.h>

#include <stdbool.h>

// As strcasecmp in the C locale, whatever the program's locale is.
int stet_compare_names(const char *a, const char *b);
bool stet_ends_with(const char *name, const char *ending);
// Whether the name is in a list that ends with NULL.
bool stet_is_one_of(const char *name, const char *const *list);
// A model's file holds names as UTF-8.
bool stet_is_utf8(const char *name);

typedef struct {
    const char *text;
    int number; // its place in the list that was indexed
} stet_name;

typedef struct {
    stet_name *sorted; // NULL if memory was short
    int count;
} stet_name_index;

enum { STET_NAME_ABSENT = -1, STET_NAME_REPEATED = -2 };

stet_name_index stet_index_names(stet_arena *arena, const char *const *names, int count);
// The number of the one name that is spelled so, or else of the one that differs only in case.
int stet_find_name(stet_name_index index, const char *name);
// "a, b, c, ...", for messages: `stet_names_text(names, count).text` lasts to the end of the statement.
typedef struct {
    char text[200];
} stet_names_string;
stet_names_string stet_names_text(const char *const *names, int64_t count);

#endif
