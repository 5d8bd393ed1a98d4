// A wide range rounds coarsely, and a narrow one clips. The minimum and the maximum never clip, so one
// outlier costs every other number its precision, and the fewer the codes, the more that hurts. The other two
// methods give up the tails, which they find in a histogram.
#include "calibration.h"

#include <math.h>

#include "observer.h"

enum { MOST_BINS = 2048, FEWEST_BINS = 256, BINS_IN_A_STEP = 16, PIECE = 2048 };

typedef struct {
    double low, width; // of the first bin
    int count;
    struct bin {
        double size, mean;
    } bins[MOST_BINS];
} histogram;

// Numbers outside `span` count in the end bins.
static void fill_histogram(histogram *h, stet_isa isa, const stet_reals *reals, stet_range span, int count) {
    h->low = span.low;
    h->width = ((double)span.high - span.low) / count;
    h->count = count;
    for (int i = 0; i < count; i++) h->bins[i] = (struct bin){0};
    const double bins_per_unit = 1 / h->width;
    for (int64_t first = 0; first < reals->count; first += PIECE) {
        float values[PIECE];
        int64_t length = stet_min(PIECE, reals->count - first);
        stet_reals_read(isa, reals, first, length, values);
        for (int64_t i = 0; i < length; i++) {
            double place = (values[i] - h->low) * bins_per_unit;
            struct bin *bin = &h->bins[place >= count ? count - 1 : place > 0 ? (int)place : 0];
            bin->size++;
            bin->mean += values[i];
        }
    }
    for (int i = 0; i < count; i++) h->bins[i].mean /= fmax(h->bins[i].size, 1);
}

// How many whole bins, counting from one end, hold no more than `tail` numbers.
static int bins_in_tail(const histogram *h, int from, int direction, double tail) {
    int count = 0;
    for (; count < h->count - 1; count++) {
        tail -= h->bins[from + direction * count].size;
        if (tail < 0) break;
    }
    return count;
}

// A far outlier leaves all the rest in a few bins. Then those bins get a histogram of their own.
static stet_range percentile_range(stet_isa isa, const stet_reals *reals, stet_range range,
                                   float percentile) {
    enum { ENOUGH_BINS = MOST_BINS / 8, MOST_ZOOMS = 4 };
    double tail = (double)reals->count * (100 - (double)percentile) / 100;
    histogram h;
    for (int zoom = 0; zoom < MOST_ZOOMS && range.low < range.high; zoom++) {
        fill_histogram(&h, isa, reals, range, MOST_BINS);
        int below = bins_in_tail(&h, 0, 1, tail), above = bins_in_tail(&h, MOST_BINS - 1, -1, tail);
        range = (stet_range){(float)(range.low + below * h.width), (float)(range.high - above * h.width)};
        if (MOST_BINS - below - above >= ENOUGH_BINS) return range;
    }
    return (stet_range){0}; // nearly all the numbers are equal
}

// The sum of (rounded x - x)^2, with each bin's numbers at their mean.
static double squared_error(const histogram *h, stet_range range, stet_grid_format format) {
    stet_grid grid = stet_grid_for(range, format, 0);
    const stet_range steps = {(float)(grid.affine.low - grid.affine.shift),
                              (float)(grid.affine.high - grid.affine.shift)};
    double total = 0;
    for (const struct bin *bin = h->bins; bin < h->bins + h->count; bin++) {
        float code = rintf(stet_clamped((float)bin->mean * grid.multiplier, steps));
        double error = (double)code * grid.affine.scale - bin->mean;
        total += bin->size * error * error;
    }
    return total;
}

static void drop_empty_bins(histogram *h) {
    int kept = 0;
    for (int i = 0; i < h->count; i++)
        if (h->bins[i].size > 0) h->bins[kept++] = h->bins[i];
    h->count = kept;
}

// Tries ranges down to 1/32 of the whole, each 4% narrower than the last: first with both ends drawn in, and
// then, where a shift lets them differ, with each end alone.
static stet_range least_error_range(stet_isa isa, const stet_reals *reals, stet_range whole,
                                    stet_grid_format format) {
    enum { BOTH_ENDS, LOW_END, HIGH_END, TRIES = 80 };
    const float narrower = 0.9576033F; // 2^(-1/16)
    histogram h;
    fill_histogram(&h, isa, reals, whole,
                   (int)stet_min(stet_max(BINS_IN_A_STEP << format.bits, FEWEST_BINS), MOST_BINS));
    drop_empty_bins(&h);

    stet_range best = whole;
    double least = squared_error(&h, best, format);
    int last = format.shifted && whole.low < 0 && whole.high > 0 ? HIGH_END : BOTH_ENDS;
    for (int moving = BOTH_ENDS; moving <= last; moving++) {
        float share = 1;
        for (int i = 0; i <= TRIES; i++, share *= narrower) {
            stet_range range = {moving == HIGH_END ? best.low : share * whole.low,
                                moving == LOW_END ? best.high : share * whole.high};
            double error = squared_error(&h, range, format);
            if (error >= least) continue;
            least = error;
            best = range;
        }
    }
    return best;
}

stet_range stet_calibrated_range(stet_isa isa, const stet_quantizer_options *options, const stet_reals *reals,
                                 stet_range whole) {
    if (options->calibration == STET_CALIBRATION_MIN_MAX || !stet_range_is_finite(whole) ||
        whole.low >= whole.high)
        return whole;
    if (options->calibration == STET_CALIBRATION_LEAST_ERROR)
        return least_error_range(isa, reals, whole, stet_quantizer_format(options));
    stet_range range = percentile_range(isa, reals, whole, options->percentile);
    return range.low < range.high ? range : whole; // a sparse tensor is all tail
}
