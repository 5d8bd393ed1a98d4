#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include <zlib.h>

#include "support/toy_data.h"

static const stet_data_options defaults = {0};

static void fashion_mnist_has_its_published_make_up(void **state) {
    stet_data test = stet_data_load_test(*state, "fashion-mnist", defaults);
    assert_ok(*state);
    assert_true(stet_shape_equal(test.x->shape, STET_SHAPE(10000, 28, 28)));
    assert_int_equal(test.x->dtype, STET_U8);
    assert_int_equal(stet_data_class_count(test), 10);
    int boots = 0;
    for (int64_t i = 0; i < 10000; i++) boots += stet_at(test.y, i) == 9;
    assert_int_equal(boots, 1000);
}

static void idx_files_may_be_plain_or_gzipped_or_both(void **state) {
    stet_data train = toy_images(*state, 7, 5), test = toy_images(*state, 3, 5);
    mkdir("idx", 0777);
    write_idx("idx/train-images-idx3-ubyte.gz", train.x);
    write_idx("idx/train-labels.idx1-ubyte", train.y);
    write_idx("idx/t10k-images-idx3-ubyte", test.x);
    write_idx("idx/t10k-images-idx3-ubyte.gz", test.x);
    write_idx("idx/t10k-labels-idx1-ubyte.gz", test.y);
    write_scratch("idx/._train-images-idx3-ubyte", "macOS", 5);
    stet_dataset data = stet_data_load(*state, "idx", defaults);
    assert_false(data.held_out);
    assert_tensors_near(data.train.x, train.x, 0);
    assert_tensors_near(data.train.y, train.y, 0);
    assert_tensors_near(data.test.x, test.x, 0);
    assert_near(stet_at(data.test.x, 6), ((uint8_t *)test.x->data)[6] / 255.0, 1e-7);

    write_idx("idx/other-images-idx3-ubyte", test.x);
    assert_null(stet_data_load(*state, "idx", defaults).train.x);
    assert_error(*state, "could be the images");
}

static void wide_idx_elements_are_big_endian(void **state) {
    mkdir("wide", 0777);
    write_scratch("wide/images.idx", (uint8_t[]){0, 0, 0x0D, 1, 0, 0, 0, 1, 0xC0, 0x20, 0, 0}, 12);
    write_scratch("wide/labels.idx", (uint8_t[]){0, 0, 0x0B, 1, 0, 0, 0, 1, 1, 2}, 10);
    stet_data data = stet_data_load_test(*state, "wide", defaults);
    assert_near(stet_at(data.x, 0), -2.5, 0);
    assert_near(stet_at(data.y, 0), 258, 0);
}

