#include <string.h>

#include <stet/files.h>

#include "support/scratch.h"

static stet_tensor *read_crafted(stet_context *cx, int version, const char *header, const void *data,
                                 size_t size) {
    uint8_t file[512] = {0x93, 'N', 'U', 'M', 'P', 'Y', (uint8_t)version, 0, (uint8_t)strlen(header)};
    size_t start = version == 1 ? 10 : 12, end = start + strlen(header);
    memcpy(file + start, header, strlen(header) + 1);
    memcpy(file + end, data, size);
    write_scratch("a.npy", file, end + size);
    return stet_npy_read(cx, "a.npy");
}

#define HEADER(dtype, order, shape) \
    "{'descr': '" dtype "', 'fortran_order': " order ", 'shape': " shape ", }\n"
#define BYTES(text) text, sizeof(text) - 1

static void every_dtype_reads_in_both_byte_orders(void **state) {
    static const struct {
        const char *type, *little_endian;
        size_t size;
        stet_dtype dtype;
        double value;
    } cases[] = {
        {"f8", BYTES("\0\0\0\0\0\0\x04\xc0"), STET_F32, -2.5},
        {"f4", BYTES("\0\0\x20\xc0"), STET_F32, -2.5},
        {"f2", BYTES("\0\xc1"), STET_F32, -2.5},
        {"i8", BYTES("\xfe\xfe\xff\xff\xff\xff\xff\xff"), STET_I32, -258},
        {"i4", BYTES("\xfe\xfe\xff\xff"), STET_I32, -258},
        {"i2", BYTES("\xfe\xfe"), STET_I32, -258},
        {"i1", BYTES("\xfe"), STET_I32, -2},
        {"u8", BYTES("\x01\x02\0\0\0\0\0\0"), STET_I32, 513},
        {"u4", BYTES("\x01\x02\0\0"), STET_I32, 513},
        {"u2", BYTES("\x01\xff"), STET_I32, 65281},
        {"u1", BYTES("\xfe"), STET_U8, 254},
        {"b1", BYTES("\x01"), STET_I32, 1},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        for (int big = 0; big < 2; big++) {
            char header[100], data[8];
            (void)snprintf(header, sizeof header, HEADER("%c%s", "False", "(1,)"), "<>"[big], cases[i].type);
            for (size_t k = 0; k < cases[i].size; k++)
                data[k] = cases[i].little_endian[big ? cases[i].size - 1 - k : k];
            stet_tensor *tensor = read_crafted(*state, 1 + (int)i % 3, header, data, cases[i].size);
            assert_ok(*state);
            assert_int_equal(tensor->dtype, cases[i].dtype);
            assert_near(stet_at(tensor, 0), cases[i].value, 0);
        }
}

static void fortran_order_becomes_row_major(void **state) {
    uint8_t data[24];
    for (int i = 0; i < 24; i++) data[i] = (uint8_t)i;
    stet_tensor *tensor = read_crafted(
        *state, 1, "{\"shape\":(2L, 3L, 4L),\"fortran_order\":True,\"descr\":\"|u1\"}", data, 24);
    assert_true(tensor && stet_shape_equal(tensor->shape, STET_SHAPE(2, 3, 4)));
    for (int i = 0; i < 24; i++) assert_int_equal(stet_at(tensor, i), i / 12 + 2 * (i / 4 % 3) + 6 * (i % 4));
}

static void what_is_written_reads_back(void **state) {
    const stet_shape shapes[] = {{0}, STET_SHAPE(5), STET_SHAPE(3, 1, 7001)};
    for (stet_dtype dtype = 0; dtype < STET_DTYPE_COUNT; dtype++) {
        stet_tensor *tensor = stet_copy_as(stet_uniform(*state, shapes[dtype % 3], -100, 100), dtype);
        assert_true(stet_npy_write(tensor, "a.npy"));
        assert_tensors_near(stet_npy_read(*state, "a.npy"), tensor, 0);
    }
    assert_true(stet_npy_write(stet_full(*state, STET_SHAPE(2), 1), "a.npy"));
    file_contents file = read_scratch(*state, "a.npy");
    assert_int_equal(file.size, 128 + 8);
    assert_memory_equal(file.bytes,
                        "\x93NUMPY\1\0v\0{'descr': '<f4', 'fortran_order': False, 'shape': (2,), } ", 68);
    assert_int_equal(file.bytes[127], '\n');
}

static void faults_are_named(void **state) {
    static const struct {
        const char *header, *data;
        size_t size;
        const char *error;
    } cases[] = {
        {HEADER("<f4", "False", "(3,)"), BYTES("12345678"),
         "a.npy: the file is truncated: the data needs 12 bytes, and 8"},
        {HEADER("<f4", "False", "(1,)"), BYTES("12345678"), "4 more bytes follow"},
        {HEADER("<f4", "False", "(60000, 1000000)"), BYTES(""), "truncated"},
        {HEADER("<f4", "False", "(4294967296, 4294967296)"), BYTES(""), "more than 2^36"},
        {HEADER("<f4", "False", "(0, 3)"), BYTES(""), "[0, 3] is empty"},
        {HEADER("<f4", "False", "(1, 1, 1, 1, 1, 1, 1)"), BYTES("1234"), "more than 6 axes"},
        {HEADER("<f4", "False", "(1, x)"), BYTES("1234"), "shape is malformed"},
        {HEADER("<f4", "Maybe", "(1,)"), BYTES("1234"), "no fortran_order"},
        {HEADER("|O", "False", "(1,)"), BYTES(""), "(Python objects)"},
        {HEADER("<U12", "False", "(1,)"), BYTES(""), "'<U12' (text)"},
        {HEADER("<f16", "False", "(1,)"), BYTES(""), "its dtype is '<f16'"},
        {"{'descr': [('a', '<f4')]}", BYTES(""), "named fields"},
        {HEADER("<u4", "False", "(2,)"), BYTES("\0\0\0\0\0\0\0\x80"),
         "element 1 is 2147483648, which does not fit in int32"},
        {HEADER("<f8", "False", "()"), BYTES("\0\0\0\0\0\0\0\x7f"), "does not fit in float32"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_null(read_crafted(*state, 1, cases[i].header, cases[i].data, cases[i].size));
        assert_error(*state, cases[i].error);
    }
    assert_null(read_crafted(*state, 4, "", BYTES("")));
    assert_error(*state, "version is 4");
    write_scratch("a.npz", BYTES("PK\3\4 and so on"));
    assert_null(stet_npy_read(*state, "a.npz"));
    assert_error(*state, "zip archive");
    assert_null(stet_npy_read(*state, "missing.npy"));
    assert_error(*state, "missing.npy: cannot be read: No such file");
    assert_null(stet_npy_read(*state, "."));
    assert_error(*state, "a folder");
}

static void damaged_files_read_or_fail_with_their_path(void **state) {
    stet_context *cx = *state;
    assert_true(stet_npy_write(stet_normal(cx, STET_SHAPE(2, 3), 1), "a.npy"));
    file_contents file = read_scratch(cx, "a.npy");
    for (size_t at = 0; at < file.size; at++) {
        write_scratch("a.npy", file.bytes, at);
        assert_null(stet_npy_read(cx, "a.npy"));
        assert_error(cx, "a.npy: the file is truncated");
        uint8_t original = file.bytes[at];
        file.bytes[at] = (uint8_t) "\0'(),9\xff"[stet_random_below(&cx->random, 7)];
        write_scratch("a.npy", file.bytes, file.size);
        if (!stet_npy_read(cx, "a.npy")) assert_error(cx, "a.npy: ");
        file.bytes[at] = original;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_dtype_reads_in_both_byte_orders),
        SCRATCH_TEST(fortran_order_becomes_row_major),
        SCRATCH_TEST(what_is_written_reads_back),
        SCRATCH_TEST(faults_are_named),
        SCRATCH_TEST(damaged_files_read_or_fail_with_their_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
