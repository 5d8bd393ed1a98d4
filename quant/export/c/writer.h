// What a layer's writer has to hand. A layer becomes arrays, structs of constants and calls, which lie in
// three parts of the file. So a writer runs once for each part, and once before to choose kernels and count
// bytes.
#ifndef STET_EXPORT_C_WRITER_H
#define STET_EXPORT_C_WRITER_H

#include "export/c/arena.h"
#include "export/c/kernels.h"
#include "export/c/text.h"
#include "integer/movement_plain.h"

typedef struct {
    stet_context *context;
    FILE *arrays, *structs, *calls; // any of these may be NULL...
    stet_c_kernels *kernels;        // ...and so may this

    const stet_int_layer *layer;
    stet_c_word array_prefix, name;                         // the name is the struct's
    stet_c_word inputs[STET_MAX_OPERANDS], output, scratch; // as expressions
    stet_c_word state;                                      // a GRU's, if the caller holds it; else empty
    size_t flash_bytes;                                     // of the arrays so far
} stet_c_writer;

// Defines a const array, and returns its name. An array of fewer than 8 bits is packed.
stet_c_word stet_c_array(stet_c_writer *w, const char *role, const stet_array *array);
// The same for `count` structs, each of `ints` int32 values.
stet_c_word stet_c_struct_array(stet_c_writer *w, const char *role, const char *type, const void *structs,
                                int64_t count, int ints);

// Starts and ends a const struct. Its members go between.
void stet_c_open(stet_c_writer *w, const char *type, const char *name);
void stet_c_close(stet_c_writer *w);
// A member that is an expression, or a pointer to a new array of int32.
void stet_c_member(stet_c_writer *w, const char *member, const char *value);
void stet_c_int32_member(stet_c_writer *w, const char *member, const int32_t *values, int64_t count);
// A member that is a list of integers of `size` bytes each.
void stet_c_list_member(stet_c_writer *w, const char *member, const void *values, size_t bytes, size_t size);

// Members of the struct `k`: an integer, an array or struct of int32, and an array of int64.
#define STET_C_INT(w, k, member) stet_c_member(w, #member, stet_c_format("%d", (int)(k).member).text)
#define STET_C_INT32S(w, k, member) \
    stet_c_list_member(w, #member, &(k).member, sizeof(k).member, sizeof(int32_t))
#define STET_C_INT64S(w, k, member) \
    stet_c_list_member(w, #member, &(k).member, sizeof(k).member, sizeof(int64_t))

// A statement, without its semicolon. The kernels that it names are chosen.
void stet_c_call(stet_c_writer *w, const char *format, ...) __attribute__((format(printf, 2, 3)));

// The C form of an integer op.
typedef struct {
    const stet_int_op *op;
    void (*write)(stet_c_writer *w);
    stet_c_needs (*needs)(const stet_int_layer *layer); // NULL: none
} stet_c_op;

// NULL if the op has none.
const stet_c_op *stet_c_op_for(const stet_int_op *op);
extern const stet_c_op stet_c_conv, stet_c_gru;

// Writes the struct for one input of a concatenation, or the like, and the call that fills `output` from it.
void stet_c_part(stet_c_writer *w, int input, const stet_plain_part *part, const char *output);

#endif
