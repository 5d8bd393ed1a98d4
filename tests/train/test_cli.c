// The stet program and the examples, run as a user runs them.
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stet/stet.h>

#include "support/program.h"
#include "support/toy_data.h"

enum { SIDE = 6, SAMPLES = 120 };

// The later tests use this one's data and model.
static void train_writes_a_model_and_its_metrics(void **state) {
    write_npy_folder("toy", toy_images(*state, SAMPLES, SIDE));
    write_npy_folder("test", toy_images(*state, 30, SIDE));
    run_stet("train cnn --data toy --test test --out runs/first --epochs 2 --qat-epochs=1 --batch 8 --json");
    assert_near(printed_number("float_accuracy"), 1, 0);
    assert_near(printed_number("qat_accuracy"), 1, 0);
    assert_near(printed_number("int8_accuracy"), 1, 0);
    assert_near(printed_number("mismatches"), 0, 0);
    assert_true(printed_number("seconds") > 0);
    assert_null(strpbrk(program_errors, "\r\033"));
    const char *metrics = (char *)read_scratch(*state, "runs/first/metrics.csv").bytes;
    assert_true(strstr(metrics, "phase,epoch,") == metrics && strstr(metrics, "\nfloat,2,") &&
                strstr(metrics, "\nqat,1,"));
}

#define MODEL "runs/first/model.safetensors"

static void eval_run_and_inspect_agree_with_the_library(void **state) {
    stet_context *cx = *state;
    stet_int_model *model = stet_int_load(cx, MODEL);
    stet_data test = stet_data_load_test(cx, "test", (stet_data_options){0});
    run_stet("eval " MODEL " --data test --json");
    assert_near(printed_number("accuracy"), 1, 0);
    assert_near(printed_number("loss"), stet_int_evaluate(model, test, STET_CROSS_ENTROPY).loss, 1e-6);

    stet_tensor *reals = stet_copy_as(test.x, STET_F32),
                *expected = stet_zeros(cx, STET_SHAPE(30, TOY_CLASSES), STET_F32);
    stet_int_run_floats(model, reals->data, expected->data, 30);
    stet_npy_write(reals, "reals.npy");
    run_stet("run " MODEL " --input reals.npy --output y.npy");
    assert_tensors_near(stet_npy_read(cx, "y.npy"), expected, 0);
    run_stet("run " MODEL " --input test/x.npy --output y.npy --threads 1");
    assert_tensors_near(stet_npy_read(cx, "y.npy"), expected, 0);

    expected = stet_zeros(cx, expected->shape, STET_U8);
    stet_int_run(model, test.x->data, expected->data, 30);
    run_stet("run " MODEL " --input test/x.npy --output y.npy --codes");
    assert_tensors_near(stet_npy_read(cx, "y.npy"), expected, 0);

    run_stet("inspect runs/first");
    assert_true(strstr(program_output, "[6, 6, 32]") && strstr(program_output, "shift"));
}

static void options_reach_the_model(void **state) {
    run_stet("train mlp --data toy --epochs 1 --qat-epochs 0 --out plain");
    run_stet("train mlp --data toy --epochs 1 --batch 16 --lr 0.002 --weight-bits 4 --activation-bits 6 "
             "--weights shifted "
             "--scales pow2 --amp fp16 --out narrow --json");
    assert_near(printed_number("mismatches"), 0, 0);
    stet_int_model *plain = stet_int_load(*state, "plain/model.safetensors");
    stet_int_model *narrow = stet_int_load(*state, "narrow/model.safetensors");
    assert_near((double)stet_int_flash_bytes(narrow) / (double)stet_int_flash_bytes(plain), 0.55, 0.07);
    stet_affine hidden = narrow->steps[1].layer.output.affine;
    assert_in_range(hidden.high - hidden.low, 31, 63);
    assert_near(frexpf(hidden.scale, &(int){0}), 0.5, 0);
}

