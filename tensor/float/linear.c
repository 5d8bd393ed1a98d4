// A linear layer is three matrix products:
//     y = x * weight^T + bias        dx = dy * weight        dweight = dy^T * x
// Each task makes a share of a result, so there are no partial sums. It works in blocks, widening operands
// that are not float32 as it goes.
#include <string.h>

#include <stet/parallel.h>

#include "float/matmul.h"
#include "float/weighted.h"

enum { BLOCK = 256, DEPTH_BLOCK = STET_DEEPEST_PANEL, GRAIN = 16, MOST_SHARES = 16, WORTH_A_SHARE = 256 };

// A row-major matrix in any dtype.
typedef struct {
    stet_filters values;
    int64_t pitch;
    bool transposed;
    const float *gains; // for each stored column; may be NULL
} operand;

typedef struct {
    int64_t rows, columns, depth;
    operand a, b;
    stet_sink c;
    const float *bias; // for each column; may be NULL
    bool share_rows;   // tasks share the rows out, and not the columns
} product;

typedef struct {
    stet_isa isa;
    stet_dtype precision;
    const product *products;
    int count;
    int64_t tasks;
    size_t b_spare, c_spare, gemm_scratch; // offsets in scratch; a's spare comes first
} product_job;

static int64_t length_of(stet_span span) { return span.end - span.first; }

static stet_span block_at(int64_t first, int64_t size, int64_t end) {
    return (stet_span){first, stet_min(first + size, end)};
}

static void scale_row(float *restrict row, const float *restrict gains, int64_t count) {
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++) row[i] *= gains[i];
}

// A block as float32: where it lies if it is float32 already, else in `spare`.
static stet_matrix read_block(stet_isa isa, operand from, stet_span down, stet_span across, float *spare) {
    stet_span rows = from.transposed ? across : down, columns = from.transposed ? down : across;
    if (from.values.values.dtype == STET_F32 && !from.gains)
        return (stet_matrix){(float *)from.values.values.data + rows.first * from.pitch + columns.first,
                             from.pitch, from.transposed};
    int64_t width = length_of(columns), together = from.values.shifts ? 1 : length_of(rows);
    for (int64_t row = rows.first; row < rows.end; row += together)
        stet_convert_block(isa, stet_stream_at(stet_filter_at(from.values, row, from.pitch), columns.first),
                           stet_stream_of(spare + (row - rows.first) * width, STET_F32),
                           (stet_block){together, width, from.pitch, width}, false);
    for (int64_t at = 0; from.gains && at < length_of(rows) * width; at += width)
        scale_row(spare + at, from.gains + columns.first, width);
    return (stet_matrix){spare, width, from.transposed};
}

// Whether b can go to the product as it is stored.
static bool stays_narrow(stet_isa isa, const product *p) {
    return p->b.values.values.dtype != STET_F32 && !p->b.transposed && !p->b.values.shifts &&
           stet_gemm_has_panels(isa, BLOCK, DEPTH_BLOCK, p->a.pitch);
}

static void multiply_block(const product_job *job, const product *p, stet_span rows, stet_span columns,
                           char *scratch) {
    stet_stream to = stet_stream_at(p->c.stream, rows.first * p->columns + columns.first);
    bool direct = to.dtype == STET_F32;
    stet_gemm gemm = {length_of(rows),
                      length_of(columns),
                      .c = direct ? to.data : (void *)(scratch + job->c_spare),
                      .c_pitch = direct ? p->columns : length_of(columns),
                      .accumulate = p->bias || (direct && p->c.accumulate),
                      .precision = job->precision};
    for (int64_t row = 0; p->bias && row < gemm.rows; row++)
        memcpy(gemm.c + row * gemm.c_pitch, p->bias + columns.first, (size_t)gemm.columns * sizeof(float));
    for (int64_t k = 0; k < p->depth; k += DEPTH_BLOCK, gemm.accumulate = true) {
        stet_span depth = block_at(k, DEPTH_BLOCK, p->depth);
        gemm.depth = length_of(depth);
        gemm.a = read_block(job->isa, p->a, rows, depth, (float *)scratch);
        if (stays_narrow(job->isa, p)) {
            gemm.b.pitch = p->b.pitch;
            gemm.narrow_b = stet_stream_at(p->b.values.values, k * p->b.pitch + columns.first);
        } else {
            gemm.b = read_block(job->isa, p->b, depth, columns, (float *)(scratch + job->b_spare));
        }
        stet_gemm_run(job->isa, gemm, scratch + job->gemm_scratch);
    }
    if (!direct)
        stet_convert_block(job->isa, stet_stream_of(gemm.c, STET_F32), to,
                           (stet_block){gemm.rows, gemm.columns, gemm.columns, p->columns}, p->c.accumulate);
}

