// The scalar set convolves directly, which makes it the oracle for Winograd's method.
#include "kernels/winograd.h"

STET_DEFINE_KERNELS(stet_winograd_kernels) = {0};
