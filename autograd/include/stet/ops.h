// The functional ops. Images are channels-last: [batch, height, width, channels]. A negative axis counts from
// the end. In an options struct, zero means the default.
#ifndef STET_OPS_H
#define STET_OPS_H

#include <stet/ops/elementwise.h>
#include <stet/ops/gru.h>
#include <stet/ops/loss.h>
#include <stet/ops/movement.h>
#include <stet/ops/normalize.h>
#include <stet/ops/spatial.h>
#include <stet/ops/weighted.h>

#endif
