// The scalar set keeps gradients in float32, which makes it the oracle for these kernels.
#include "float/fixed_gradient.h"

STET_DEFINE_KERNELS(stet_fixed_gradient_kernels) = {0};
