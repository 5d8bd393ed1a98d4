// Checkpoints through the C API. Each run has a context of its own, as a new process would.
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <stet/stet.h>

#include "support/program.h"
#include "support/toy_data.h"

enum { SIDE = 6, SAMPLES = 40, BATCH = 4, FLOAT_EPOCHS = 2, QAT_EPOCHS = 4, STEPS = 60 };
#define PATH "checkpoint.safetensors"

typedef struct {
    int threads, extra_channels, extra_samples;
    stet_dtype precision;
    stet_qat qat;
    float qat_rate;
    const char *note;
    bool no_checkpoint;
    int steps_allowed; // 0: any number
} job;

typedef struct {
    char error[512];
    int steps, allowed, epochs, replayed;
    volatile sig_atomic_t stop;
    double losses[FLOAT_EPOCHS + QAT_EPOCHS];
} outcome;

// An op that copies a parameter. Its backward pass runs once in each step, so it can count them and ask for a
// stop.
static bool counter_shape(stet_node *node) {
    node->output->shape = node->inputs[0]->shape;
    return true;
}

static void counter_forward(const stet_call *call) {
    memcpy(call->out.value, call->in[0].value, (size_t)call->out.count * sizeof(float));
}

static void counter_backward(const stet_call *call) {
    for (int64_t i = 0; i < call->out.count; i++) call->in[0].gradient[i] += call->out.gradient[i];
    outcome *result = *(outcome *const *)call->options;
    result->stop = ++result->steps == result->allowed;
}

static const stet_op counter = {.name = "counter",
                                .options_size = sizeof(outcome *),
                                .shape = counter_shape,
                                .forward = counter_forward,
                                .backward = counter_backward};

static stet_model *network(stet_context *cx, int channels, outcome *result) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(SIDE, SIDE, 1));
    stet_tensor *h =
        stet_relu(stet_nn_batch_norm(stet_nn_conv2d(x, (stet_conv){.out = channels, .kernel = {3}})));
    stet_tensor *weight =
        stet_parameter(stet_normal(cx, STET_SHAPE(TOY_CLASSES, (int64_t)16 * channels), 0.1F));
    stet_tensor *bias = STET_APPLY(&counter, (void *)&result,
                                   stet_parameter(stet_zeros(cx, STET_SHAPE(TOY_CLASSES), STET_F32)));
    return stet_model_from(x, stet_linear(stet_dropout(stet_flatten(h), 0.2F), weight, bias));
}

static bool note_epoch(stet_epoch epoch, void *user) {
    outcome *result = user;
    result->losses[result->epochs++] = epoch.loss + epoch.validation.loss;
    result->replayed += epoch.replayed;
    return true;
}

// Float and QAT with every kind of state in play. It writes the integer model and the report's history.
static outcome run(job given, const char *model_path, const char *history_path) {
    outcome result = {.allowed = given.steps_allowed};
    stet_context *cx = stet_open((stet_options){.seed = 7, .threads = given.threads ? given.threads : 1});
    stet_model *model = network(cx, 4 + given.extra_channels, &result);
    stet_data data = toy_images(cx, SAMPLES + given.extra_samples, SIDE);
    stet_recipe recipe = {.epochs = FLOAT_EPOCHS,
                          .batch = BATCH,
                          .label_smoothing = 0.1F,
                          .augmentation = {.flip = true, .shift = 1},
                          .optimizer = {.clip_norm = 1},
                          .validation = toy_images(cx, 9, SIDE),
                          .stop = &result.stop,
                          .report = stet_report_new(model),
                          .after_epoch = note_epoch,
                          .user = &result};
    if (!given.no_checkpoint)
        recipe.checkpoint = stet_checkpoint_open(
            model, data, PATH, (stet_checkpointing){true, &(stet_metadata){"note", given.note}, 1});
    stet_set_precision(cx, given.precision);
    stet_fit(model, data, recipe);
    stet_qat_prepare(model, given.qat);
    recipe.epochs = QAT_EPOCHS;
    recipe.rate = given.qat_rate;
    if (stet_fit(model, data, recipe) && stet_int_save(stet_qat_convert(model), model_path))
        stet_safetensors_write(
            cx, history_path,
            &(stet_safetensors){&(stet_stored_tensor){"history", recipe.report->history->shape, STET_F32,
                                                      recipe.report->history->data},
                                1, &(stet_metadata){"a", "b"}, 1});
    (void)snprintf(result.error, sizeof result.error, "%s", stet_error(cx));
    stet_close(cx);
    return result;
}

