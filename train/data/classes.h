// From the spellings of labels, in a table or as folders, to class numbers.
#ifndef STET_TRAIN_CLASSES_H
#define STET_TRAIN_CLASSES_H

#include <jansson.h>

#include "data/sources.h"

// Start one as `(stet_spellings){loader, path}`, and end it with stet_settle_spellings.
typedef struct {
    stet_loader *loader;
    const char *path; // for errors
    json_t *numbers;  // of each spelling
} stet_spellings;

// A number for the spelling, in the order of first use. -1 after an error.
int32_t stet_spelling_number(stet_spellings *spellings, const char *spelling);
// Turns labels that hold such numbers into classes: the loader's if it has any, and otherwise new ones,
// sorted by name.
bool stet_settle_spellings(stet_spellings *spellings, stet_tensor *labels);

#endif
