// convert MODEL [ONNX]: calibrates a small GRU, saves it, and streams one input through it.
#include <stet/export_onnx.h>
#include <stet/stet.h>

#include "codes.h"

// A program may use the names that stet and its dependencies use inside.
const int stet_int_op_gru = 1, stet_cpu_runs = 2, onnx__model_proto__descriptor = 3;

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    stet_context *cx = stet_open((stet_options){.seed = 1});
    stet_tensor *x = stet_input(cx, STET_SHAPE(STEPS, FEATURES));
    stet_model *model = stet_model_from(
        x, stet_nn_linear(stet_nn_gru(x, (stet_recurrent){.hidden = 8, .last_step = true}), CLASSES));
    stet_qat_prepare(model, (stet_qat){0});
    stet_set_mode(cx, STET_CALIBRATE);
    stet_model_run(model, stet_normal(cx, STET_SHAPE(32, STEPS, FEATURES), 1));
    stet_int_model *converted = stet_qat_convert(model);
    stet_int_save(converted, argv[1]);
    if (argc > 2) stet_export_onnx(converted, argv[2]);

    uint8_t *state = stet_alloc(cx, stet_int_state_bytes(converted)), output[CLASSES] = {0};
    stet_int_state_reset(converted, state);
    for (size_t step = 0; step < STEPS; step++)
        stet_int_stream(converted, state, input + step * FEATURES, output, 1);
    return finish(cx, output);
}
