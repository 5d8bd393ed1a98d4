// Calibration: which range to give a set of numbers.
#ifndef STET_QUANT_CALIBRATION_H
#define STET_QUANT_CALIBRATION_H

#include <stet/quantizer.h>

#include "reals.h"

// The range that the options' method picks, given the least and the greatest of the numbers. If those are not
// finite, neither is the result.
stet_range stet_calibrated_range(stet_isa isa, const stet_quantizer_options *options, const stet_reals *reals,
                                 stet_range whole);

#endif