static void assert_fails(job given, const char *message) {
    outcome result = run(given, "model", "history");
    if (!strstr(result.error, message)) fail_msg("expected \"%s\" in \"%s\"", message, result.error);
}

// Batch norms freeze after QAT's step 20, and ranges after its step 30.
static void a_run_that_stops_after_any_step_gives_the_same_bytes(void **state) {
    const job jobs[] = {{0},
                        {.precision = STET_F16},
                        {.precision = STET_BF16, .qat = {.weight_bits = 4, .activation_bits = 4}},
                        {.qat = {.activations = STET_ACTIVATIONS_WINDOW, .window = 7}}};
    const int strides[] = {1, 7, 20};
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        job given = jobs[i];
        given.no_checkpoint = true;
        outcome whole = run(given, "whole", "whole-history");
        assert_string_equal(whole.error, "");
        given.no_checkpoint = false;
        for (size_t s = 0; s < LENGTH(strides); s++) {
            (void)remove(PATH);
            given.steps_allowed = strides[s];
            outcome piece;
            int steps = 0;
            do {
                given.threads = 1 + steps % 3;
                piece = run(given, "pieces", "pieces-history");
                steps += piece.steps;
            } while (strstr(piece.error, "interrupted") && steps < STEPS);
            assert_string_equal(piece.error, "");
            assert_int_equal(steps, STEPS);
            assert_true(same_contents(*state, "whole", "pieces") &&
                        same_contents(*state, "whole-history", "pieces-history"));
            assert_memory_equal(piece.losses, whole.losses, sizeof whole.losses);
        }
        outcome again = run(given, "again", "history");
        assert_int_equal(again.steps, 0);
        assert_int_equal(again.replayed, FLOAT_EPOCHS + QAT_EPOCHS);
        assert_true(same_contents(*state, "whole", "again"));
    }
}

static void another_run_is_refused_by_what_differs(void **state) {
    assert_fails((job){.note = "a \"b\", <script>", .steps_allowed = 25}, "interrupted after step 5 of 40");
    file_contents before = read_scratch(*state, PATH);
    const char *note = "a \"b\", <script>";
    assert_fails((job){0}, "note was a \"b\", <script> and is now unset");
    assert_fails((job){.note = note, .extra_channels = 1}, "graph is not the same");
    assert_fails((job){.note = note, .extra_samples = 1}, "data was 40 samples with checksum");
    assert_fails((job){.note = note, .precision = STET_BF16}, "precision was float32 and is now bfloat16");
    assert_fails((job){.note = note, .qat_rate = 0.5F}, "and is now 0.5");
    assert_fails((job){.note = note, .qat = {.power_of_two = true}}, "power_of_two");
    assert_memory_equal(read_scratch(*state, PATH).bytes, before.bytes, before.size);

    assert_null(
        stet_checkpoint_open(network(*state, 4, NULL), (stet_data){0}, PATH, (stet_checkpointing){0}));
    assert_error(*state, "exists already");
}

// Writes the checkpoint again with one text changed, and with a checksum that fits.
static void set_text(stet_context *cx, const char *key, const char *text) {
    stet_safetensors file;
    assert_true(stet_safetensors_read(&(stet_arena){.context = cx}, PATH, &file));
    for (int i = 0; i < file.metadata_count; i++)
        if (strcmp(file.metadata[i].key, key) == 0) file.metadata[i].text = text;
    assert_true(stet_safetensors_write(cx, PATH, &file));
}

