// Runs an op's plain float32 functions on any dtype and on all threads.
#ifndef STET_AUTOGRAD_CHUNKS_H
#define STET_AUTOGRAD_CHUNKS_H

#include <stet/op.h>

void stet_forward_in_chunks(stet_node *node);
void stet_backward_in_chunks(stet_node *node);

enum { STET_MOST_CHUNK_SHARES = 16 };

// Sees elements [first, first + count) of a result. One thread at a time works on each share.
typedef void stet_chunk_viewer(void *user, int64_t share, int64_t first, const float *values, int64_t count);
// The forward pass, with each chunk of the result shown while it is in cache, and not stored.
void stet_view_in_chunks(stet_node *node, stet_chunk_viewer *view, void *user);

#endif
