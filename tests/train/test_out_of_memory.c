// Each allocation of a whole small job fails in turn. The stage must then fail with a message, or else give
// its usual result. It must not crash or leave a draft or an open file, and under the sanitizers it must not
// leak.
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stb/stb_image_write.h>
#include <zlib.h>

#include <stet/stet.h>

#include "starve.h"
#include "support/toy_data.h"

enum { SIDE = 4, SAMPLES = 6 };

// A stage gets ready, and calls start_starving(victim). Its result is what it leaves in the folder "out".
typedef void stage(stet_context *cx, int64_t victim);

// A checksum of the files in "out", which it removes.
static uLong take_result(stet_context *reader) {
    uLong sum = 0;
    FTS *tree = fts_open((char *[]){"out", NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_F) continue;
        if (entry->fts_name[0] == '.') fail_msg("the draft %s was left", entry->fts_path);
        file_contents file = read_scratch(reader, entry->fts_path);
        sum += crc32_z(1, file.bytes, file.size);
        stet_free(reader, file.bytes);
        assert_int_equal(remove(entry->fts_path), 0);
    }
    if (tree) (void)fts_close(tree);
    return sum;
}

static int next_descriptor(void) {
    int descriptor = open(".", O_RDONLY | O_CLOEXEC);
    (void)close(descriptor);
    return descriptor;
}

static void starve(stet_context *reader, stage *work) {
    (void)mkdir("out", 0777);
    uLong usual = 0;
    int descriptor = next_descriptor();
    for (int64_t victim = 0, count = 1; victim <= count; victim++) {
        stet_context *cx = stet_open((stet_options){.seed = 3, .threads = 1});
        errno = 0;
        work(cx, victim);
        int64_t counted = stop_starving();
        uLong result = take_result(reader);
        if (!victim) {
            assert_ok(cx);
            assert_true(result && counted);
            usual = result;
            count = counted;
        } else if (!stet_failed(cx) && result != usual) {
            fail_msg("allocation %lld of %lld failed, and the result changed with no error",
                     (long long)victim, (long long)count);
        }
        stet_close(cx);
        assert_int_equal(next_descriptor(), descriptor);
    }
}

#define STAGE(name)                                                 \
    static stage name;                                              \
    static void name##_test(void **state) { starve(*state, name); } \
    static void name(stet_context *cx, int64_t victim)
#define STAGE_TEST(name) \
    { #name, name##_test, open_context, close_context }

static void write_inputs(void **state) {
    stet_context *cx = *state;
    stet_data data = toy_images(cx, SAMPLES, SIDE);
    write_npy_folder("arrays", data);
    assert_true(mkdir("idx", 0777) == 0 && mkdir("images", 0777) == 0 && mkdir("images/a", 0777) == 0 &&
                mkdir("images/b", 0777) == 0);
    write_idx("idx/train-images-idx3-ubyte.gz", data.x);
    write_idx("idx/train-labels-idx1-ubyte", data.y);
    for (int i = 0; i < 4; i++) {
        const char *path = stet_arena_print(&(stet_arena){.context = cx}, "images/%c/%d.png", "ab"[i % 2], i);
        assert_true(stbi_write_png(path, SIDE + i, SIDE, 1, data.x->data, 0));
    }
    const char table[] = "A title\nwidth;\"height, in m\";kind\n1,5;2;cat\n2;3,5;dog\n3;1;cat\n4;0;dog\n";
    write_scratch("table.csv", table, sizeof table - 1);
}

static void load(stet_context *cx, int64_t victim, const char *source, stet_data_options options) {
    start_starving(victim);
    stet_data data = stet_data_load(cx, source, options).train;
    const char *checksum = stet_checkpoint_describe_data(&(stet_arena){.context = cx}, data);
    if (stet_npy_write(stet_data_copy(data).x, "out/x.npy") && stop_starving())
        write_scratch("out/checksum", checksum, strlen(checksum));
}

STAGE(loading_arrays) { load(cx, victim, "arrays", (stet_data_options){.validation = 0.3}); }
STAGE(loading_idx) { load(cx, victim, "idx", (stet_data_options){0}); }
STAGE(loading_a_table) {
    load(cx, victim, "table.csv", (stet_data_options){.test = "table.csv", .label = "kind"});
}
STAGE(loading_images) { load(cx, victim, "images", (stet_data_options){.input = STET_SHAPE(3, 5, 5)}); }

// One layer of each family.
static stet_model *varied_network(stet_context *cx) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(SIDE, SIDE, 1));
    stet_tensor *h =
        stet_relu(stet_nn_batch_norm(stet_nn_conv2d(x, (stet_conv){.out = 2, .kernel = {3}, .same = true})));
    h = stet_max_pool(stet_add(h, stet_sigmoid(h)), (stet_pool){.kernel = {2}});
    h = stet_nn_gru(stet_flatten_axes(h, 2, -1), (stet_recurrent){.hidden = 3, .last_step = true});
    return stet_model_from(x, stet_nn_linear(stet_nn_layer_norm(h), TOY_CLASSES));
}

static stet_model *least_network(stet_context *cx) {
    stet_tensor *x = stet_input(cx, STET_SHAPE((int64_t)SIDE * SIDE));
    return stet_model_from(x, stet_nn_linear(x, TOY_CLASSES));
}

static stet_data described_data(stet_context *cx) {
    static const char *const names[] = {"a", "\"b\", <script>", "c"};
    static const stet_description description = {.class_names = names, .class_count = TOY_CLASSES};
    stet_data data = toy_images(cx, SAMPLES, SIDE);
    data.description = &description;
    return data;
}