static int64_t shared_length(const product *p) { return p->share_rows ? p->rows : p->columns; }

static int64_t share_count(const product *p) {
    return stet_max(2, stet_share_count(shared_length(p), WORTH_A_SHARE, MOST_SHARES));
}

static void multiply_shares(void *argument, int64_t task, void *scratch) {
    const product_job *job = argument;
    for (const product *p = job->products; p < job->products + job->count; p++) {
        stet_span rows = {0, p->rows}, columns = {0, p->columns};
        *(p->share_rows ? &rows : &columns) =
            stet_share_for_task(shared_length(p), GRAIN, share_count(p), job->tasks, task);
        // Each block of columns prepares a again, so there is one unless b or the result needs scratch.
        bool in_place = p->c.stream.dtype == STET_F32 &&
                        (p->b.values.values.dtype == STET_F32 || stays_narrow(job->isa, p));
        int64_t width = in_place ? p->columns : BLOCK;
        for (int64_t column = columns.first; p->c.stream.data && column < columns.end; column += width)
            for (int64_t row = rows.first; row < rows.end; row += BLOCK)
                multiply_block(job, p, block_at(row, BLOCK, rows.end), block_at(column, width, columns.end),
                               scratch);
    }
}

static size_t float_bytes(int64_t rows, int64_t columns) {
    return (size_t)stet_round_up(rows * columns, GRAIN) * sizeof(float);
}

static void multiply(stet_context *cx, const stet_weighted_plan *plan, const product *products, int count) {
    product_job job = {cx->isa, plan->precision, products, count};
    int64_t rows = 1, columns = 1, depth = 1;
    for (const product *p = products; p < products + count; p++) {
        job.tasks = stet_max(job.tasks, share_count(p));
        rows = stet_max(rows, stet_min(p->rows, BLOCK));
        columns = stet_max(columns, stet_min(p->columns, BLOCK));
        depth = stet_max(depth, stet_min(p->depth, DEPTH_BLOCK));
    }
    job.b_spare = float_bytes(rows, depth);
    job.c_spare = job.b_spare + float_bytes(depth, columns);
    job.gemm_scratch = job.c_spare + float_bytes(rows, columns);
    stet_parallel(cx, (stet_job){job.tasks, count * stet_weighted_work(plan),
                                 job.gemm_scratch + stet_gemm_scratch(rows, depth), multiply_shares, &job});
}

static int64_t rows_of(const stet_weighted_plan *plan) {
    return plan->samples * stet_output_pixels(&plan->geometry);
}

void stet_linear_forward(stet_context *cx, const stet_weighted_plan *plan, stet_stream x, stet_stream weight,
                         const float *bias, stet_stream y) {
    int64_t rows = rows_of(plan), in = plan->geometry.in_channels, out = plan->geometry.out_channels;
    multiply(cx, plan, &(product){rows, out, in, {{x}, in}, {{weight}, in, true}, {y}, bias, rows >= out}, 1);
}

typedef struct {
    const stet_weighted_plan *plan;
    const stet_weighted_gradients *gradients;
    float *dy;
} gradient_job;

static void make_output_gradient(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    const gradient_job *job = argument;
    stet_span share = stet_share(job->plan->samples, job->plan->shares, task);
    int64_t size = stet_conv_output_size(&job->plan->geometry);
    job->gradients->output_gradient(job->gradients->argument, share.first, length_of(share),
                                    stet_stream_of(job->dy + share.first * size, STET_F32));
}

// dweight is shared out by rows where it can be, as the optimiser and the weight quantizer share it, so that
// a weight stays with one core.
void stet_linear_backward(stet_context *cx, const stet_weighted_plan *plan,
                          const stet_weighted_gradients *gradients) {
    int64_t rows = rows_of(plan), in = plan->geometry.in_channels, out = plan->geometry.out_channels;
    gradient_job job = {plan, gradients, stet_temporary(cx, float_bytes(rows, out))};
    stet_parallel(cx, (stet_job){plan->shares, rows * out, 0, make_output_gradient, &job});

    operand dy = {{stet_stream_of(job.dy, STET_F32)}, out},
            dy_transposed = {dy.values, out, true, gradients->dweight_gain};
    const product both[] = {
        {rows, in, out, dy, {gradients->filters, in}, gradients->dx, .share_rows = rows >= in},
        {out,
         in,
         rows,
         dy_transposed,
         {{gradients->x}, in},
         gradients->dweight,
         .share_rows = out >= stet_min(in, 4 * (int64_t)GRAIN)},
    };
    multiply(cx, plan, both, 2);
}
