// Runs an int8 file with the runtime alone: no autograd, OpenBLAS or SLEEF. It reads one sample, as raw
// pixels of one byte each, from standard input. Usage: example_run_int8 MODEL < PIXELS
#include <stdio.h>

#include <stet/runtime.h>

static bool classify(stet_int_model *model) {
    stet_context *cx = model->context;
    int64_t size = stet_shape_count(model->input.shape), classes = stet_shape_count(model->output.shape);
    float *values = stet_alloc(cx, (size_t)size * sizeof(float));
    uint8_t *input = stet_alloc(cx, (size_t)size), *output = stet_alloc(cx, (size_t)classes);
    if (stet_failed(cx)) return false;

    for (int64_t i = 0; i < size; i++) {
        int pixel = getchar();
        if (pixel == EOF) return stet_fail(cx, "the model takes %lld pixels", (long long)size);
        values[i] = (float)pixel / 255; // as in training
    }
    stet_int_quantize(model, values, input, 1);
    if (!stet_int_run(model, input, output, 1)) return false;

    // real = scale * (code - shift), so the greatest code is the greatest logit.
    stet_affine out = model->output.affine;
    int64_t best = 0;
    for (int64_t i = 1; i < classes; i++)
        if (output[i] > output[best]) best = i;
    printf("class %lld, logit %g\n", (long long)best, out.scale * (float)(output[best] - out.shift));
    if (best < model->class_count) printf("%s\n", model->class_names[best]);
    return true;
}

int main(int argc, char **argv) {
    stet_context *cx = stet_open((stet_options){.threads = 1});
    stet_int_model *model = stet_int_load(cx, argc > 1 ? argv[1] : "model.safetensors");
    bool done = model && classify(model);
    if (!done) (void)fprintf(stderr, "%s\n", stet_error(cx));
    stet_close(cx);
    return !done;
}
