// y[rows][out] = x[rows][in] * weight[out][in]^T + bias. Forward, each task takes a block of y. Backward, it
// takes a block of the `in` axis, for which it alone makes dx and dweight: there are no partial sums.
#include <string.h>

#include <stet/parallel.h>

#include "float/matmul.h"
#include "float/weighted.h"

enum { ROWS_IN_A_BLOCK = 256, COLUMN_GRAIN = 16, MOST_COLUMNS = 256, FEWEST_COLUMNS = 32 };

typedef struct {
    stet_isa isa;
    const stet_weighted_plan *plan;
    int64_t rows, in, out, block_rows, block_columns;
    stet_stream x, weight, y; // forward
    const float *bias;
    const stet_weighted_gradients *gradients; // backward
    float *dy, *scaled_dy;
} linear_job;

static linear_job job_for(stet_context *cx, const stet_weighted_plan *plan, int64_t columns) {
    int64_t rows = plan->samples * stet_output_pixels(&plan->geometry);
    int64_t blocks =
        stet_max(stet_share_count(columns, FEWEST_COLUMNS, 2), stet_round_up(columns / MOST_COLUMNS, 2));
    return (linear_job){cx->isa,
                        plan,
                        rows,
                        plan->geometry.in_channels,
                        plan->geometry.out_channels,
                        stet_min(rows, ROWS_IN_A_BLOCK),
                        stet_round_up(stet_groups_of(columns, blocks), COLUMN_GRAIN)};
}

static float *take(float **scratch, int64_t count) {
    float *taken = *scratch;
    *scratch += stet_round_up(count, COLUMN_GRAIN);
    return taken;
}

static size_t bytes_for(int64_t a, int64_t b, int64_t c) {
    return (size_t)(a + b + c + 3 * (int64_t)COLUMN_GRAIN) * sizeof(float);
}

// A block of a matrix as float32: where it lies if it is float32 already, else in `spare`.
static stet_matrix read_block(stet_isa isa, stet_filters from, int64_t pitch, stet_span rows,
                              stet_span columns, float *spare) {
    int64_t width = columns.end - columns.first;
    if (from.values.dtype == STET_F32)
        return (stet_matrix){(float *)from.values.data + rows.first * pitch + columns.first, pitch};
    int64_t together = from.shifts ? 1 : rows.end - rows.first;
    for (int64_t row = rows.first; row < rows.end; row += together)
        stet_convert_block(isa, stet_stream_at(stet_filter_at(from, row, pitch), columns.first),
                           stet_stream_of(spare + (row - rows.first) * width, STET_F32),
                           (stet_block){together, width, pitch, width}, false);
    return (stet_matrix){spare, width};
}

// Runs a product whose result is a block of `to`, starting at element `at`.
static void multiply_into(const linear_job *job, stet_gemm product, const float *bias, stet_sink to,
                          int64_t at, float *spare, void *scratch) {
    stet_stream block = stet_stream_at(to.stream, at);
    int64_t pitch = product.c_pitch;
    bool direct = block.dtype == STET_F32;
    product.c = direct ? block.data : spare;
    product.c_pitch = direct ? pitch : product.columns;
    product.accumulate = bias || (direct && to.accumulate);
    product.precision = job->plan->precision;
    for (int64_t row = 0; bias && row < product.rows; row++)
        memcpy(product.c + row * product.c_pitch, bias, (size_t)product.columns * sizeof(float));
    stet_gemm_run(job->isa, product, scratch);
    if (!direct)
        stet_convert_block(job->isa, stet_stream_of(spare, STET_F32), block,
                           (stet_block){product.rows, product.columns, product.columns, pitch},
                           to.accumulate);
}

static stet_span block_of(int64_t block, int64_t size, int64_t count) {
    return (stet_span){block * size, stet_min((block + 1) * size, count)};
}

static void forward_block(void *argument, int64_t task, void *memory) {
    const linear_job *job = argument;
    int64_t across = stet_groups_of(job->out, job->block_columns);
    stet_span rows = block_of(task / across, job->block_rows, job->rows), all = {0, job->in};
    stet_span columns = block_of(task % across, job->block_columns, job->out);
    float *scratch = memory;
    stet_matrix x = read_block(job->isa, (stet_filters){job->x}, job->in, rows, all,
                               take(&scratch, job->block_rows * job->in));
    stet_matrix weight = read_block(job->isa, (stet_filters){job->weight}, job->in, columns, all,
                                    take(&scratch, job->block_columns * job->in));
    weight.transposed = true;
    float *spare = take(&scratch, job->block_rows * job->block_columns);
    multiply_into(job,
                  (stet_gemm){rows.end - rows.first, columns.end - columns.first, job->in, x, weight,
                              .c_pitch = job->out},
                  job->bias ? job->bias + columns.first : NULL, (stet_sink){job->y},
                  rows.first * job->out + columns.first, spare, scratch);
}

