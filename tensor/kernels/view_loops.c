// A walk over the leading axes of a view hands each plane, made of the last two, to a tight loop.
#include <string.h>

#include "kernels/stream.h"
#include "kernels/view.h"

enum { SQUARE = 16, AREA = SQUARE * SQUARE, STRIP = 64, WIDEST_MOVE = 32, WORTH_A_CALL = 512 };

typedef struct walk {
    const stet_view *view;
    stet_isa isa;
    void *source, *destination;
    void (*visit)(const struct walk *walk, int64_t from, int64_t to);
} walk;

static void walk_planes(const walk *w, int axis, int64_t from, int64_t to) {
    if (axis == w->view->rank - 2) {
        w->visit(w, from, to);
        return;
    }
    stet_view_axis along = w->view->axes[axis];
    for (int64_t i = 0; i < along.count; i++) {
        int64_t index = along.indices ? along.indices[i] : i;
        if (index >= 0) walk_planes(w, axis + 1, from + index * along.stride, to + i * along.pitch);
    }
}

// Copies `width` bytes at a time, where the last move may overlap the one before it. A width of 0 calls
// memcpy.
STET_INLINE void copy_run(char *to, const char *from, size_t bytes, size_t width) {
    memcpy(to, from, width ? width : bytes);
    for (size_t at = width; width == WIDEST_MOVE && at + width < bytes; at += width)
        memcpy(to + at, from + at, width);
    if (width && bytes > width) memcpy(to + bytes - width, from + bytes - width, width);
}

STET_INLINE void add_run(float *restrict to, const float *restrict from, int64_t count) {
    for (int64_t i = 0; i < count; i++) to[i] += from[i];
}

STET_INLINE void move_run(char *picked, char *placed, int64_t size, int64_t run, size_t width, bool back) {
    if (back)
        add_run((float *)picked, (const float *)placed, run);
    else
        copy_run(placed, picked, (size_t)(run * size), width);
}

// Moves each run of a plane, of elements of `size` bytes.
STET_INLINE void move_runs(const walk *w, int64_t from, int64_t to, int64_t size, int64_t run, size_t width,
                           bool back) {
    stet_view_axis rows = w->view->axes[w->view->rank - 2], columns = w->view->axes[w->view->rank - 1];
    const stet_span straight = w->view->straight;
    if (run == 1 && !straight.end && columns.count < 8 &&
        rows.count > columns.count) { // the long loop goes inside
        rows = columns;
        columns = w->view->axes[w->view->rank - 2];
    }
    int64_t stride = columns.stride * size, pitch = columns.pitch * size;
    char *const source = w->source, *const destination = w->destination;
    for (int64_t r = 0; r < rows.count; r++) {
        int64_t row = rows.indices ? rows.indices[r] : r;
        if (row < 0) continue;
        char *line = source + (from + row * rows.stride) * size,
             *place = destination + (to + r * rows.pitch) * size;
        if (!columns.indices) {
            _Pragma("GCC unroll 4") for (int64_t c = 0; c < columns.count; c++)
                move_run(line + c * stride, place + c * pitch, size, run, width, back);
            continue;
        }
        for (int64_t c = 0; c < columns.count; c++) {
            if (columns.indices[c] < 0) continue;
            if (c == straight.first && straight.end) {
                move_run(line + columns.indices[c] * stride, place + c * pitch, size,
                         (straight.end - c) * run, 0, back);
                c = straight.end - 1;
            } else {
                move_run(line + columns.indices[c] * stride, place + c * pitch, size, run, width, back);
            }
        }
    }
}

STET_INLINE void copy_runs(const walk *w, int64_t from, int64_t to, int64_t size) {
    int64_t run = w->view->run, bytes = run * size;
    if (run == 1)
        move_runs(w, from, to, size, 1, (size_t)size, false);
    else if (bytes < 4)
        move_runs(w, from, to, size, run, 2, false);
    else if (bytes < 8)
        move_runs(w, from, to, size, run, 4, false);
    else if (bytes < 16)
        move_runs(w, from, to, size, run, 8, false);
    else if (bytes < WIDEST_MOVE)
        move_runs(w, from, to, size, run, 16, false);
    else if (bytes < WORTH_A_CALL)
        move_runs(w, from, to, size, run, WIDEST_MOVE, false);
    else
        move_runs(w, from, to, size, run, 0, false);
}

static void copy_code_runs(const walk *w, int64_t from, int64_t to) { copy_runs(w, from, to, 1); }

