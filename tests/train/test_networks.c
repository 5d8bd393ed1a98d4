#include <math.h>

#include <stet/stet.h>

#include "support/check.h"

static void standard_sizes_have_pytorchs_parameter_counts(void **state) {
    const struct {
        const char *name;
        int64_t parameters;
    } expected[] = {{"mlp", 235146},         {"cnn", 421738},
                    {"gru", 61962},          {"resnet8", 77946},
                    {"dscnn", 23180},        {"mobilenet", 213586},
                    {"autoencoder", 267928}, {"compact", 288 + 2 * 9216 + 18432 + 36864 + 2 * 224 + 10250}};
    stet_network_sizes standard = {0};
    for (size_t i = 0; i < LENGTH(expected); i++) {
        assert_string_equal(stet_network_name((int)i), expected[i].name);
        assert_int_equal(stet_model_parameter_count(stet_network(*state, expected[i].name, standard)),
                         expected[i].parameters);
    }
    assert_null(stet_network_name(LENGTH(expected)));
    assert_int_equal(stet_network_standard_sizes("dscnn").outputs, 12);
    assert_int_equal(stet_network_standard_sizes("vgg").outputs, 0);
    assert_null(stet_network(*state, "vgg", standard));
    assert_error(*state, "'vgg'");
}

static void each_fits_other_sizes_and_ships_its_own_codes(void **state) {
    stet_context *cx = *state;
    stet_data data = {stet_uniform(cx, STET_SHAPE(6, 11, 7, 2), 0, 1),
                      stet_tensor_from(cx, STET_SHAPE(6), STET_U8, (uint8_t[]){0, 1, 2, 3, 4, 0})};
    for (int i = 0; stet_network_name(i); i++) {
        stet_model *model =
            stet_network(cx, stet_network_name(i), (stet_network_sizes){STET_SHAPE(11, 7, 2), 5});
        stet_qat_prepare(model, (stet_qat){0});
        stet_optimizer *optimizer = stet_optimizer_for(model, (stet_optimizer_options){0});
        float first = stet_fit_step(model, optimizer, data, STET_CROSS_ENTROPY, 1e-3F), least = first;
        for (int step = 0; step < 8; step++)
            least = fminf(least, stet_fit_step(model, optimizer, data, STET_CROSS_ENTROPY, 1e-3F));
        assert_ok(cx);
        assert_true(least < first);
        assert_int_equal(stet_count_mismatches(model, stet_qat_convert(model), data), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {CONTEXT_TEST(standard_sizes_have_pytorchs_parameter_counts),
                                       CONTEXT_TEST(each_fits_other_sizes_and_ships_its_own_codes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