static void broken_idx_files_are_refused(void **state) {
    mkdir("broken", 0777);
    const char *path = "broken/images.idx.gz";
    const struct {
        uint8_t bytes[16];
        size_t count;
        const char *error;
    } cases[] = {
        {{0}, 0, "truncated"},
        {{0, 0, 8, 1, 0, 0, 0, 3, 7, 7}, 10, "truncated"},
        {{0, 0, 8, 1, 0, 0, 0, 1, 7, 7}, 10, "more than its header says"},
        {{0, 0, 8, 1, 0, 0, 0, 0}, 8, "empty"},
        {{0, 0, 8, 2, 255, 255, 255, 255, 0, 0, 0, 8}, 12, "[4294967295, 8]"},
        {{0, 0, 8, 9}, 4, "not an IDX file"},
        {"<html>", 6, "not an IDX file"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        write_scratch(path, cases[i].bytes, cases[i].count);
        assert_null(stet_data_load_test(*state, "broken", defaults).x);
        assert_error(*state, cases[i].error);
    }
    for (int64_t cut = 1; cut < 100; cut *= 3) { // through gzip's trailer, and into the data
        write_idx(path, toy_images(*state, 9, 9).x);
        cut_file(path, cut);
        assert_null(stet_data_load_test(*state, "broken", defaults).x);
        assert_error(*state, "truncated");
    }
}

// Its header is small, and what follows is never unpacked; or its header is huge, and nothing is.
static void a_gzip_bomb_is_refused_by_its_header(void **state) {
    enum { BLOCK = 1 << 20 };
    mkdir("bomb", 0777);
    const uint8_t headers[2][12] = {{0, 0, 8, 2, 0, 0, 0, 1, 0, 0, 0, 1},
                                    {0, 0, 8, 2, 0, 1, 0, 1, 0, 1, 0, 0}};
    for (int i = 0; i < 2; i++) {
        gzFile file = gzopen("bomb/images.idx.gz", "wb1");
        assert_true(gzwrite(file, headers[i], sizeof *headers) &&
                    gzwrite(file, stet_alloc(*state, BLOCK), BLOCK));
        assert_int_equal(gzclose(file), Z_OK);
        cut_file("bomb/images.idx.gz", i ? -5 * BLOCK : 100);
        assert_null(stet_data_load_test(*state, "bomb", defaults).x);
        assert_error(*state, i ? "limit of 4 GiB" : "more than its header says");
    }
}

// Sample i is {i, i}, with the label i.
static stet_data numbered(stet_context *cx, int64_t count) {
    stet_data data = {stet_zeros(cx, STET_SHAPE(count, 2), STET_F32),
                      stet_zeros(cx, STET_SHAPE(count), STET_I32)};
    for (int64_t i = 0; i < 2 * count; i++) {
        int32_t sample = ((int32_t *)data.y->data)[i / 2] = (int32_t)(i / 2);
        ((float *)data.x->data)[i] = (float)sample;
    }
    return data;
}

static void count_samples(stet_data part, int *seen) {
    stet_data data = stet_data_copy(part);
    for (int64_t i = 0; i < stet_data_count(data); i++) {
        assert_near(stet_at(data.x, 2 * i + 1), stet_at(data.y, i), 0);
        seen[(int)stet_at(data.y, i)]++;
    }
}

static void the_hold_out_is_a_seeded_partition(void **state) {
    write_npy_folder("numbered", numbered(*state, 50));
    stet_dataset data = stet_data_load(*state, "numbered", (stet_data_options){.seed = 4});
    assert_true(data.held_out);
    assert_int_equal(stet_data_count(data.test), 5);
    int seen[50] = {0};
    count_samples(data.train, seen);
    count_samples(data.test, seen);
    for (int i = 0; i < 50; i++) assert_int_equal(seen[i], 1);

    stet_data_options options = {.seed = 4, .labels = STET_LABELS_QUANTITIES};
    const int64_t *held = stet_data_load(*state, "numbered", options).test.rows;
    assert_memory_equal(stet_data_load(*state, "numbered", options).test.rows, held, 5 * sizeof *held);
    options.seed++;
    assert_memory_not_equal(stet_data_load(*state, "numbered", options).test.rows, held, 5 * sizeof *held);
    data = stet_data_load(*state, "numbered", (stet_data_options){.test = "numbered"});
    assert_int_equal(stet_data_count(data.train), 50);
    assert_int_equal(stet_data_count(data.test), 50);
}

static void a_pass_visits_each_sample_once_and_leaves_none_alone(void **state) {
    const struct {
        int samples, size, batches, last;
    } cases[] = {{16, 8, 2, 8}, {17, 8, 2, 9}, {19, 8, 2, 11}, {20, 8, 3, 4},
                 {3, 8, 1, 3},  {5, 2, 2, 3},  {3, 1, 3, 1}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        stet_batches *batches =
            stet_batches_of(numbered(*state, cases[i].samples),
                            (stet_batching){cases[i].size, .output = {1, {20}}, .shuffle = true});
        int seen[20] = {0}, count = 0;
        for (int pass = 0; pass < 2; pass++)
            for (; stet_batches_next(batches); count++)
                count_samples((stet_data){batches->x, batches->y}, seen);
        assert_int_equal(count, 2 * cases[i].batches);
        assert_int_equal(batches->x->shape.dims[0], cases[i].last);
        for (int sample = 0; sample < cases[i].samples; sample++) assert_int_equal(seen[sample], 2);
    }
}

static void each_pass_has_a_new_order(void **state) {
    stet_batches *batches = stet_batches_of(numbered(*state, 40), (stet_batching){.shuffle = true});
    assert_true(stet_batches_next(batches));
    stet_tensor *first = stet_copy_as(batches->x, STET_F32);
    assert_false(stet_batches_next(batches));
    assert_true(stet_batches_next(batches));
    assert_memory_not_equal(first->data, batches->x->data, stet_bytes(first));
}

static void data_that_does_not_fit_is_refused(void **state) {
    stet_data data = numbered(*state, 6);
    assert_null(stet_batches_of(data, (stet_batching){.input = STET_SHAPE(3)}));
    assert_error(*state, "samples have shape [2], but the model takes [3]");
    assert_null(stet_batches_of(data, (stet_batching){.output = STET_SHAPE(5)}));
    assert_error(*state, "the label 5 is out of range");
    assert_null(stet_batches_of(data, (stet_batching){.output = STET_SHAPE(2), .loss = STET_MSE}));
    assert_error(*state, "does not fit the model's output");
    assert_null(stet_batches_of((stet_data){data.x, data.x}, (stet_batching){.output = STET_SHAPE(6)}));
    assert_error(*state, "one-hot");
    assert_false(stet_sample_fits(STET_SHAPE(3, 8, 8), STET_SHAPE(8, 8, 3)));
    assert_true(stet_sample_fits(STET_SHAPE(1, 8, 8), STET_SHAPE(8, 8, 1)));

    ((float *)data.x->data)[9] = NAN;
    write_npy_folder("nan", data);
    assert_null(stet_data_load(*state, "nan", defaults).train.x);
    assert_error(*state, "nan/x.npy: sample 4 holds a value that is not finite");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(fashion_mnist_has_its_published_make_up),
        CONTEXT_TEST(idx_files_may_be_plain_or_gzipped_or_both),
        CONTEXT_TEST(wide_idx_elements_are_big_endian),
        CONTEXT_TEST(broken_idx_files_are_refused),
        CONTEXT_TEST(a_gzip_bomb_is_refused_by_its_header),
        CONTEXT_TEST(the_hold_out_is_a_seeded_partition),
        CONTEXT_TEST(a_pass_visits_each_sample_once_and_leaves_none_alone),
        CONTEXT_TEST(each_pass_has_a_new_order),
        CONTEXT_TEST(data_that_does_not_fit_is_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch_tree);
}
