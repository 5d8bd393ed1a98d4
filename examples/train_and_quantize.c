// From data to an int8 file: train in float, fine-tune with QAT, convert, check and report.
// Usage: example_train_and_quantize [DATA [MODEL [REPORT]]]
#include <stdio.h>

#include <stet/stet.h>

static stet_tensor *block(stet_tensor *x, int channels) {
    x = stet_nn_conv2d(x, (stet_conv){.out = channels, .kernel = {3}, .same = true, .no_bias = true});
    return stet_max_pool(stet_relu(stet_nn_batch_norm(x)), (stet_pool){.kernel = {2}});
}

int main(int argc, char **argv) {
    const char *source = argc > 1 ? argv[1] : "fashion-mnist";
    const char *path = argc > 2 ? argv[2] : "model.safetensors";
    const char *page = argc > 3 ? argv[3] : "report.html";
    stet_context *cx = stet_open((stet_options){.seed = 1});
    stet_dataset data = stet_data_load(cx, source, (stet_data_options){0});

    stet_tensor *image = stet_input(cx, STET_SHAPE(28, 28, 1));
    stet_tensor *features = stet_flatten(block(block(image, 16), 32));
    stet_model *net = stet_model_from(image, stet_nn_linear(features, 10));

    stet_report *report = stet_report_new(net);
    stet_fit(net, data.train, (stet_recipe){.epochs = 2, .progress = true, .report = report});
    stet_score before = stet_evaluate(net, data.test, STET_CROSS_ENTROPY);

    stet_qat_prepare(net, (stet_qat){.weight_bits = 8});
    stet_fit(net, data.train, (stet_recipe){.epochs = 1, .progress = true, .report = report});

    stet_int_model *int8 = stet_qat_convert(net);
    stet_data_describe(data.train, int8);
    stet_int_save(int8, path);
    stet_score after = stet_int_evaluate(int8, data.test, STET_CROSS_ENTROPY);
    long long mismatches = stet_count_mismatches(net, int8, data.test);
    stet_report_write(report, page,
                      (stet_report_options){.title = source, .shipped = int8, .test = data.test});

    // The first error sticks and later calls do nothing, so one check is enough.
    bool failed = stet_failed(cx);
    if (failed)
        (void)fprintf(stderr, "%s\n", stet_error(cx));
    else
        printf("float %.2f%%, int8 %.2f%%, %lld mismatches; wrote %s and %s\n", 100 * before.accuracy,
               100 * after.accuracy, mismatches, path, page);
    stet_close(cx);
    return failed;
}
