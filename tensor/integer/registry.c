#include "integer/registry.h"

#include <string.h>

#include "integer/basic.h"
#include "integer/binary.h"
#include "integer/conv.h"
#include "integer/gru.h"
#include "integer/interpolate.h"
#include "integer/layer_norm.h"
#include "integer/matmul.h"
#include "integer/movement.h"
#include "integer/per_channel.h"
#include "integer/pool.h"
#include "integer/softmax.h"

static const stet_int_op *const ops[] = {
    &stet_int_op_add,         &stet_int_op_argmax,    &stet_int_op_average_pool, &stet_int_op_compare,
    &stet_int_op_concat,      &stet_int_op_constant,  &stet_int_op_conv,         &stet_int_op_copy,
    &stet_int_op_divide,      &stet_int_op_fill,      &stet_int_op_gru,          &stet_int_op_interpolate,
    &stet_int_op_layer_norm,  &stet_int_op_matmul,    &stet_int_op_max_pool,     &stet_int_op_multiply,
    &stet_int_op_per_channel, &stet_int_op_rearrange, &stet_int_op_softmax,      &stet_int_op_table,
};

const stet_int_op *stet_int_op_named(const char *name) {
    for (size_t i = 0; i < sizeof ops / sizeof(stet_int_op *); i++)
        if (strcmp(ops[i]->name, name) == 0) return ops[i];
    return NULL;
}
