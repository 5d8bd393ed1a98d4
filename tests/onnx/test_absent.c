#include <stet/onnx.h>

#include "support/check.h"

static void a_build_without_onnx_says_so(void **state) {
    assert_null(stet_onnx_load(*state, "net.onnx"));
    assert_error(*state, "net.onnx: this build of stet has no ONNX");
}

int main(void) {
    const struct CMUnitTest tests[] = {CONTEXT_TEST(a_build_without_onnx_says_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