static void a_damaged_or_newer_file_is_refused(void **state) {
    stet_context *cx = *state;
    assert_fails((job){.steps_allowed = 25}, "interrupted");
    file_contents good = read_scratch(cx, PATH);
    for (int trial = 0; trial < 60; trial++) {
        size_t at = (size_t)stet_random_below(&cx->random, trial % 2 ? (int64_t)good.size : 6000);
        good.bytes[at] ^= 4;
        write_scratch(PATH, good.bytes, trial % 10 ? good.size : at);
        good.bytes[at] ^= 4;
        assert_fails((job){0}, PATH ": ");
    }
    write_scratch(PATH, good.bytes, good.size);
    set_text(cx, "format_version", "2");
    assert_fails((job){0}, "its format version is 2");
    set_text(cx, "format", "stet-int8");
    assert_fails((job){0}, "not 'stet-checkpoint'");

    write_scratch(PATH, good.bytes, good.size);
    stet_safetensors file;
    assert_true(stet_safetensors_read(&(stet_arena){.context = cx}, PATH, &file));
    *(int64_t *)stet_safetensors_tensor(&file, "phase2/step")->data = 41;
    assert_true(stet_safetensors_write(cx, PATH, &file));
    assert_fails((job){0}, "outside the run");
}

static void failures_keep_the_last_good_checkpoint(void **state) {
    assert_string_equal(run((job){.no_checkpoint = true}, "whole", "history").error, "");
    assert_fails((job){.steps_allowed = 13}, "interrupted");
    file_contents before = read_scratch(*state, PATH);
    int entries = scratch_entries();

    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max}), 0);
    outcome full = run((job){0}, "model", "history");
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_non_null(strstr(full.error, PATH ": cannot be written"));
    assert_int_equal(scratch_entries(), entries);
    assert_memory_equal(read_scratch(*state, PATH).bytes, before.bytes, before.size);

    assert_fails((job){.qat_rate = 1e38F}, "diverged at step ");
    assert_int_equal(run((job){0}, "model", "history").steps, STEPS - 20);
    assert_true(same_contents(*state, "whole", "model"));
}

static void the_float_network_outlives_qat(void **state) {
    stet_context *cx = *state;
    stet_data data = toy_images(cx, 3, SIDE);
    stet_model *early = network(cx, 4, NULL), *late = network(cx, 4, NULL);
    assert_fails((job){.steps_allowed = 19}, "interrupted");
    assert_false(stet_checkpoint_load_float(early, data, PATH));
    assert_error(cx, "has not finished");
    assert_fails((job){.steps_allowed = 1}, "interrupted after step 0 of 40");
    assert_true(stet_checkpoint_load_float(early, data, PATH));
    assert_string_equal(run((job){0}, "model", "history").error, "");
    assert_true(stet_checkpoint_load_float(late, data, PATH));
    for (int i = 0; i < early->graph->leaf_count; i++)
        assert_tensors_near(late->graph->leaves[i].tensor, early->graph->leaves[i].tensor, 0);

    assert_false(stet_checkpoint_load_float(network(cx, 5, NULL), data, PATH));
    assert_error(cx, "'graph' is not the same");
    assert_false(stet_checkpoint_load_float(late, (stet_data){stet_copy_as(data.x, STET_F32), data.y}, PATH));
    assert_error(cx, "'preprocessing' is not the same");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_run_that_stops_after_any_step_gives_the_same_bytes),
        SCRATCH_TEST(another_run_is_refused_by_what_differs),
        SCRATCH_TEST(a_damaged_or_newer_file_is_refused),
        SCRATCH_TEST(failures_keep_the_last_good_checkpoint),
        SCRATCH_TEST(the_float_network_outlives_qat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
