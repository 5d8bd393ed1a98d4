// Integer layers that do no arithmetic.
#ifndef STET_INTEGER_BASIC_H
#define STET_INTEGER_BASIC_H

#include <stet/int_layer.h>

typedef struct {
    stet_array codes; // uint8
} stet_codes_settings;

// No input: the output is `codes`, the same for every sample.
extern const stet_int_op stet_int_op_constant;
// The output is the input under another shape, so the runtime may let them share memory. No settings.
extern const stet_int_op stet_int_op_copy;
// output[i] = codes[input[i]], with 256 codes.
extern const stet_int_op stet_int_op_table;

#endif
