#include "data/classes.h"

#include <stdlib.h>
#include <string.h>

#include "data/names.h"
#include "files/source.h"

#define REFUSE(spellings, ...) stet_refuse_file((spellings)->loader->context, (spellings)->path, __VA_ARGS__)

int32_t stet_spelling_number(stet_spellings *spellings, const char *spelling) {
    const json_t *known = json_object_get(spellings->numbers, spelling);
    if (known) return (int32_t)json_integer_value(known);
    if (!spellings->numbers) spellings->numbers = json_object();
    size_t count = json_object_size(spellings->numbers);
    if (count == STET_MOST_CLASSES)
        REFUSE(spellings, "its labels pass the limit of %d classes", STET_MOST_CLASSES);
    else if (!stet_is_utf8(spelling))
        REFUSE(spellings, "the class name '%s' is not UTF-8", spelling);
    else if (json_object_set_new(spellings->numbers, spelling, json_integer((json_int_t)count)) != 0)
        REFUSE(spellings, "out of memory");
    return stet_failed(spellings->loader->context) ? -1 : (int32_t)count;
}

// Whether all are whole numbers. If so, `least` and `most` are set.
static bool are_numbers(const char *const *texts, int count, long long *least, long long *most) {
    *least = INT64_MAX, *most = INT64_MIN;
    for (int i = 0; i < count; i++) {
        char *end;
        long long value = strtoll(texts[i], &end, 10);
        if (end == texts[i] || *end) return false;
        *least = stet_min(*least, value), *most = stet_max(*most, value);
    }
    return true;
}

static int by_value(const void *left, const void *right) {
    const stet_name *a = left, *b = right;
    long long first = strtoll(a->text, NULL, 10), second = strtoll(b->text, NULL, 10);
    return first == second ? strcmp(a->text, b->text) : first < second ? -1 : 1;
}

typedef struct {
    stet_spellings *spellings;
    stet_arena arena;
    const char **texts;
    int64_t *uses;
    int32_t *classes; // the result, for each spelling
    int count;
} settlement;

static void match_classes(settlement *work) {
    const stet_description *known = &work->spellings->loader->description;
    stet_name_index index = stet_index_names(&work->arena, known->class_names, known->class_count);
    for (int i = 0; i < work->count; i++) {
        work->classes[i] = stet_find_name(index, work->texts[i]);
        if (work->classes[i] < 0)
            REFUSE(work->spellings, "the class '%s' is not one of those in training: %s", work->texts[i],
                   stet_names_text(known->class_names, known->class_count).text);
    }
}

// A class of one sample is often a misspelling of another.
static void summarise_lone_class(settlement *work, const char *const *names) {
    int64_t *sizes = stet_arena_alloc(&work->arena, (size_t)work->count * sizeof *sizes);
    for (int i = 0; sizes && i < work->count; i++) sizes[work->classes[i]] += work->uses[i];
    int lone = 0;
    while (sizes && lone < work->count && sizes[lone] != 1) lone++;
    if (sizes && lone < work->count)
        stet_summarise(work->spellings->loader, "only one sample is '%s'", names[lone]);
}

// "Cat" and "cat" are one class, under its commonest spelling. "A" and "a", or "Co" and "CO", may well be
// two.
static void make_classes(settlement *work, bool numbers) {
    stet_loader *loader = work->spellings->loader;
    stet_name *sorted = stet_index_names(&work->arena, work->texts, work->count).sorted;
    const char **names = stet_arena_take(&loader->kept, (size_t)work->count * sizeof(char *));
    if (!sorted || !names) return;
    if (numbers) qsort(sorted, (size_t)work->count, sizeof *sorted, by_value);
    int count = 0;
    int64_t most_uses = 0;
    for (const stet_name *name = sorted; name < sorted + work->count; name++) {
        if (name == sorted || stet_compare_names(name[-1].text, name->text) != 0)
            count++, most_uses = -1;
        else if (strlen(name->text) <= 2 && stet_compare_names(name->text, "no") != 0)
            REFUSE(work->spellings,
                   "the labels '%s' and '%s' differ only in case. Spell them alike if they are one class, or "
                   "rename one if they are two",
                   name[-1].text, name->text);
        if (work->uses[name->number] > most_uses) {
            most_uses = work->uses[name->number];
            names[count - 1] = stet_arena_print(&loader->kept, "%s", name->text);
        }
        work->classes[name->number] = count - 1;
    }
    if (stet_failed(loader->context)) return;
    loader->description.class_names = names;
    loader->description.class_count = count;
    stet_summarise(loader, "%d classes: %s", count, stet_names_text(names, count).text);
    summarise_lone_class(work, names);
}

bool stet_settle_spellings(stet_spellings *spellings, stet_tensor *labels) {
    stet_loader *loader = spellings->loader;
    size_t count = json_object_size(spellings->numbers);
    settlement work = {spellings, {.context = loader->context}, .count = (int)count};
    work.texts = stet_arena_alloc(&work.arena, count * sizeof(char *));
    work.uses = stet_arena_alloc(&work.arena, count * sizeof *work.uses);
    work.classes = stet_arena_alloc(&work.arena, count * sizeof *work.classes);
    if (labels && !stet_failed(loader->context)) {
        int32_t *label = labels->data, *end = label + stet_count(labels);
        const char *text;
        json_t *number;
        json_object_foreach(spellings->numbers, text, number) work.texts[json_integer_value(number)] = text;
        for (const int32_t *at = label; at < end; at++) work.uses[*at]++;
        long long least, most;
        bool numbers = are_numbers(work.texts, work.count, &least, &most);
        if (loader->description.class_count)
            match_classes(&work);
        else if (numbers && loader->options.as_is && least >= 0 && most < STET_MOST_CLASSES)
            for (size_t i = 0; i < count; i++) work.classes[i] = (int32_t)strtol(work.texts[i], NULL, 10);
        else
            make_classes(&work, numbers);
        for (; label < end; label++) *label = work.classes[*label];
    }
    stet_arena_free(&work.arena);
    json_decref(spellings->numbers);
    spellings->numbers = NULL;
    return !stet_failed(loader->context);
}
