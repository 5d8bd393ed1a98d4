// Runs an op's plain float32 functions on any dtype and on all threads.
#ifndef STET_AUTOGRAD_CHUNKS_H
#define STET_AUTOGRAD_CHUNKS_H

#include <stet/op.h>

void stet_forward_in_chunks(stet_node *node);
void stet_backward_in_chunks(stet_node *node);

#endif
