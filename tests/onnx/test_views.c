// Random chains of ops that the importer turns into views, against the same ops done eagerly on the whole
// batch. The batch's axis is moved, merged and split like any other. A chain may be refused, but never be
// wrong.
#include <stdarg.h>
#include <string.h>

#include "onnx/notation.h"
#include "support/qat.h"
#include "support/scratch.h"

enum { CHAINS = 600, STEPS = 6 };

typedef struct {
    stet_context *context;
    char text[2000];
    int step;
    stet_tensor *y;
} chain;

static int64_t below(chain *c, int64_t end) {
    return (int64_t)(stet_random_bits(&c->context->random) % (uint64_t)end);
}

__attribute__((format(printf, 2, 3))) static void say(chain *c, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(c->text + strlen(c->text), sizeof c->text - strlen(c->text), format, arguments);
    va_end(arguments);
}

// Starts a node that reads the last result.
static void start(chain *c, const char *op) {
    say(c, "; t%d = %s t%d ", c->step + 1, op, c->step);
    c->step++;
}

static void say_list(chain *c, stet_shape list) {
    for (int i = 0; i < list.rank; i++) say(c, "%s%lld", i ? "," : "[", (long long)list.dims[i]);
    say(c, "]");
}

static void transpose(chain *c) {
    stet_axes order = {c->y->shape.rank};
    for (int i = 0; i < order.rank; i++) {
        int64_t other = below(c, i + 1);
        order.dims[i] = order.dims[other];
        order.dims[other] = i;
    }
    start(c, "Transpose");
    say(c, "perm=");
    say_list(c, order);
    c->y = stet_transpose(c->y, order);
}

static void reshape(chain *c) {
    stet_shape shape = {1 + (int)below(c, 4)};
    int64_t left = stet_count(c->y);
    for (int i = 0; i < shape.rank; i++) {
        shape.dims[i] = i + 1 < shape.rank ? 1 + below(c, 6) : left;
        while (left % shape.dims[i]) shape.dims[i]--;
        left /= shape.dims[i];
    }
    start(c, "Reshape");
    say_list(c, shape);
    c->y = stet_reshape(c->y, shape);
}

static void along_an_axis(chain *c) {
    int axis = (int)below(c, c->y->shape.rank);
    int64_t size = c->y->shape.dims[axis], first = below(c, size), choice = below(c, 4);
    start(c, (const char *[]){"Slice", "Concat", "ReduceMean", "Softmax"}[choice]);
    if (choice == 0) {
        say(c, "[%lld] [99999] [%d]", (long long)first, axis);
        c->y = stet_slice(c->y, (stet_slicing){axis, first});
    } else if (choice == 1) {
        say(c, "t%d axis=%d", c->step - 1, axis);
        c->y = stet_concat((stet_tensor *[]){c->y, c->y}, 2, axis);
    } else if (choice == 2) {
        say(c, "axes=[%d]", axis);
        c->y = stet_unsqueeze(stet_mean(c->y, axis, axis), axis);
    } else {
        say(c, "axis=%d", axis);
        c->y = stet_softmax(c->y, axis);
    }
}

// Both steps read the elements in the file's order through a constant.
static void weigh(chain *c) {
    int64_t size = stet_shape_last(c->y->shape);
    stet_tensor *ramp = stet_zeros(c->context, STET_SHAPE(size), STET_F32);
    for (int64_t i = 0; i < size; i++) floats(ramp)[i] = (float)(i + 1) / 8;
    say(c, "; r%d = Range 0.125 %.4f 0.125", c->step, (double)size / 8 + 0.06);
    bool contracts = below(c, 2) && c->y->shape.rank > 1;
    start(c, contracts ? "MatMul" : "Mul");
    say(c, "r%d", c->step - 1);
    c->y =
        contracts ? stet_squeeze(stet_matmul(c->y, stet_unsqueeze(ramp, 1)), -1) : stet_multiply(c->y, ramp);
}

// Whether the chain was imported.
static bool check_chain(stet_context *cx, int64_t batch) {
    stet_tensor *x = stet_normal(cx, STET_SHAPE(batch, 2, 3, 4), 1);
    chain c = {cx, .y = x};
    say(&c, "13 [%lld,2,3,4]; t0 = Identity x", (long long)batch);
    for (int i = 0; i < STEPS; i++)
        (void (*[])(chain *)){transpose, transpose, reshape, along_an_axis, weigh}[below(&c, 5)](&c);
    // A chain that has kept the samples apart now has some axis that the batch divides; one is tried.
    transpose(&c);
    if (stet_count(c.y) % batch) return false;
    start(&c, "Reshape");
    say(&c, "[%lld,-1]", (long long)batch);
    stet_tensor *expected = stet_reshape(c.y, STET_SHAPE(batch, -1));
    assert_ok(cx);

    stet_model *model = import_text(cx, c.text);
    if (!model) {
        if (batch == 1 || !strstr(stet_error(cx), "batch")) assert_error(cx, "the limit of 6 axes");
        return false;
    }
    assert_tensors_near(stet_predict(model, x), expected, 1e-5);
    return true;
}

static void chains_are_refused_or_right(void **state) {
    (void)state;
    int imported[2] = {0};
    for (int seed = 0; seed < CHAINS; seed++) {
        stet_context *cx = stet_open((stet_options){.seed = (uint64_t)seed, .threads = 1});
        imported[seed % 2] += check_chain(cx, seed % 2 ? 2 : 1);
        stet_close(cx);
    }
    assert_true(imported[0] > CHAINS / 2 - 5 && imported[1] > CHAINS / 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRATCH_TEST(chains_are_refused_or_right)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
