#include <stet/init.h>

#include <math.h>

// A uniform distribution within b has the variance b^2 / 3.
static stet_tensor *uniform_with(stet_context *cx, stet_shape shape, double variance) {
    float bound = (float)sqrt(3 * variance);
    return stet_parameter(stet_uniform(cx, shape, -bound, bound));
}

static stet_tensor *normal_with(stet_context *cx, stet_shape shape, double variance) {
    return stet_parameter(stet_normal(cx, shape, (float)sqrt(variance)));
}

stet_tensor *stet_init_with_fans(stet_context *cx, stet_shape shape, stet_init init, int64_t fan_in,
                                 int64_t fan_out) {
    double in = (double)stet_max(fan_in, 1), out = (double)stet_max(fan_out, 1);
    switch (init) {
    case STET_INIT_DEFAULT:
        return uniform_with(cx, shape, 1 / (3 * in));
    case STET_INIT_KAIMING_UNIFORM:
        return uniform_with(cx, shape, 2 / in);
    case STET_INIT_KAIMING_NORMAL:
        return normal_with(cx, shape, 2 / in);
    case STET_INIT_XAVIER_UNIFORM:
        return uniform_with(cx, shape, 2 / (in + out));
    case STET_INIT_XAVIER_NORMAL:
        return normal_with(cx, shape, 2 / (in + out));
    }
    stet_fail(cx, "there is no initialiser number %d", (int)init);
    return NULL;
}

stet_tensor *stet_init_weight(stet_context *cx, stet_shape shape, stet_init init) {
    if (!stet_shape_valid(shape)) return stet_zeros(cx, shape, STET_F32); // which reports it
    return stet_init_with_fans(cx, shape, init, stet_shape_span(shape, 1, shape.rank),
                               stet_shape_span(shape, 0, shape.rank - 1));
}
