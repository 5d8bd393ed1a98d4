// A checkpoint of each format version, written by the stet that introduced it, which every later stet must
// resume. Never replace one. `test_train_released_checkpoint PATH` writes the file for a new version.
#include <stet/stet.h>

#include "support/scratch.h"

enum { SIDE = 4, SAMPLES = 24, BATCH = 4, FLOAT_EPOCHS = 12, QAT_EPOCHS = 4, QAT_EPOCHS_DONE = 1 };

typedef struct {
    stet_model *model;
    stet_data data;
    volatile sig_atomic_t stop;
    bool writing;
    int replayed, trained;
} job;

// The label says whether the upper or the lower half is brighter. Whole numbers alone make it, so it is the
// same everywhere.
static stet_data halves(stet_context *cx) {
    static const char *const names[] = {"upper", "\"lower\", <b>"};
    static const stet_description description = {.class_names = names, .class_count = 2};
    uint8_t pixels[SAMPLES][SIDE * SIDE], labels[SAMPLES];
    for (int sample = 0; sample < SAMPLES; sample++) {
        labels[sample] = (uint8_t)(sample % 2);
        for (int i = 0; i < SIDE * SIDE; i++)
            pixels[sample][i] =
                (uint8_t)((sample * 37 + i * i * 11) % 100 + (2 * i / (SIDE * SIDE) == sample % 2 ? 150 : 0));
    }
    return (stet_data){stet_as_pixels(stet_tensor_from(cx, STET_SHAPE(SAMPLES, SIDE, SIDE), STET_U8, pixels)),
                       stet_tensor_from(cx, STET_SHAPE(SAMPLES), STET_U8, labels),
                       .description = &description};
}

static bool count_epoch(stet_epoch epoch, void *user) {
    job *run = user;
    run->replayed += epoch.replayed;
    run->trained += !epoch.replayed;
    if (run->writing) run->stop = run->trained == FLOAT_EPOCHS + QAT_EPOCHS_DONE;
    return true;
}

static void train(stet_context *cx, job *run, const char *path) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(SIDE, SIDE, 1));
    stet_tensor *h = stet_relu(stet_nn_batch_norm(stet_nn_conv2d(x, (stet_conv){.out = 3, .kernel = {3}})));
    run->model = stet_model_from(x, stet_nn_linear(stet_flatten(h), 2));
    run->data = halves(cx);
    stet_recipe recipe = {.epochs = FLOAT_EPOCHS,
                          .batch = BATCH,
                          .rate = 0.02F,
                          .augmentation = {.flip = true},
                          .validation = run->data,
                          .checkpoint = stet_checkpoint_open(
                              run->model, run->data, path,
                              (stet_checkpointing){!run->writing, &(stet_metadata){"seed", "1"}, 1}),
                          .stop = &run->stop,
                          .report = stet_report_new(run->model),
                          .after_epoch = count_epoch,
                          .user = run};
    stet_fit(run->model, run->data, recipe);
    stet_qat_prepare(run->model, (stet_qat){.weight_bits = 4, .activation_bits = 4});
    recipe.epochs = QAT_EPOCHS;
    recipe.rate = 0.001F;
    stet_fit(run->model, run->data, recipe);
}

static void copy_released(stet_context *cx) {
    file_contents file = read_scratch(cx, STET_RELEASED "/1-checkpoint.safetensors");
    write_scratch("checkpoint", file.bytes, file.size);
}

// With no step taken, no kernel's rounding plays a part.
static void version_1_gives_back_its_tensors(void **state) {
    stet_context *cx = *state;
    stet_arena arena = {.context = cx};
    stet_safetensors before, after;
    copy_released(cx);
    assert_true(stet_safetensors_read(&arena, "checkpoint", &before));
    job run = {.stop = 1};
    train(cx, &run, "checkpoint");
    assert_error(cx, "interrupted after step 6 of 24");
    assert_true(stet_safetensors_read(&arena, "checkpoint", &after));
    for (const stet_stored_tensor *old = before.tensors; old < before.tensors + before.tensor_count; old++) {
        const stet_stored_tensor *again = stet_safetensors_tensor(&after, old->name);
        assert_true(again && stet_shape_equal(again->shape, old->shape));
        assert_memory_equal(again->data, old->data,
                            (size_t)(stet_shape_count(old->shape) * stet_dtype_size(old->dtype)));
    }
}

static void version_1_resumes_and_ships(void **state) {
    job run = {0};
    copy_released(*state);
    train(*state, &run, "checkpoint");
    assert_ok(*state);
    assert_int_equal(run.replayed, FLOAT_EPOCHS + QAT_EPOCHS_DONE);
    assert_int_equal(run.trained, QAT_EPOCHS - QAT_EPOCHS_DONE);
    stet_score score = stet_int_evaluate(stet_qat_convert(run.model), run.data, STET_CROSS_ENTROPY);
    assert_near(score.accuracy, 1, 0);
    assert_near(score.loss, 0,
                0.1); // guessing gives 0.69, and so few steps at this rate would stay near that
}

int main(int count, char **words) {
    if (count > 1) {
        stet_context *cx = stet_open((stet_options){.seed = 1});
        train(cx, &(job){.writing = true}, words[1]);
        puts(stet_error(cx));
        stet_close(cx);
        return 0;
    }
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(version_1_gives_back_its_tensors),
        SCRATCH_TEST(version_1_resumes_and_ships),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
