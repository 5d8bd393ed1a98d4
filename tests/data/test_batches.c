// Positions, augmentation, callbacks and mapped arrays.
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stet/stet.h>

#include "support/toy_data.h"

static void a_batch_follows_from_the_seed_and_its_position(void **state) {
    stet_context *threaded = stet_open((stet_options){.seed = 99, .threads = 3});
    stet_data data = toy_images(*state, 300, 24), copy = data;
    copy.x = stet_as_pixels(stet_tensor_from(threaded, data.x->shape, STET_U8, data.x->data));
    copy.y = stet_tensor_from(threaded, data.y->shape, STET_U8, data.y->data);
    stet_batching options = {128, .shuffle = true, .seed = 5, .augmentation = {true, 2}};
    stet_batches *straight = stet_batches_of(data, options), *resumed = stet_batches_of(copy, options);
    for (int64_t step = 0; step < 3 * straight->count; step++) {
        if (!stet_batches_next(straight)) assert_true(stet_batches_next(straight));
        stet_batches_seek(resumed, step + 7);
        assert_true(stet_batches_next(resumed));
        stet_batches_seek(resumed, step);
        assert_true(stet_batches_next(resumed));
        assert_tensors_near(resumed->x, straight->x, 0);
        assert_tensors_near(resumed->y, straight->y, 0);
    }
    stet_close(threaded);
}

// Whether `to` is the 5 by 6 image `from`, of 2 channels, mirrored and then moved.
static bool is_moved(const float *from, const float *to, bool planar, bool flip, int down, int right) {
    for (int i = 0; i < 60; i++) {
        int channel = planar ? i / 30 : i % 2, pixel = planar ? i % 30 : i / 2;
        int row = pixel / 6 - down, column = pixel % 6 - right;
        pixel = row * 6 + (flip ? 5 - column : column);
        bool inside = row >= 0 && row < 5 && column >= 0 && column < 6;
        if (to[i] != (inside ? from[planar ? channel * 30 + pixel : pixel * 2 + channel] : 0)) return false;
    }
    return true;
}

static void augmentation_gives_every_flip_and_shift_and_nothing_else(void **state) {
    for (int planar = 0; planar < 2; planar++) {
        stet_tensor *x =
            stet_uniform(*state, planar ? STET_SHAPE(400, 2, 5, 6) : STET_SHAPE(400, 5, 6, 2), 1, 2);
        stet_batching options = {400, .output = STET_SHAPE(60), .loss = STET_MSE, .augmentation = {true, 1}};
        stet_batches *batches = stet_batches_of((stet_data){x}, options);
        assert_true(stet_batches_next(batches));
        assert_memory_equal(batches->y->data, batches->x->data,
                            stet_bytes(x)); // an autoencoder's target moves too
        int total = 0;
        for (int kind = 0; kind < 18; kind++) {
            int seen = 0;
            for (int64_t at = 0; at < stet_count(x); at += 60)
                seen += is_moved((float *)x->data + at, (float *)batches->x->data + at, planar, kind / 9,
                                 kind / 3 % 3 - 1, kind % 3 - 1);
            assert_in_range(seen, 6, 45);
            total += seen;
        }
        assert_int_equal(total, 400);
    }
    assert_null(stet_batches_of((stet_data){stet_zeros(*state, STET_SHAPE(4, 9), STET_F32)},
                                (stet_batching){.augmentation = {true}}));
    assert_error(*state, "need images");
    assert_null(stet_batches_of(toy_images(*state, 4, 5), (stet_batching){.augmentation = {.shift = 5}}));
    assert_error(*state, "cannot be shifted by 5");
}

// The label says whether the first of two numbers is the greater. `user` is a sample that goes wrong.
static bool make_pair(int64_t index, float *x, float *y, void *user) {
    stet_random random = {(uint64_t)index};
    x[0] = stet_random_normal(&random), x[1] = stet_random_normal(&random);
    *y = x[0] > x[1] ? 1 : 0;
    if (user && *(int64_t *)user == -index) x[1] = NAN;
    return !user || *(int64_t *)user != index;
}

static void a_callback_trains_a_model(void **state) {
    stet_data_callback callback = {make_pair, .count = 1000, .input = STET_SHAPE(2)};
    stet_dataset set = stet_data_hold_out(stet_data_from_callback(*state, callback), 0.2, 1);
    assert_int_equal(stet_data_class_count(set.train), 2);
    stet_tensor *x = stet_input(*state, STET_SHAPE(2));
    stet_model *model = stet_model_from(x, stet_nn_linear(x, 2));
    stet_fit(model, set.train, (stet_recipe){.epochs = 5, .rate = 0.1F});
    assert_true(stet_evaluate(model, set.test, STET_CROSS_ENTROPY).accuracy > 0.95);

    callback.user = &(int64_t){70};
    stet_evaluate(model, stet_data_from_callback(*state, callback), STET_CROSS_ENTROPY);
    assert_error(*state, "callback failed on sample 70");
    callback.user = &(int64_t){-70};
    stet_evaluate(model, stet_data_from_callback(*state, callback), STET_CROSS_ENTROPY);
    assert_error(*state, "sample 70 holds a value that is not finite");
}

static void a_model_may_give_one_bare_number(void **state) {
    stet_tensor *x = stet_input(*state, STET_SHAPE(1));
    stet_model *model = stet_model_from(x, stet_reshape(x, STET_SHAPE(0)));
    stet_data data = {stet_full(*state, STET_SHAPE(5, 1), 3), stet_full(*state, STET_SHAPE(5), 1)};
    assert_near(stet_evaluate(model, data, STET_MSE).loss, 4, 0);
    stet_evaluate(model, data, STET_CROSS_ENTROPY);
    assert_error(*state, "the model gives one number");
}

