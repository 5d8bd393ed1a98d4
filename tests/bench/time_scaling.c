// The whole job at a usual size, and with ten times the rows, the layers or the steps of a sequence: build,
// train, prepare, train again, convert, save, load, score and export. Usage: time_scaling FOLDER, for its
// files.
#include <time.h>

#include <stet/stet.h>

enum { WIDTH = 64, CLASSES = 4 };

typedef struct {
    int rows, layers, steps;
} sizes;

typedef struct {
    double seconds, megabytes;
} cost;

// A GRU, if there are steps, and then residual layers.
static stet_model *network(stet_context *cx, stet_shape sample, sizes size) {
    stet_tensor *x = stet_input(cx, sample);
    stet_tensor *h = size.steps ? stet_nn_gru(x, (stet_recurrent){WIDTH, .last_step = true}) : x;
    for (int i = 0; i < size.layers; i++)
        h = stet_add(h, stet_tanh(stet_nn_batch_norm(stet_nn_linear(h, WIDTH))));
    return stet_model_from(x, stet_nn_linear(h, CLASSES));
}

static bool run_job(const char *folder, sizes size, cost *spent) {
    clock_t start = clock();
    stet_context *cx = stet_open((stet_options){.seed = 1, .threads = 1});
    if (!cx) return false;
    stet_shape sample = size.steps ? STET_SHAPE(size.steps, WIDTH) : STET_SHAPE(WIDTH);
    stet_data data = {stet_normal(cx, stet_shape_batch(size.rows, sample), 1),
                      stet_zeros(cx, STET_SHAPE(size.rows), STET_I32)};
    for (int i = 0; data.y && i < size.rows; i++) ((int32_t *)data.y->data)[i] = i % CLASSES;
    stet_model *model = network(cx, sample, size);
    stet_fit(model, data, (stet_recipe){.epochs = 1});
    stet_qat_prepare(model, (stet_qat){0});
    stet_fit(model, data, (stet_recipe){.epochs = 1});
    stet_arena texts = {.context = cx};
    const char *path = stet_arena_print(&texts, "%s/scaling.safetensors", folder);
    stet_int_save(stet_qat_convert(model), path);
    stet_int_model *shipped = stet_int_load(cx, path);
    stet_int_evaluate(shipped, data, STET_CROSS_ENTROPY);
    stet_export_c(shipped, folder, "scaling");

    *spent = (cost){(double)(clock() - start) / CLOCKS_PER_SEC, 1e-6 * (double)cx->peak_bytes};
    bool failed = stet_failed(cx);
    if (failed) (void)fprintf(stderr, "%s\n", stet_error(cx));
    stet_close(cx);
    return !failed;
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        sizes usual, tenfold;
    } cases[] = {{"rows", {50000, 3}, {500000, 3}},
                 {"layers", {5000, 30}, {5000, 300}},
                 {"steps", {1000, 1, 50}, {1000, 1, 500}}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cost usual, tenfold;
        const char *folder = count > 1 ? arguments[1] : ".";
        if (!run_job(folder, cases[i].usual, &usual) || !run_job(folder, cases[i].tenfold, &tenfold))
            return 1;
        printf("%-7s %6.2f s %7.1f MB -> %6.2f s %7.1f MB: %4.1f times the time, %4.1f times the memory\n",
               cases[i].name, usual.seconds, usual.megabytes, tenfold.seconds, tenfold.megabytes,
               tenfold.seconds / usual.seconds, tenfold.megabytes / usual.megabytes);
    }
    return 0;
}
