// The input is a CSV file. It is read for training, and then as the trained model would read it.
#include <math.h>

#include "harness.h"

// The file's size chooses the options, so that a seed is a plain CSV file.
static stet_data_options options_for(size_t size) {
    stet_data_options options = {.labels = size % 8 < 4 ? (stet_labels)(size % 8) : STET_LABELS_AS_FOUND};
    if (size % 5 == 0) options.label = size % 2 ? "1" : "a";
    if (size % 7 == 0) options.ignore = "2";
    if (size % 11 == 0) options.decimal_mark = ',';
    return options;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    write_input("table.csv", bytes, size);
    stet_context *cx = stet_open((stet_options){.threads = 1});
    stet_data_options options = options_for(size);
    stet_dataset set = stet_data_load(cx, "table.csv", options);
    use_data(cx, set.train);
    if (set.train.x) {
        require(!isnan(stet_tensor_range(stet_data_copy(set.train).x).low), "standardised values are finite");
        options.like = set.train.description;
        stet_data again = stet_data_load_test(cx, "table.csv", options);
        require(again.x, stet_error(cx));
        set.train.rows = NULL, set.train.count = 0;
        require(stet_data_fingerprint(again) == stet_data_fingerprint(set.train),
                "evaluation reads what training did");
        use_data(cx, stet_data_load_samples(cx, "table.csv", (stet_data_options){.like = options.like}));
    }
    stet_close(cx);
    return 0;
}
