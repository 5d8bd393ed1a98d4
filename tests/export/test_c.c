// Generated C on the host gives the runtime's codes, in exactly the stated arena.
#include "export/models.h"

static void check_reference_network(stet_context *cx, const char *name, stet_qat options, compilation way) {
    stet_int_model *model = reference_model(cx, name, options);
    check_generated_c_as(model, NULL, way);
    stet_footprint footprint = stet_export_footprint(model, NULL);
    assert_in_range(footprint.arena_bytes, footprint.live_bytes, footprint.live_bytes * 11 / 10);
}

static void the_reference_networks_agree(void **state) {
    for (int i = 0; stet_network_name(i); i++)
        check_reference_network(*state, stet_network_name(i), (stet_qat){0}, COMPILE_STRICTLY);
}

static void every_op_agrees(void **state) {
    check_generated_c_as(every_op_model(*state), NULL, COMPILE_STRICTLY);
    check_generated_c_as(every_op_model(*state), NULL, COMPILE_OPTIMIZED);
    check_generated_c_as(every_op_model(*state), NULL, COMPILE_QUICKLY);
}

int main(void) {
    const struct CMUnitTest tests[] = {CONTEXT_TEST(the_reference_networks_agree),
                                       CONTEXT_TEST(every_op_agrees)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
