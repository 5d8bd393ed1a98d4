// The integer ops, for loading a model by their names.
#ifndef STET_INTEGER_REGISTRY_H
#define STET_INTEGER_REGISTRY_H

#include <stet/int_layer.h>

// NULL if there is none of this name.
const stet_int_op *stet_int_op_named(const char *name);

#endif
