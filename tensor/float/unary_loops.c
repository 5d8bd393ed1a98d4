#include <math.h>

#include "float/transcendental.h"
#include "float/unary.h"

// Loops over the tile `t`. The expression sees the element as x, and its index as i.
#define SET_EACH(to, ...)                         \
    for (int64_t i = 0; i < t.count; i++) {       \
        __attribute__((unused)) float x = t.x[i]; \
        (to)[i] = (__VA_ARGS__);                  \
    }
#define GIVE_EACH(...)                          \
    if (t.blank) {                              \
        SET_EACH(t.dx, __VA_ARGS__)             \
    } else {                                    \
        SET_EACH(t.dx, t.dx[i] + (__VA_ARGS__)) \
    }
#define SLOPE_IS(...) GIVE_EACH(t.dy[i] * (__VA_ARGS__))
// For a slope of 0 outside a band: no gradient passes there, not even one that is infinite.
#define SLOPE_BETWEEN(low, high, slope) GIVE_EACH(only_if(((low) < x) & (x < (high)), t.dy[i] * (slope)))

STET_INLINE float only_if(bool passes, float gradient) { return passes ? gradient : 0; }

// NaN stays NaN.
STET_INLINE float clamp(float x, float low, float high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

static void scale(stet_unary_tile t) { SET_EACH(t.y, t.slope * x + t.offset); }
static void scale_backward(stet_unary_tile t) { SLOPE_IS(t.slope); }

static void relu(stet_unary_tile t) { SET_EACH(t.y, x < 0 ? 0 : x); }
static void relu_backward(stet_unary_tile t) { SLOPE_BETWEEN(0, INFINITY, 1); }

static void relu6(stet_unary_tile t) { SET_EACH(t.y, clamp(x, 0, 6)); }
static void relu6_backward(stet_unary_tile t) { SLOPE_BETWEEN(0, 6, 1); }

static void leaky_relu(stet_unary_tile t) { SET_EACH(t.y, x > 0 ? x : t.slope * x); }
static void leaky_relu_backward(stet_unary_tile t) { SLOPE_IS(x > 0 ? 1 : t.slope); }

static void sigmoid(stet_unary_tile t) { STET_TRANSCENDENTAL.sigmoid(t.x, t.y, t.count); }
static void sigmoid_backward(stet_unary_tile t) {
    float again[STET_UNARY_TILE], *y = t.y ? t.y : again;
    if (!t.y) STET_TRANSCENDENTAL.sigmoid(t.x, y, t.count);
    SLOPE_IS(y[i] * (1 - y[i]));
}

static void hyperbolic_tangent(stet_unary_tile t) { STET_TRANSCENDENTAL.tanh(t.x, t.y, t.count); }
static void hyperbolic_tangent_backward(stet_unary_tile t) {
    float again[STET_UNARY_TILE], *y = t.y ? t.y : again;
    if (!t.y) STET_TRANSCENDENTAL.tanh(t.x, y, t.count);
    SLOPE_IS(1 - y[i] * y[i]);
}

static void swish(stet_unary_tile t) {
    sigmoid(t);
    SET_EACH(t.y, x * t.y[i]);
}
static void swish_backward(stet_unary_tile t) {
    float gate[STET_UNARY_TILE];
    STET_TRANSCENDENTAL.sigmoid(t.x, gate, t.count);
    SLOPE_IS(gate[i] * (1 + x * (1 - gate[i])));
}

STET_INLINE float hard_gate(float x) { return clamp(x + 3, 0, 6) * (1.0F / 6); }

static void hard_sigmoid(stet_unary_tile t) { SET_EACH(t.y, hard_gate(x)); }
static void hard_sigmoid_backward(stet_unary_tile t) { SLOPE_BETWEEN(-3, 3, 1.0F / 6); }

static void hard_swish(stet_unary_tile t) { SET_EACH(t.y, hard_gate(x) * x); }
static void hard_swish_backward(stet_unary_tile t) {
    SLOPE_BETWEEN(-3, INFINITY, x < 3 ? x * (1.0F / 3) + 0.5F : 1);
}

// The standard normal distribution's area beyond a >= 0 is 1 / (2 (1 + u)^16), where u is a polynomial in a
// that was fitted for the least greatest error. That is within 3e-7, and several times quicker than erf.
typedef struct {
    float area, density;
} normal_tail;

STET_INLINE normal_tail normal_tail_at(float a) {
    static const float terms[] = {1.2514671e-6F,  -6.24102768e-6F, 8.97649224e-5F, -3.02186472e-5F,
                                  3.33286659e-3F, 2.11214535e-2F,  4.98695187e-2F};
    float u = terms[0] * a, slope = terms[0];
    _Pragma("GCC unroll 6") for (int k = 1; k < 7; k++) {
        slope = slope * a + (u + terms[k]);
        u = (u + terms[k]) * a;
    }
    float power = u;
    _Pragma("GCC unroll 4") for (int k = 0; k < 4; k++) power *= 2 + power; // (1 + power)^2 - 1
    float area = 0.5F / (1 + power);
    return (normal_tail){area, 16 * area * slope / (1 + u)};
}

#define NORMAL_REACH 9 // beyond this, the area is below 1e-18

// x times the area below x
STET_INLINE float gelu_of(float x) {
    float a = fabsf(x), cut = a * normal_tail_at(a).area;
    return (x < 0 ? 0 : x) - (a < NORMAL_REACH ? cut : 0);
}

STET_INLINE float gelu_slope(float x) {
    float a = fabsf(x);
    normal_tail tail = normal_tail_at(a);
    float on_the_left = a > NORMAL_REACH ? 0 : tail.area - a * tail.density;
    return x < 0 ? on_the_left : 1 - on_the_left;
}

static void gelu(stet_unary_tile t) { SET_EACH(t.y, gelu_of(x)); }
static void gelu_backward(stet_unary_tile t) { SLOPE_IS(gelu_slope(x)); }

STET_DEFINE_KERNELS(stet_unary_kernels) = {{
    [STET_UNARY_SCALE] = {scale, scale_backward},
    [STET_UNARY_RELU] = {relu, relu_backward},
    [STET_UNARY_RELU6] = {relu6, relu6_backward},
    [STET_UNARY_LEAKY_RELU] = {leaky_relu, leaky_relu_backward},
    [STET_UNARY_SIGMOID] = {sigmoid, sigmoid_backward},
    [STET_UNARY_TANH] = {hyperbolic_tangent, hyperbolic_tangent_backward},
    [STET_UNARY_SWISH] = {swish, swish_backward},
    [STET_UNARY_HARD_SIGMOID] = {hard_sigmoid, hard_sigmoid_backward},
    [STET_UNARY_HARD_SWISH] = {hard_swish, hard_swish_backward},
    [STET_UNARY_GELU] = {gelu, gelu_backward},
}};