void stet_linear_forward(stet_context *cx, const stet_weighted_plan *plan, stet_stream x, stet_stream weight,
                         const float *bias, stet_stream y) {
    linear_job job = job_for(cx, plan, plan->geometry.out_channels);
    job.x = x;
    job.weight = weight;
    job.bias = bias;
    job.y = y;
    size_t scratch_bytes =
        bytes_for(job.block_rows * job.in, job.block_columns * job.in, job.block_rows * job.block_columns) +
        stet_gemm_scratch(plan->precision, job.block_rows, job.block_columns, job.in);
    int64_t tasks = stet_groups_of(job.rows, job.block_rows) * stet_groups_of(job.out, job.block_columns);
    stet_parallel(cx, (stet_job){tasks, stet_weighted_work(plan), scratch_bytes, forward_block, &job});
}

// The gain belongs to dweight's rows, which are dy's columns, and dy is the smaller.
static void make_output_gradient(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    const linear_job *job = argument;
    stet_span share = stet_share(job->plan->samples, job->plan->shares, task);
    int64_t size = stet_conv_output_size(&job->plan->geometry);
    job->gradients->output_gradient(job->gradients->argument, share.first, share.end - share.first,
                                    stet_stream_of(job->dy + share.first * size, STET_F32));
    const float *gain = job->gradients->dweight_gain;
    for (int64_t at = share.first * size; gain && at < share.end * size; at += job->out)
        for (int64_t c = 0; c < job->out; c++) job->scaled_dy[at + c] = job->dy[at + c] * gain[c];
}

static void backward_block(void *argument, int64_t task, void *memory) {
    const linear_job *job = argument;
    const stet_weighted_gradients *gradients = job->gradients;
    stet_span columns = block_of(task, job->block_columns, job->in);
    int64_t width = columns.end - columns.first;
    float *scratch = memory, *x_spare = take(&scratch, job->block_rows * width),
          *weight_spare = take(&scratch, job->out * width);
    float *spare = take(&scratch, stet_max(job->block_rows, job->out) * width);
    stet_matrix weight = {0};
    if (gradients->dx.stream.data)
        weight = read_block(job->isa, gradients->filters, job->in, (stet_span){0, job->out}, columns,
                            weight_spare);

    stet_sink dweight = gradients->dweight;
    for (int64_t first = 0; first < job->rows; first += job->block_rows, dweight.accumulate = true) {
        stet_span rows = block_of(first / job->block_rows, job->block_rows, job->rows);
        stet_matrix dy = {job->dy + first * job->out, job->out},
                    dy_transposed = {job->scaled_dy + first * job->out, job->out, true};
        if (gradients->dx.stream.data)
            multiply_into(job, (stet_gemm){rows.end - first, width, job->out, dy, weight, .c_pitch = job->in},
                          NULL, gradients->dx, first * job->in + columns.first, spare, scratch);
        if (!dweight.stream.data) continue;
        stet_matrix x = read_block(job->isa, (stet_filters){gradients->x}, job->in, rows, columns, x_spare);
        multiply_into(job,
                      (stet_gemm){job->out, width, rows.end - first, dy_transposed, x, .c_pitch = job->in},
                      NULL, dweight, columns.first, spare, scratch);
    }
}

void stet_linear_backward(stet_context *cx, const stet_weighted_plan *plan,
                          const stet_weighted_gradients *gradients) {
    linear_job job = job_for(cx, plan, plan->geometry.in_channels);
    size_t dy_bytes = (size_t)(job.rows * job.out) * sizeof(float);
    job.gradients = gradients;
    job.dy = stet_temporary(cx, dy_bytes);
    job.scaled_dy = gradients->dweight_gain ? stet_temporary(cx, dy_bytes) : job.dy;
    stet_parallel(cx, (stet_job){plan->shares, job.rows * job.out, 0, make_output_gradient, &job});

    int64_t width = job.block_columns, longer = stet_max(job.block_rows, job.out);
    size_t scratch_bytes = bytes_for(job.block_rows * width, job.out * width, longer * width) +
                           stet_gemm_scratch(plan->precision, job.block_rows, width, job.out) +
                           stet_gemm_scratch(plan->precision, job.out, width, job.block_rows);
    stet_parallel(cx, (stet_job){stet_groups_of(job.in, width), 2 * stet_weighted_work(plan), scratch_bytes,
                                 backward_block, &job});
}
