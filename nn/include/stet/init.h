// Initialisers. Each makes a float32 parameter from the context's random numbers.
//
// For a weight [out, ...window, in], fan_in = window * in and fan_out = window * out.
#ifndef STET_INIT_H
#define STET_INIT_H

#include <stet/autograd.h>

STET_BEGIN_DECLARATIONS

// How a weight's first values are drawn.
typedef enum {
    STET_INIT_DEFAULT,         // uniform within 1 / sqrt(fan_in), as PyTorch's layers start
    STET_INIT_KAIMING_UNIFORM, // variance 2 / fan_in, for a ReLU network
    STET_INIT_KAIMING_NORMAL,
    STET_INIT_XAVIER_UNIFORM, // variance 2 / (fan_in + fan_out)
    STET_INIT_XAVIER_NORMAL,
} stet_init;

// A weight, with the fans that its shape implies.
stet_tensor *stet_init_weight(stet_context *cx, stet_shape shape, stet_init init);
// A parameter of any shape, such as a bias, with the fans given.
stet_tensor *stet_init_with_fans(stet_context *cx, stet_shape shape, stet_init init, int64_t fan_in,
                                 int64_t fan_out);

STET_END_DECLARATIONS

#endif
