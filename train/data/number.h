// Numbers as spreadsheets write them, whatever the program's locale is.
#ifndef STET_TRAIN_NUMBER_H
#define STET_TRAIN_NUMBER_H

#include <stdbool.h>

// Reads "-1.5e3", "1,234.5", "1 234.5", "12%", "$3" or "(7)" where the decimal `mark` is '.', and their like
// where it is ','. False for any other text.
bool stet_parse_number(const char *text, char mark, double *value);
// The same, but "true" is 1 and "false" is 0.
bool stet_parse_value(const char *text, char mark, double *value);
// Whether the text is a number, or a value, under either mark.
bool stet_is_number(const char *text);
bool stet_is_value(const char *text);
// Whether the text is empty, or a usual way to say so, such as "NA" or "?".
bool stet_is_missing(const char *text);

#endif