static void the_autoencoder_reconstructs_its_input(void **state) {
    write_npy_folder("unlabelled",
                     (stet_data){stet_data_load_test(*state, "test", (stet_data_options){0}).x});
    run_stet("train autoencoder --data toy --test unlabelled --epochs 6 --batch 16 --out auto --json");
    double loss = printed_number("int8_loss");
    assert_near(loss, 0.03, 0.015); // the noise alone has the variance 1/48, and the images 0.076
    run_stet("eval auto/model.safetensors --data test --json");
    assert_near(printed_number("loss"), loss, 1e-7);
}

static void bench_reports_a_rate_and_the_parameters(void **state) {
    (void)state;
    run_stet("bench mlp --mode int8 --batch 1 --threads 1 --json");
    assert_true(printed_number("samples_per_s") > 0);
    assert_near(printed_number("parameters"), 785 * 256 + 257 * 128 + 129 * 10, 0);
    const char *const lines[] = {"bench mlp --mode int8 --layers --json",
                                 "bench mlp --batch 4 --layers --json"};
    for (size_t i = 0; i < LENGTH(lines); i++) {
        run_stet(lines[i]);
        assert_true(printed_number("peak_per_s") > 0);
        assert_non_null(
            strstr(program_output, "{\"name\": \"linear_3\", \"op\": \"linear\", \"forward_s\": "));
    }
    assert_true(printed_number("peak_bytes") > 4 * 4 * printed_number("parameters")); // with AdamW's moments
}

static void wrong_usage_has_status_2(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"", "stet train NET"},
        {"trian", "unknown command 'trian'"},
        {"train cnn --data toy --epoch 1", "unknown option '--epoch'"},
        {"eval " MODEL " --data toy --epochs 1", "unknown option '--epochs'"},
        {"train cnn", "--data DATA is missing"},
        {"train --data toy", "NET is missing"},
        {"train cnn --data --epochs 1", "--data needs a value"},
        {"train cnn mlp --data toy", "unexpected argument 'mlp'"},
        {"train vgg --data toy", "unknown network 'vgg'"},
        {"train cnn --data toy --epochs -1", "--epochs takes a whole number from 0"},
        {"train cnn --data toy --batch 8x", "not '8x'"},
        {"train cnn --data toy --weight-bits 9", "from 2 to 8"},
        {"train cnn --data toy --lr nan", "--lr takes a number above 0"},
        {"train cnn --data toy --layer-bits a=4,b=9", "not 'b=9'"},
        {"train cnn --data toy --validation 1", "from 0 to under 1"},
        {"train net.onnx --data toy --image-size 8", "a size of its own"},
        {"bench cnn --amp fp8", "off|bf16|fp16"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) stet_refuses(cases[i][0], 2, cases[i][1]);
    run_stet("run --help");
    assert_true(strstr(program_output, "--codes") && !strstr(program_output, "--epochs"));
}

static void write_bad_inputs(stet_context *cx) {
    stet_data good = toy_images(cx, 12, SIDE);
    write_npy_folder("cut", good);
    cut_file("cut/x.npy", 5);
    write_npy_folder("uneven", (stet_data){good.x, toy_images(cx, 11, SIDE).y});
    write_npy_folder("larger", toy_images(cx, 12, SIDE + 1));
    write_npy_folder("negative", (stet_data){good.x, stet_full(cx, STET_SHAPE(12), -1)});
    write_npy_folder("fraction", (stet_data){good.x, stet_full(cx, STET_SHAPE(12), 0.5F)});
    write_npy_folder("seven", (stet_data){good.x, stet_full(cx, STET_SHAPE(12), 7)});
    write_npy_folder("huge", (stet_data){good.x, stet_full(cx, STET_SHAPE(12), 9999)});
    write_npy_folder("bare", (stet_data){good.x});
    write_npy_folder("wide", (stet_data){stet_zeros(cx, good.x->shape, STET_I32), good.y});
    write_npy_folder("flat", (stet_data){stet_full(cx, STET_SHAPE(12, 5), 1), good.y});
    write_npy_folder("planes", (stet_data){stet_full(cx, STET_SHAPE(12, 3, 8, 8), 1), good.y});
    mkdir("empty", 0777);
    write_scratch("table.csv", "a,b\n1,2\n", 8);
    stet_int_save(stet_int_load(cx, MODEL), "cut.safetensors");
    cut_file("cut.safetensors", 100);
}

