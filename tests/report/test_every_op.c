// A report is written after every run, so a diagnosis must get through every op that can be converted.
#include <stet/diagnose.h>

#include "support/row_model.h"

static void diagnose(const op_row *row, stet_qat options) {
    trial t = start_trial(row, options, STET_EVALUATE, (stet_options){.threads = 1});
    const stet_diagnosis *diagnosis = stet_qat_diagnose(t.model, t.input);
    assert_ok(t.context);
    assert_int_equal(diagnosis->layers[0].outputs.count, stet_count(t.input));
    for (int i = 0; i < diagnosis->count; i++) {
        const stet_layer_diagnosis *layer = &diagnosis->layers[i];
        int64_t binned = 0;
        for (int bin = 0; bin < STET_HISTOGRAM_BINS; bin++) binned += layer->outputs.bins[bin];
        assert_true(binned > 0 && binned == layer->outputs.count);
        assert_true(layer->error >= 0 && layer->error <= 1.0001);
        assert_true(layer->error <= layer->weight_error + layer->output_error + 1e-6);
        // A row's weights lie on their 8-bit grids already.
        if (layer->weight_bits == 8) assert_near(layer->weight_error, 0, 1e-4);
    }
    stet_close(t.context);
}

static void check_row(void **state) {
    diagnose(*state, (stet_qat){0});
    diagnose(*state, (stet_qat){.weight_bits = 3, .activation_bits = 4});
}

int main(void) { return check_rows("diagnosis", check_row, has_integer_form); }
