// The gated recurrent unit.
#ifndef STET_OPS_GRU_H
#define STET_OPS_GRU_H

#include <stet/op.h>

#endif
