// stet export and stet inspect, and how an export fails.
#include <sys/stat.h>
#include <unistd.h>

#include "export/models.h"
#include "support/program.h"

static int allocations_left = -1; // before one fails; negative: none does

// The linker sends each call of calloc to the second of these, and the first to the real one.
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *failing_calloc(size_t count, size_t size) __asm__("__wrap_calloc");

void *failing_calloc(size_t count, size_t size) {
    return allocations_left >= 0 && allocations_left-- == 0 ? NULL : real_calloc(count, size);
}

static void export_writes_what_the_library_writes(void **state) {
    stet_int_model *model = every_op_model(*state);
    assert_true(stet_int_save(model, "model.safetensors") && stet_export_c(model, ".", "net"));
    run_stet("export model.safetensors --format c --out new/folder/ --name net --json");
    assert_near(printed_number("arena_bytes"), (double)stet_export_footprint(model, NULL).arena_bytes, 0);
    assert_true(same_contents(*state, "net.c", "new/folder/net.c") &&
                same_contents(*state, "net.h", "new/folder/net.h"));
    run_stet("export model.safetensors --format c --out new");
    assert_non_null(strstr(text_of(*state, "new/model.h"), "void model_run("));

    stet_refuses("export model.safetensors --format c --out other --name my-net", 1, "'my-net' cannot name");
    stet_refuses("export model.safetensors --format c --out net.c/inside", 1, "cannot make the folder");
    stet_refuses("export missing.safetensors --format c --out other", 1, "missing.safetensors");
    stet_refuses("export float.onnx --format c --out other", 1, "takes an integer model");
    assert_int_equal(access("other", F_OK), -1);
    must_run("rm -r new");
}

static void inspect_prints_flash_and_both_ram_figures(void **state) {
    assert_true(
        stet_int_save(linear_model(*state, 100, 30, (stet_qat){.weight_bits = 4}), "model.safetensors"));
    run_stet("inspect model.safetensors --json");
    assert_near(printed_number("flash_bytes"), 100 * 30 * 0.5 + 12 * 30, 0);
    assert_near(printed_number("live_bytes"), 130, 0);
    assert_near(printed_number("arena_bytes"), 130, 0);
    run_stet("inspect model.safetensors");
    assert_true(strstr(program_output, "     4      1860       130\n") &&
                strstr(program_output, "arena_bytes"));
}

static void a_name_that_c_cannot_take_is_refused(void **state) {
    stet_int_model *model = linear_model(*state, 2, 2, (stet_qat){0});
    static const char *const names[] = {"",
                                        "2fast",
                                        "_net",
                                        "a b",
                                        "a/b",
                                        "../net",
                                        "net\n",
                                        "n\xc3\xa9t",
                                        "a\"",
                                        "stet",
                                        "STET_plain_conv",
                                        "stdint",
                                        "a_name_that_is_just_one_character_too_long_for_it"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        assert_false(stet_export_c(model, "out", names[i]));
        assert_error(*state, "name");
    }
    assert_int_equal(scratch_entries(), 0);
}

static void a_full_disk_leaves_the_old_files(void **state) {
    stet_int_model *model = linear_model(*state, 2, 2, (stet_qat){0});
    for (int i = 0; i < 2; i++) {
        const char *full = i ? "net.h" : "net.c", *other = i ? "net.c" : "net.h";
        write_text(other, "old");
        assert_int_equal(symlink("/dev/full", full), 0);
        assert_false(stet_export_c(model, ".", "net"));
        assert_error(*state, full);
        assert_string_equal(text_of(*state, other), "old");
        assert_int_equal(scratch_entries(), 2);
        assert_true(unlink("net.c") == 0 && unlink("net.h") == 0);
    }
}

static void any_allocation_may_fail(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_input(cx, STET_SHAPE(4, 3));
    stet_model *recurrent = stet_model_from(x, stet_nn_gru(x, (stet_recurrent){.hidden = 5}));
    assert_true(stet_int_save(on_noise(recurrent, (stet_qat){.weight_bits = 4}), "model.safetensors"));
    int failures = 0;
    for (bool done = false; !done; failures += !done) {
        stet_int_model *model = stet_int_load(cx, "model.safetensors");
        allocations_left = failures;
        done = stet_export_c(model, ".", "net");
        assert_int_equal(done, allocations_left >= 0);
        allocations_left = -1;
        if (!done) assert_error(cx, "out of memory");
        assert_int_equal(scratch_entries(), done ? 3 : 1);
        stet_int_free(model);
    }
    assert_in_range(failures, 5, 100);
    assert_non_null(strstr(text_of(cx, "net.h"), "net_step("));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(export_writes_what_the_library_writes),
        SCRATCH_TEST(inspect_prints_flash_and_both_ram_figures),
        SCRATCH_TEST(a_name_that_c_cannot_take_is_refused),
        SCRATCH_TEST(a_full_disk_leaves_the_old_files),
        SCRATCH_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
