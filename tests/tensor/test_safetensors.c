#include <string.h>

#include <stet/files.h>

#include "support/scratch.h"

#define ODD_NAME "a \"b\" \\ <script> \n \xc3\xa9"

static stet_safetensors sample(stet_context *cx) {
    static const char *const names[STET_DTYPE_COUNT] = {"z", ODD_NAME, "", "bytes", "a", "m", "n"};
    static stet_metadata metadata[] = {{"note", ODD_NAME}, {"format", "sample"}, {"format_version", "2"}};
    stet_safetensors contents = {stet_alloc(cx, STET_DTYPE_COUNT * sizeof(stet_stored_tensor)),
                                 STET_DTYPE_COUNT, metadata, 3};
    for (stet_dtype dtype = 0; dtype < STET_DTYPE_COUNT; dtype++) {
        stet_tensor *tensor =
            stet_copy_as(stet_normal(cx, dtype ? STET_SHAPE(3, 1) : (stet_shape){0}, 50), dtype);
        contents.tensors[dtype] = (stet_stored_tensor){names[dtype], tensor->shape, dtype, tensor->data};
    }
    return contents;
}

static void what_is_written_reads_back(void **state) {
    stet_safetensors written = sample(*state), read;
    assert_true(stet_safetensors_write(*state, "file", &written));
    assert_true(stet_safetensors_read(&(stet_arena){.context = *state}, "file", &read));
    assert_true(read.verified && read.tensor_count == written.tensor_count && read.metadata_count == 3);
    for (const stet_stored_tensor *tensor = written.tensors; tensor < written.tensors + written.tensor_count;
         tensor++) {
        const stet_stored_tensor *found = stet_safetensors_tensor(&read, tensor->name);
        assert_true(found && found->dtype == tensor->dtype && stet_shape_equal(found->shape, tensor->shape));
        assert_memory_equal(found->data, tensor->data,
                            stet_shape_count(tensor->shape) * stet_dtype_size(tensor->dtype));
    }
    assert_string_equal(stet_safetensors_text(&read, "note"), ODD_NAME);
    assert_null(stet_safetensors_text(&read, "absent"));
    assert_null(stet_safetensors_tensor(&read, "absent"));

    assert_true(stet_safetensors_expect(*state, "file", &read, "sample", 2));
    assert_false(stet_safetensors_expect(*state, "file", &read, "sample", 1));
    assert_error(*state, "file: its format version is 2, and this stet reads up to 1");
    assert_false(stet_safetensors_expect(*state, "file", &read, "other", 2));
    assert_error(*state, "its format is 'sample', not 'other'");
}

static void bad_names_write_nothing(void **state) {
    static const char *const cases[][2] = {
        {"a", "'a' is taken"}, {"__metadata__", "is taken"}, {"\xff", "not UTF-8"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        stet_safetensors contents = sample(*state);
        contents.tensors[0].name = cases[i][0];
        assert_false(stet_safetensors_write(*state, "file", &contents));
        assert_error(*state, cases[i][1]);
    }
    assert_int_equal(scratch_entries(), 0);
}

static bool read_crafted(stet_context *cx, const char *header, size_t data_bytes,
                         stet_safetensors *contents) {
    uint8_t file[300] = {(uint8_t)strlen(header)};
    memcpy(file + 8, header, strlen(header) + 1);
    write_scratch("file", file, 8 + strlen(header) + data_bytes);
    return stet_safetensors_read(&(stet_arena){.context = cx}, "file", contents);
}

#define ENTRY(name, dtype, shape, offsets) \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static void other_writers_files_read_and_faults_are_named(void **state) {
    stet_safetensors contents;
    assert_true(read_crafted(*state, "{" ENTRY("b", "F32", "1", "1,5") "," ENTRY("a", "U8", "", "0,1") "}", 5,
                             &contents));
    assert_true(!contents.verified && contents.tensor_count == 2 &&
                (uintptr_t)contents.tensors[1].data % 4 == 0);

    static const struct {
        const char *header;
        size_t data_bytes;
        const char *error;
    } cases[] = {
        {"[]", 0, "not a JSON object"},
        {"{" ENTRY("a", "U8", "1", "0,1") "," ENTRY("a", "U8", "1", "1,2") "}", 2, "duplicate"},
        {"{" ENTRY("a", "U8", "2", "0,2") "," ENTRY("b", "U8", "2", "1,3") "}", 3, "'b' overlaps"},
        {"{" ENTRY("a", "U8", "2", "0,3") "}", 3, "do not match its shape"},
        {"{" ENTRY("a", "U8", "2", "-2,0") "}", 2, "do not match its shape"},
        {"{" ENTRY("a", "U8", "2", "0,2") "}", 3, "1 more bytes follow"},
        {"{" ENTRY("a", "U8", "60000000000", "0,60000000000") "}", 0, "truncated"},
        {"{" ENTRY("a", "U8", "4294967296,4294967296", "0,0") "}", 0, "passes the limits"},
        {"{" ENTRY("a", "C64", "1", "0,8") "}", 8, "'a' has dtype C64"},
        {"{\"a\":{}}", 0, "'a' is malformed"},
        {"{\"__metadata__\":{\"key\":1}}", 0, "'key' is not text"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_false(read_crafted(*state, cases[i].header, cases[i].data_bytes, &contents));
        assert_error(*state, cases[i].error);
    }
    write_scratch("file", "some other kind of file", 23);
    assert_false(stet_safetensors_read(&(stet_arena){.context = *state}, "file", &contents));
    assert_error(*state, "file: it is not a safetensors file");
}

static void any_flipped_bit_or_lost_end_is_found(void **state) {
    stet_context *cx = *state;
    stet_safetensors contents = sample(cx);
    assert_true(stet_safetensors_write(cx, "file", &contents));
    file_contents file = read_scratch(cx, "file");
    stet_arena arena = {.context = cx};
    for (size_t at = 0; at < file.size; at++) {
        write_scratch("file", file.bytes, at);
        assert_false(stet_safetensors_read(&arena, "file", &contents));
        assert_error(cx, "file: the file is truncated");

        uint8_t bit = (uint8_t)(1 << stet_random_below(&cx->random, 8));
        file.bytes[at] ^= bit;
        write_scratch("file", file.bytes, file.size);
        assert_false(stet_safetensors_read(&arena, "file", &contents) &&
                     stet_safetensors_expect(cx, "file", &contents, "sample", 2));
        assert_error(cx, "file: ");
        file.bytes[at] ^= bit;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(what_is_written_reads_back),
        SCRATCH_TEST(bad_names_write_nothing),
        SCRATCH_TEST(other_writers_files_read_and_faults_are_named),
        SCRATCH_TEST(any_flipped_bit_or_lost_end_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
