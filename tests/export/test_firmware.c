// Generated C in examples/firmware, on an emulated Cortex-M4 and Cortex-M0. It prints the figures that
// docs/c-export.md gives. With the argument `all`, it adds the reference networks with 4-bit weights.
#include <stdio.h>
#include <stdlib.h>

#include "export/models.h"

#define M4 "mps2-an386"
#define M0 "microbit"

enum { SAMPLES = 2, INSTRUCTIONS_PER_TICK = 40 }; // on the M4: its clock has 25 MHz

static long number_after(const char *text, const char *label) {
    const char *at = strstr(text, label);
    assert_non_null(at);
    return at ? strtol(at + strlen(label), NULL, 10) : 0;
}

// Leaves firmware.elf, and returns what the board printed.
static const char *check_on_board(stet_int_model *model, const char *board, const char *flags) {
    stet_context *cx = model->context;
    const size_t inputs = (size_t)stet_shape_count(model->input.shape),
                 outputs = (size_t)stet_shape_count(model->output.shape);
    uint8_t *input = random_bytes(cx, (int64_t)(SAMPLES * inputs)),
            *expected = stet_alloc(cx, SAMPLES * outputs);
    assert_true(stet_int_run(model, input, expected, SAMPLES) && stet_export_c(model, ".", "model"));
    assert_memory_not_equal(expected, expected + outputs, outputs);
    write_scratch("input.bin", input, SAMPLES * inputs);
    (void)remove("output.bin");
    must_run("timeout 300 '" STET_SOURCE
             "/examples/firmware/run' %s . -Wall -Wextra -Werror %s 2> printed || ! cat printed",
             board, flags);
    file_contents output = read_scratch(cx, "output.bin");
    assert_int_equal(output.size, SAMPLES * outputs);
    assert_memory_equal(output.bytes, expected, output.size);
    return text_of(cx, "printed");
}

// The flash of the model's functions, linked with all that they call, less its arrays.
static long code_bytes(stet_int_model *model) {
    must_run("arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -Os -ffreestanding " STRICT_C
             " model.c -nostdlib -lgcc -e model_run -o alone.elf && "
             "arm-none-eabi-size -B alone.elf > sizes");
    char *end = NULL;
    long flash = strtol(strchr(text_of(model->context, "sizes"), '\n'), &end, 10);
    long data = strtol(end, &end, 10), zeros = strtol(end, NULL, 10);
    assert_true(data == 0 && zeros < 4); // no mutable statics; the linker may align an empty section
    return flash - (long)stet_export_footprint(model, NULL).flash_bytes;
}

static void check_reference_networks(stet_context *cx, int bits) {
    print_message("| network | arrays | code | live | arena | stack | million instructions |\n");
    for (int i = 0; stet_network_name(i); i++) {
        stet_int_model *model = reference_model(cx, stet_network_name(i), (stet_qat){bits});
        const char *printed = check_on_board(model, M4, "");
        stet_footprint footprint = stet_export_footprint(model, NULL);
        long code = code_bytes(model);
        print_message("| `%s` | %zu | %ld | %zu | %zu | %ld | %.1f |\n", stet_network_name(i),
                      footprint.flash_bytes, code, footprint.live_bytes, footprint.arena_bytes,
                      number_after(printed, "stack "),
                      1e-6 * INSTRUCTIONS_PER_TICK * (double)number_after(printed, "ticks "));
        if (bits == 8 && strcmp(stet_network_name(i), "dscnn") == 0) assert_in_range(code, 1000, 3999);
    }
}

static void the_reference_networks_agree_on_the_m4(void **state) { check_reference_networks(*state, 8); }
static void so_they_do_with_4_bit_weights(void **state) { check_reference_networks(*state, 4); }

// The image links no C library, so it can have no allocator. Of the compiler's own library, it may use only
// the routines for integers.
static void every_op_agrees_on_the_m0_without_floats(void **state) {
    stet_int_model *model = every_op_model(*state);
    assert_in_range(number_after(check_on_board(model, M0, ""), "stack "), 100, 1024);
    must_run("arm-none-eabi-gcc -mcpu=cortex-m0 -mthumb -Os -ffreestanding -c model.c && arm-none-eabi-nm -u "
             "model.o > needs");
    assert_non_null(strstr(text_of(*state, "needs"), "__aeabi_lmul"));
    must_run("! grep -Ev ' __aeabi_(u?idiv(mod)?|u?ldivmod|lmul|llsl|llsr|lasr)$' needs");
    check_on_board(model, M4, "-O2");
}

static void packed_weights_take_their_bits_of_flash(void **state) {
    for (int bits = 2; bits <= 8; bits *= 2) {
        stet_int_model *model = linear_model(*state, 5000, 20, (stet_qat){bits});
        check_on_board(model, M0, "");
        long flash = code_bytes(model) + (long)stet_export_footprint(model, NULL).flash_bytes;
        assert_in_range(flash, 100000 * bits / 8, 100000 * bits / 8 + 3000);
    }
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_reference_networks_agree_on_the_m4),
        SCRATCH_TEST(so_they_do_with_4_bit_weights),
        SCRATCH_TEST(every_op_agrees_on_the_m0_without_floats),
        SCRATCH_TEST(packed_weights_take_their_bits_of_flash),
    };
    if (count < 2 || strcmp(arguments[1], "all") != 0) cmocka_set_skip_filter("so_they_do*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