static void copy_float_runs(const walk *w, int64_t from, int64_t to) { copy_runs(w, from, to, 4); }

static void add_runs(const walk *w, int64_t from, int64_t to) {
    if (w->view->run == 1)
        move_runs(w, from, to, 4, 1, 0, true);
    else if (w->view->run == 3) // a colour pixel
        move_runs(w, from, to, 4, 3, 0, true);
    else
        move_runs(w, from, to, 4, w->view->run, 0, true);
}

// Whether each plane is a matrix to transpose, with sides of at least `least`.
static bool transposes(const stet_view *view, int64_t least) {
    stet_view_axis rows = view->axes[view->rank - 2], columns = view->axes[view->rank - 1];
    return view->run == 1 && !rows.indices && !columns.indices && rows.stride == 1 && columns.pitch == 1 &&
           rows.count >= least && columns.count >= least;
}

static void shuffle(const uint8_t *restrict from, uint8_t *restrict to) {
    for (size_t i = 0; i < AREA / 2; i++) {
        to[2 * i] = from[i];
        to[2 * i + 1] = from[i + AREA / 2];
    }
}

// Four perfect shuffles transpose a square of 16 by 16. The last square on a side overlaps the one before it.
static void transpose_codes(const walk *w, int64_t from, int64_t to) {
    const stet_view_axis rows = w->view->axes[w->view->rank - 2], columns = w->view->axes[w->view->rank - 1];
    uint8_t square[AREA], other[AREA];
    for (int64_t next_row = 0; next_row < rows.count; next_row += SQUARE)
        for (int64_t next_column = 0; next_column < columns.count; next_column += SQUARE) {
            int64_t r = stet_min(next_row, rows.count - SQUARE),
                    c = stet_min(next_column, columns.count - SQUARE);
            const uint8_t *source = (const uint8_t *)w->source + from + c * columns.stride + r;
            uint8_t *place = (uint8_t *)w->destination + to + r * rows.pitch + c;
            for (int64_t i = 0; i < SQUARE; i++)
                memcpy(square + i * SQUARE, source + i * columns.stride, SQUARE);
            for (int twice = 0; twice < 2; twice++) {
                shuffle(square, other);
                shuffle(other, square);
            }
            for (int64_t i = 0; i < SQUARE; i++) memcpy(place + i * rows.pitch, square + i * SQUARE, SQUARE);
        }
}

static void transpose_floats(const walk *w, int64_t from, int64_t to) {
    const stet_view_axis rows = w->view->axes[w->view->rank - 2], columns = w->view->axes[w->view->rank - 1];
    stet_stream_kernels_for(w->isa)->transpose((const float *)w->source + from, columns.stride,
                                               (float *)w->destination + to, rows.pitch, columns.count,
                                               rows.count);
}

static void add_transposed(const walk *w, int64_t from, int64_t to) {
    const stet_view_axis rows = w->view->axes[w->view->rank - 2], columns = w->view->axes[w->view->rank - 1];
    float strip[SQUARE][STRIP];
    for (int64_t c = 0; c < columns.count; c += SQUARE)
        for (int64_t r = 0; r < rows.count; r += STRIP) {
            int64_t height = stet_min(STRIP, rows.count - r), width = stet_min(SQUARE, columns.count - c);
            stet_stream_kernels_for(w->isa)->transpose((const float *)w->destination + to + r * rows.pitch +
                                                           c,
                                                       rows.pitch, strip, STRIP, height, width);
            for (int64_t i = 0; i < width; i++)
                add_run((float *)w->source + from + (c + i) * columns.stride + r, strip[i], height);
        }
}

static void copy_codes(const stet_view *view, const uint8_t *source, uint8_t *destination) {
    walk w = {view, STET_ISA_SCALAR, (void *)source, destination,
              transposes(view, SQUARE) ? transpose_codes : copy_code_runs};
    walk_planes(&w, 0, view->start, 0);
}

static void copy_floats(const stet_view *view, stet_isa isa, const float *source, float *destination) {
    walk w = {view, isa, (void *)source, destination,
              transposes(view, 2) ? transpose_floats : copy_float_runs};
    walk_planes(&w, 0, view->start, 0);
}

static void add_back(const stet_view *view, stet_isa isa, float *source, const float *destination) {
    walk w = {view, isa, source, (void *)destination, transposes(view, 2) ? add_transposed : add_runs};
    walk_planes(&w, 0, view->start, 0);
}

STET_DEFINE_KERNELS(stet_view_kernels) = {copy_codes, copy_floats, add_back};
