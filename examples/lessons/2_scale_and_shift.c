// Lesson 2, scale and shift: from real numbers to 3-bit codes and back. See
// docs/lessons/2_scale_and_shift.md.
#include "lesson.h"

enum { BITS = 3, POINTS = 401 };
static const stet_range range = {-1, 3};

static int code_of(float x, stet_affine grid) {
    int code = (int)roundf(x / grid.scale) + grid.shift;
    return code < grid.low ? grid.low : code > grid.high ? grid.high : code;
}

static float real_of(int code, stet_affine grid) { return grid.scale * (float)(code - grid.shift); }

// Zero is in the middle, and the larger end of the range decides the step.
static stet_affine symmetric_grid(void) {
    int most = (1 << (BITS - 1)) - 1;
    return (stet_affine){fmaxf(-range.low, range.high) / (float)most, 0, -most, most};
}

// All the steps lie in the range. The shift is rounded, so that 0.0 has a code of its own.
static stet_affine shifted_grid(void) {
    int most = (1 << BITS) - 1;
    float scale = (range.high - range.low) / (float)most;
    return (stet_affine){scale, (int)roundf(-range.low / scale), 0, most};
}

static float worst_error(stet_affine grid) {
    float worst = 0;
    for (int i = 0; i < POINTS; i++) {
        float x = range.low + (range.high - range.low) * (float)i / (POINTS - 1);
        worst = fmaxf(worst, fabsf(real_of(code_of(x, grid), grid) - x));
    }
    return worst;
}

static bool is_the_librarys(stet_affine grid, bool shifted) {
    stet_affine own = stet_grid_for(range, (stet_grid_format){.bits = BITS, .shifted = shifted}, 0).affine;
    return own.scale == grid.scale && own.shift == grid.shift && own.low == grid.low && own.high == grid.high;
}

static void draw(stet_plots *plots, const char *name, stet_affine grid) {
    stet_plot_script(plots, "$treads << END");
    for (int code = grid.low; code <= grid.high; code++) {
        double y = real_of(code, grid);
        stet_plot_script(plots, "%g %g\n%g %g %d\n%g %g", code == grid.low ? -4 : y - grid.scale / 2, y, y, y,
                         code, code == grid.high ? 4 : y + grid.scale / 2, y);
    }
    stet_plot_script(
        plots,
        "END\nset title '%s: scale %.3g, shift %d'; unset key; set xrange [-4:4]; set yrange [-3.6:4]\n"
        "set xlabel 'x'; set ylabel 'what its code stands for'\n"
        "set object 1 rectangle from %g, graph 0 to %g, graph 1 behind fillcolor '#eef4fb'\n"
        "set label 1 'the range' at 1, graph 0.07 center textcolor '#4a5568'\n"
        "plot x linetype 6, $treads with lines linetype 1, '' every 3::1 with labels offset -0.3,0.6 "
        "textcolor '#b0600f'",
        name, grid.scale, grid.shift, range.low, range.high);
}

int main(void) {
    stet_context *cx = open_lesson();
    const char *names[] = {"symmetric", "shifted"};
    const stet_affine grids[] = {symmetric_grid(), shifted_grid()};
    stet_plots *plots = start_picture(cx, 2);
    bool near = true, exact_zero = true;
    printf("             scale  shift  codes   x = 1.3 becomes  worst error\n");
    for (int i = 0; i < 2; i++) {
        stet_affine grid = grids[i];
        int code = code_of(1.3F, grid);
        printf("%-10s %7.3f %6d  %2d..%d   code %d = %.3f %13.3f\n", names[i], grid.scale, grid.shift,
               grid.low, grid.high, code, real_of(code, grid), worst_error(grid));
        near &= worst_error(grid) <= 0.5001F * grid.scale;
        exact_zero &= real_of(code_of(0, grid), grid) == 0;
        draw(plots, names[i], grid);
    }
    claim(cx, near, "inside the range, no error is more than half a step");
    claim(cx, exact_zero, "0.0 comes back exactly");
    claim(cx, is_the_librarys(grids[0], false) && is_the_librarys(grids[1], true),
          "stet_grid_for gives the same grids");
    return close_lesson(cx, plots, "2_scale_and_shift.svg");
}
