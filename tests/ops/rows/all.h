// Every file of rows. It has no include guard: support/op_table.c reads it twice.
#include "elementwise.h"
#include "gru.h"
#include "loss.h"
#include "movement.h"
#include "normalize.h"
#include "spatial.h"
#include "weighted.h"
