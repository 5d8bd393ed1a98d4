// Whatever a file puts in a layer's settings, the layer is refused or stays inside its buffers. The
// sanitizers watch the second half of that.
#include <stet/ops.h>

#include "support/check.h"
#include "support/lowered.h"

static const stet_affine usual = {0.125F, 83, 0, 255}, other = {0.2F, 7, 0, 255};

// Returns how many of the changes were refused.
static int damage(const stet_tensor *result, stet_int_layer *layer, int32_t *values, int64_t count) {
    int refused = 0;
    for (int32_t *value = values; value < values + count; value++) {
        const int32_t sound = *value,
                      changes[] = {INT32_MIN, -2, -1, 0, 1, 2, sound - 1, sound + 1, 63, 256, INT32_MAX};
        for (size_t i = 0; i < LENGTH(changes); i++) {
            *value = changes[i];
            if (run_layer(result, layer, result->context->isa)) continue;
            assert_int_not_equal(*value, sound);
            assert_error(result->context, "layer 'tested' (integer");
            refused++;
        }
        *value = sound;
    }
    return refused;
}

static void every_setting_is_checked_or_harmless(void **state) {
    stet_tensor *x = random_codes(*state, STET_SHAPE(2, 5, 9, 3), usual);
    const stet_pool pool = {{3}, {2}, {1, 1, 1, 1}};
    const stet_tensor *results[] = {
        stet_max_pool(x, pool),
        stet_average_pool(x, pool),
        stet_adaptive_average_pool(x, 2, 4),
        stet_global_average_pool(x),
        stet_argmax(x, 2),
        stet_interpolate(x, (stet_resize){{7, 4}, STET_LINEAR}),
        stet_transpose(x, STET_AXES(0, 3, 1, 2)),
        stet_slice(x, (stet_slicing){2, 1, .step = 2}),
        stet_pad2d(x, (stet_pad){{1, 1, 2, 0}, .value = 3}),
        stet_concat((stet_tensor *[]){x, x}, 2, 2),
        stet_fill_constant_batch_size_like(x, STET_SHAPE(4), 1),
        stet_layer_norm(x, NULL, NULL, 0),
        stet_softmax(x, 2),
        stet_matmul(x, random_codes(*state, STET_SHAPE(2, 5, 3, 4), other)),
        stet_add(x, x),
        stet_multiply(x, x),
        stet_divide(x, x),
        stet_less(x, x),
        stet_prelu(x, stet_full(*state, STET_SHAPE(3), 0.25F)),
        NULL,
    };
    assert_ok(*state);
    for (size_t i = 0; results[i]; i++) {
        stet_int_layer layer;
        assert_null(lower_op(results[i], other, &layer));
        int refused = 0;
        for (const stet_field *field = layer.op->fields; field->name; field++) {
            void *member = (char *)layer.settings + field->offset;
            stet_array *array = field->ints ? NULL : member;
            if (!array) refused += damage(results[i], &layer, member, field->ints);
            if (array && array->data)
                refused += damage(results[i], &layer, array->data, stet_shape_count(array->shape));
        }
        assert_true(refused > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {CONTEXT_TEST(every_setting_is_checked_or_harmless)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