static void bad_input_has_status_1_and_names_its_cause(void **state) {
    write_bad_inputs(*state);
    const char *const cases[][2] = {
        {"train cnn --data nowhere", "'nowhere': No such file"},
        {"train cnn --data empty", "neither x.npy nor IDX"},
        {"train cnn --data cut", "cut/x.npy"},
        {"train cnn --data uneven", "there are 12 samples, but the labels or targets have shape [11]"},
        {"train cnn --data bare", "no labels"},
        {"train cnn --data negative", "the label -1 is out of range"},
        {"train cnn --data fraction --loss cross-entropy", "use the mse loss"},
        {"train cnn --data huge", "the label 9999 is out of range"},
        {"train cnn --data toy --test seven", "the label 7 is out of range"},
        {"train cnn --data toy --test larger", "shape [7, 7], but the model takes [6, 6, 1]"},
        {"train cnn --data flat", "not [5]"},
        {"train resnet8 --data planes", "move the channels"},
        {"train cnn --data toy --out table.csv", "cannot write in 'table.csv'"},
        {"train cnn --data toy --out table.csv/run", "cannot make the folder"},
        {"train cnn --data toy --batch 8 --lr 1e30", "diverged"},
        {"eval nothing.safetensors --data toy", "No such file"},
        {"eval " MODEL " --data seven", "the label 7 is out of range"},
        {"eval " MODEL " --data wide", "Save the pixels as uint8"},
        {"run " MODEL " --input test/x.npy --output ./test/x.npy", "would overwrite"},
        {"inspect cut.safetensors", "cut.safetensors"},
        {"inspect table.csv", "table.csv"},
        {"run " MODEL " --input larger/x.npy --output z.npy", "has shape [12, 7, 7]"},
        {"run " MODEL " --input wide/x.npy --output z.npy --codes", "needs an array of uint8"},
        {"run " MODEL " --input test/x.npy --output nowhere/z.npy --json", "nowhere/z.npy"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) stet_refuses(cases[i][0], 1, cases[i][1]);
    assert_non_null(strstr(program_output, "{\"error\": "));
    assert_int_equal(access("z.npy", F_OK), -1);
    assert_int_equal(access("out/cnn", F_OK), -1);
}

static void the_examples_train_and_then_classify(void **state) {
    if (!STET_HAS_EXAMPLES) skip();
    write_npy_folder("full-size", toy_images(*state, 18, 28));
    run_program(STET_PROGRAMS "/example_train_and_quantize", "full-size example.safetensors", 0);
    assert_non_null(strstr(program_output, " 0 mismatches"));

    const uint8_t *pixels = toy_images(*state, TOY_CLASSES, SIDE).x->data;
    for (size_t label = 0; label < TOY_CLASSES; label++) {
        write_scratch("stdin", pixels + label * SIDE * SIDE, (size_t)SIDE * SIDE);
        run_program(STET_PROGRAMS "/example_run_int8", MODEL, 0);
        assert_int_equal(program_output[strlen("class ")], '0' + label);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(train_writes_a_model_and_its_metrics),
        CONTEXT_TEST(eval_run_and_inspect_agree_with_the_library),
        CONTEXT_TEST(options_reach_the_model),
        CONTEXT_TEST(the_autoencoder_reconstructs_its_input),
        cmocka_unit_test(bench_reports_a_rate_and_the_parameters),
        cmocka_unit_test(wrong_usage_has_status_2),
        CONTEXT_TEST(bad_input_has_status_1_and_names_its_cause),
        CONTEXT_TEST(the_examples_train_and_then_classify),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch_tree);
}
