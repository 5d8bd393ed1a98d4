// A row of the op table as a model, prepared and calibrated under one of several schemes.
#ifndef STET_TESTS_ROW_MODEL_H
#define STET_TESTS_ROW_MODEL_H

#include "support/op_table.h"

typedef struct {
    const char *name;
    stet_qat options;
} scheme;

extern const scheme schemes[];
extern const int scheme_count;
// Whether the scheme differs from the defaults for this row.
bool scheme_applies(const scheme *s, const op_row *row);

// The layers that hand the op its data operands have these names. The op itself is "tested".
extern const char *const operand_names[MOST_OPERANDS];

// The context is the trial's own, and the caller closes it.
typedef struct {
    stet_context *context;
    operand_set operands;
    stet_model *model;
    stet_tensor *input;
} trial;

trial start_trial(const op_row *row, stet_qat options, stet_mode mode, stet_options machine);

static inline bool is_data(const op_row *row, int index) { return row->operands[index].kind == KIND_DATA; }
static inline bool has_integer_form(const op_row *row) { return row->steps != FLOAT_ONLY; }

#endif