static void a_final_softmax_is_not_applied_twice(void **state) {
    stet_tensor *x = stet_input(*state, STET_SHAPE(2));
    stet_model *model = stet_model_from(x, stet_softmax(x, 1));
    stet_data data = {stet_tensor_from(*state, STET_SHAPE(2, 2), STET_F32, (float[]){0, 1, 0, 1}),
                      stet_full(*state, STET_SHAPE(2), 0)};
    assert_near(stet_evaluate(model, data, STET_CROSS_ENTROPY).loss, log(1 + M_E), 1e-6);
    stet_qat_prepare(model, (stet_qat){0});
    stet_calibrate(model, data, 1);
    assert_near(stet_int_evaluate(stet_qat_convert(model), data, STET_CROSS_ENTROPY).loss, log(1 + M_E),
                0.02);
}

static void the_hold_out_takes_evenly_from_each_class(void **state) {
    write_npy_folder("even", toy_images(*state, 90, 3));
    for (uint64_t seed = 0; seed < 5; seed++) {
        stet_data test =
            stet_data_copy(stet_data_load(*state, "even", (stet_data_options){.seed = seed}).test);
        int sizes[TOY_CLASSES] = {0};
        for (int i = 0; i < 9; i++) sizes[(int)stet_at(test.y, i)]++;
        for (int i = 0; i < TOY_CLASSES; i++) assert_int_equal(sizes[i], 3);
    }
}

static void the_fingerprint_sees_values_labels_and_order(void **state) {
    stet_data data = toy_images(*state, 20, 4), part = stet_data_hold_out(data, 0.5, 1).train;
    uint32_t before = stet_data_fingerprint(part);
    assert_int_equal(stet_data_fingerprint(stet_data_hold_out(data, 0.5, 1).train), before);
    assert_int_not_equal(stet_data_fingerprint(stet_data_hold_out(data, 0.5, 2).train), before);
    uint8_t *const places[] = {(uint8_t *)data.x->data + part.rows[9] * 16 + 15,
                               (uint8_t *)data.y->data + part.rows[0]};
    for (int i = 0; i < 2; i++) {
        *places[i] ^= 1;
        assert_int_not_equal(stet_data_fingerprint(part), before);
        *places[i] ^= 1;
    }
}

// Samples that lie in order are summed in shares. Stored backwards, each is summed alone.
static void the_fingerprint_does_not_depend_on_where_samples_lie(void **state) {
    enum { SAMPLES = 1001, SIZE = 1200 };
    stet_data in_order = {stet_uniform(*state, STET_SHAPE(SAMPLES, SIZE), 0, 1)};
    int64_t rows[SAMPLES];
    stet_data backwards = {stet_zeros(*state, in_order.x->shape, STET_F32), .rows = rows, .count = SAMPLES};
    for (int64_t i = 0; i < SAMPLES; i++) {
        rows[i] = SAMPLES - 1 - i;
        memcpy((float *)backwards.x->data + rows[i] * SIZE, (float *)in_order.x->data + i * SIZE,
               SIZE * sizeof(float));
    }
    assert_int_equal(stet_data_fingerprint(in_order), stet_data_fingerprint(backwards));
}

enum { ROWS = 4200, WIDTH = 1024, HEADER_BYTES = 128 };

static void put_last_value(const char *type, double value) {
    FILE *file = fopen("large/x.npy", "r+b");
    assert_non_null(file);
    size_t size = (size_t)(type[2] - '0');
    assert_int_equal(fseek(file, HEADER_BYTES + ((long)ROWS * WIDTH - 1) * (long)size, SEEK_SET), 0);
    assert_int_equal(fwrite(size == 8 ? (void *)&value : &(float){(float)value}, size, 1, file), 1);
    assert_int_equal(fclose(file), 0);
}

// A change to the file shows in a split, so the split is no copy.
static void large_arrays_are_mapped_and_never_copied(void **state) {
    (void)mkdir("large", 0777);
    for (int wide = 0; wide < 2; wide++) {
        const char *type = wide ? "<f8" : "<f4";
        char header[HEADER_BYTES] = "\x93NUMPY\1\0\x76";
        (void)snprintf(header + 10, 100, "{'descr': '%s', 'fortran_order': False, 'shape': (%d, %d)}", type,
                       ROWS, WIDTH);
        write_scratch("large/x.npy", header, sizeof header);
        put_last_value(type, 1);
        stet_dataset set = stet_data_load(*state, "large", (stet_data_options){.validation = 0.1});
        assert_ok(*state);
        assert_ptr_equal(set.train.x, set.test.x);
        assert_ptr_equal(set.train.x, set.validation.x);
        put_last_value(type, 2.5);
        set.test.rows = (int64_t[]){ROWS - 1}, set.test.count = 1;
        assert_near(stet_at(stet_data_copy(set.test).x, WIDTH - 1), 2.5, 0);

        put_last_value(type, INFINITY);
        assert_null(stet_data_load(*state, "large", (stet_data_options){0}).train.x);
        assert_error(*state, "sample 4199 holds a value that is not finite");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_batch_follows_from_the_seed_and_its_position),
        CONTEXT_TEST(augmentation_gives_every_flip_and_shift_and_nothing_else),
        CONTEXT_TEST(a_callback_trains_a_model),
        CONTEXT_TEST(a_model_may_give_one_bare_number),
        CONTEXT_TEST(a_final_softmax_is_not_applied_twice),
        CONTEXT_TEST(the_hold_out_takes_evenly_from_each_class),
        CONTEXT_TEST(the_fingerprint_sees_values_labels_and_order),
        CONTEXT_TEST(the_fingerprint_does_not_depend_on_where_samples_lie),
        CONTEXT_TEST(large_arrays_are_mapped_and_never_copied),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch_tree);
}
