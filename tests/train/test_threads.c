// Callers' own threads: each with a context, and all with one integer model.
#include <pthread.h>
#include <string.h>

#include <stet/stet.h>

#include "support/program.h"
#include "support/toy_data.h"

enum { THREADS = 4, SIDE = 4, SAMPLES = 12, ROUNDS = 20 };

static void on_threads(void *(*work)(void *), void *jobs, size_t size) {
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, (char *)jobs + i * size), 0);
    for (size_t i = 0; i < THREADS; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
}

typedef struct {
    const char *network;
    char model[32], checkpoint[48], error[512];
} training_job;

static void *train(void *argument) {
    training_job *job = argument;
    stet_context *cx = stet_open((stet_options){.seed = 1, .threads = 2});
    stet_data data = toy_images(cx, SAMPLES, SIDE);
    stet_model *model =
        stet_network(cx, job->network, (stet_network_sizes){STET_SHAPE(SIDE, SIDE), TOY_CLASSES});
    stet_recipe recipe = {.epochs = 2,
                          .batch = 4,
                          .checkpoint =
                              stet_checkpoint_open(model, data, job->checkpoint, (stet_checkpointing){0})};
    stet_fit(model, data, recipe);
    stet_qat_prepare(model, (stet_qat){0});
    stet_fit(model, data, recipe);
    stet_int_save(stet_qat_convert(model), job->model);
    (void)snprintf(job->error, sizeof job->error, "%s", stet_error(cx));
    stet_close(cx);
    return NULL;
}

static void contexts_in_threads_train_as_they_do_alone(void **state) {
    training_job alone[2] = {{"cnn", "cnn", "cnn-checkpoint"}, {"gru", "gru", "gru-checkpoint"}},
                 together[THREADS];
    for (int i = 0; i < THREADS; i++) {
        together[i] = alone[i % 2];
        (void)snprintf(together[i].model, sizeof together[i].model, "model-%d", i);
        (void)snprintf(together[i].checkpoint, sizeof together[i].checkpoint, "checkpoint-%d", i);
    }
    on_threads(train, together, sizeof *together);
    for (int i = 0; i < THREADS; i++) {
        if (i < 2) train(&alone[i]);
        assert_string_equal(together[i].error, "");
        assert_true(same_contents(*state, together[i].model, alone[i % 2].model));
    }
}

typedef struct {
    const stet_int_model *model;
    void *workspace;
    const uint8_t *input;
    uint8_t expected[SAMPLES * TOY_CLASSES];
    int wrong;
} inference_job;

static void *infer(void *argument) {
    inference_job *job = argument;
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t output[sizeof job->expected];
        stet_int_run_in(job->model, job->workspace, job->input, output, SAMPLES);
        job->wrong += memcmp(output, job->expected, sizeof output) != 0;
    }
    return NULL;
}

// It uses the last test's files.
static void threads_share_one_integer_model(void **state) {
    stet_context *cx = *state;
    const char *const paths[] = {"cnn", "gru"};
    for (size_t path = 0; path < LENGTH(paths); path++) {
        stet_int_model *model = stet_int_load(cx, paths[path]);
        inference_job jobs[THREADS];
        for (int i = 0; i < THREADS; i++) {
            jobs[i] = (inference_job){model, stet_alloc(cx, stet_int_workspace_bytes(model)),
                                      toy_images(cx, SAMPLES, SIDE).x->data};
            assert_true(stet_int_run(model, jobs[i].input, jobs[i].expected, SAMPLES));
        }
        assert_memory_not_equal(jobs[0].expected, jobs[1].expected, sizeof jobs[0].expected);
        on_threads(infer, jobs, sizeof *jobs);
        for (int i = 0; i < THREADS; i++) assert_int_equal(jobs[i].wrong, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(contexts_in_threads_train_as_they_do_alone),
        CONTEXT_TEST(threads_share_one_integer_model),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch_tree);
}