static void leave_state(const stet_model *model) {
    if (stop_starving() && model) stet_model_save_state(model, "out/state");
}

// Enough steps for stet_fit to need no extra passes would take too long, so this takes single steps.
static void take_step(stet_model *model, stet_data data) {
    stet_optimizer *optimizer = stet_optimizer_for(model, (stet_optimizer_options){.clip_norm = 1});
    stet_fit_step(model, optimizer, data, STET_CROSS_ENTROPY, 0.01F);
}

static stet_data one_batch(stet_context *cx) {
    stet_data data = stet_data_copy(toy_images(cx, SAMPLES, SIDE));
    data.x->shape = STET_SHAPE(SAMPLES, SIDE, SIDE, 1);
    return data;
}

STAGE(building_preparing_and_stepping) {
    stet_data data = one_batch(cx);
    start_starving(victim);
    stet_model *model = varied_network(cx);
    take_step(model, data);
    stet_qat_prepare(model, (stet_qat){.weight_bits = 4, .activation_bits = 4});
    stet_set_precision(cx, STET_BF16);
    take_step(model, data);
    leave_state(model);
}

static bool ask_to_stop(stet_epoch epoch, void *stop) {
    *(sig_atomic_t *)stop = !epoch.replayed;
    return true;
}

static void fit(stet_context *cx, int64_t victim, bool resume) {
    stet_model *model = least_network(cx);
    stet_data data = described_data(cx);
    start_starving(victim);
    stet_recipe recipe = {.epochs = 2,
                          .augmentation = {.flip = true},
                          .validation = data,
                          .report = stet_report_new(model),
                          .checkpoint = stet_checkpoint_open(model, data, "checkpoint",
                                                             (stet_checkpointing){.resume = resume})};
    stet_fit(model, data, recipe);
    leave_state(model);
}

STAGE(fitting_with_checkpoints) {
    (void)remove("checkpoint");
    fit(cx, victim, false);
}

STAGE(resuming) {
    if (!victim) {
        sig_atomic_t stop = 0;
        stet_context *first = stet_open((stet_options){.seed = 3});
        stet_model *model = least_network(first);
        stet_data data = described_data(first);
        stet_fit(model, data,
                 (stet_recipe){.epochs = 2,
                               .augmentation = {.flip = true},
                               .validation = data,
                               .report = stet_report_new(model),
                               .checkpoint =
                                   stet_checkpoint_open(model, data, "half-way", (stet_checkpointing){0}),
                               .stop = &stop,
                               .after_epoch = ask_to_stop,
                               .user = &stop});
        assert_error(first, "interrupted");
        stet_close(first);
    }
    (void)remove("checkpoint");
    assert_int_equal(link("half-way", "checkpoint"), 0);
    fit(cx, victim, true);
}

static stet_model *calibrated(stet_model *model, stet_data data) {
    stet_qat_prepare(model, (stet_qat){.weight_bits = 4, .steps = STET_STEPS_OBSERVED});
    stet_calibrate(model, data, 1);
    return model;
}

static stet_int_model *converted(stet_model *model, stet_data data) {
    stet_int_model *shipped = stet_qat_convert(model);
    stet_data_describe(data, shipped);
    return shipped;
}

STAGE(converting_and_saving) {
    stet_data data = described_data(cx);
    stet_model *model = calibrated(varied_network(cx), data);
    start_starving(victim);
    stet_int_save(converted(model, data), "out/model");
}

STAGE(loading_and_running) {
    stet_data data = described_data(cx);
    if (!victim) stet_int_save(converted(calibrated(varied_network(cx), data), data), "model");
    start_starving(victim);
    stet_int_model *model = stet_int_load(cx, "model");
    stet_score score = stet_int_evaluate(model, data, STET_CROSS_ENTROPY);
    if (stop_starving() && stet_int_save(model, "out/model"))
        write_scratch("out/score", &score, sizeof score);
}

STAGE(reporting) {
    stet_data data = described_data(cx);
    stet_model *model = calibrated(least_network(cx), data);
    stet_int_model *shipped = converted(model, data);
    start_starving(victim);
    stet_report *report = stet_report_new(model);
    for (int step = 1; step <= 2; step++) stet_report_step(report, (float)step);
    stet_report_epoch(report, 1, 0.5);
    stet_report_write(report, "out/report.html", (stet_report_options){.shipped = shipped, .test = data});
}

STAGE(exporting_c) {
    stet_data data = described_data(cx);
    stet_int_model *model = converted(calibrated(varied_network(cx), data), data);
    start_starving(victim);
    stet_export_c(model, "out", "net");
}

STAGE(exporting_onnx) {
    stet_data data = described_data(cx);
    stet_int_model *model = converted(calibrated(varied_network(cx), data), data);
    start_starving(victim);
    stet_export_onnx(model, "out/model.onnx");
}

int main(int count, char **words) {
    if (setenv("PATH", "/nowhere", 1) != 0) return 1; // so that no time goes to gnuplot
    if (count > 1) cmocka_set_test_filter(words[1]);
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(write_inputs),
        STAGE_TEST(loading_arrays),
        STAGE_TEST(loading_idx),
        STAGE_TEST(loading_a_table),
        STAGE_TEST(loading_images),
        STAGE_TEST(building_preparing_and_stepping),
        STAGE_TEST(fitting_with_checkpoints),
        STAGE_TEST(resuming),
        STAGE_TEST(converting_and_saving),
        STAGE_TEST(loading_and_running),
        STAGE_TEST(reporting),
        STAGE_TEST(exporting_c),
        STAGE_TEST(exporting_onnx),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch_tree);
}
