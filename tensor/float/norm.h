// Batch norm's mathematics, shared by the float op and by QAT.
//
// It works on stored numbers x that stand for z = unit * x + bias, with a unit and a bias for each channel.
// In the float op z is x. In QAT x is a convolution's int32 sum, so the statistics need no second
// convolution.
#ifndef STET_FLOAT_NORM_H
#define STET_FLOAT_NORM_H

#include <stet/parallel.h>

#include "float/channels.h"

// Moments that each share of the rows gathers for itself.
typedef struct {
    int64_t shares, channels;
    stet_moments all; // [shares][channels]
} stet_shared_moments;

// In the context's temporary memory.
stet_shared_moments stet_moments_start(stet_context *cx, int64_t shares, int64_t channels);
// See the kernel for `halves`.
void stet_moments_add(stet_isa isa, const stet_shared_moments *moments, int64_t share, stet_stream x,
                      int64_t rows, uint16_t *halves);
// Adds the shares up, in order.
stet_moments stet_moments_finish(const stet_shared_moments *moments);
// The three steps, on all threads.
stet_moments stet_moments_of(stet_context *cx, stet_stream x, int64_t rows, int64_t channels);

typedef struct {
    const float *gamma, *beta; // gamma is NULL where there is no batch norm, and then y = z
    float *mean, *variance;    // running averages
    float momentum, epsilon;
} stet_norm_parameters;

// What a forward pass leaves for its backward pass.
typedef struct {
    stet_channel_map map;
    int64_t rows;
    bool live;
    float *slope;                 // dy/dz with the statistics held still: gamma / sigma
    float *hat_gain, *hat_offset; // (z - mean) / sigma = hat_gain * (x - center) + hat_offset
} stet_norm;

size_t stet_norm_bytes(int64_t channels);
// Lays a norm out in `memory`, which has stet_norm_bytes.
stet_norm *stet_norm_start(void *memory, int64_t rows, int64_t channels, stet_range clamp);

// y = gain * z + offset for channel c, from the running averages: the batch norm as it is folded.
void stet_norm_fold(const stet_norm_parameters *parameters, int64_t c, double *gain, double *offset);
// Fills the norm from the batch's moments, and updates the running averages; or, if `batch` is NULL, from the
// running averages. `unit` and `bias` may be NULL, for 1 and 0.
void stet_norm_settle(stet_norm *norm, const stet_norm_parameters *parameters, const stet_moments *batch,
                      const float *unit, const float *bias);
// y = clamp(gain * x + offset), on all threads.
void stet_norm_apply(stet_context *cx, const stet_norm *norm, stet_stream x, stet_stream y);
// Stores x in 16 bits for the backward pass, spread over each channel's range in `batch`, and rewrites the
// norm in terms of those. The gradient still passes for the same elements at the band's lower edge.
stet_stream stet_norm_keep_narrow(stet_context *cx, stet_norm *norm, const stet_moments *batch, stet_stream x,
                                  int16_t *narrow);

typedef struct {
    stet_sink dgamma, dbeta, dbias;
} stet_norm_sinks;

// Writes the parameters' gradients, and returns the slopes, in temporary memory, that turn dy into dz.
stet_channel_slopes stet_norm_backward(stet_context *cx, const stet_norm *norm, stet_stream x, stet_stream dy,
                                       stet_norm_sinks sinks);
// dz for some rows, on this thread. x and dy are the whole arrays; `dz` starts at the first of these rows.
void stet_norm_pass(stet_isa isa, const stet_norm *norm, stet_channel_slopes slopes, stet_stream x,
                    stet_stream dy, stet_span rows, stet_sink dz);

// Into how many shares to cut the rows.
static inline int64_t stet_row_shares(int64_t rows, int64_t channels) {
    return stet_share_count(rows, stet_max(32, 8192 / channels), 16);
}

#endif
