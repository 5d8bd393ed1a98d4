// The input is a .npy file. Mapping it must give the values that reading it gives.
#include <math.h>

#include "files/npy.h"
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    write_input("x.npy", bytes, size);
    stet_context *cx = stet_open((stet_options){.threads = 1});
    const stet_tensor *read = stet_npy_read(cx, "x.npy");
    stet_clear_error(cx);
    const stet_tensor *mapped = stet_npy_open(cx, "x.npy", 0);
    require(mapped || !read, "what can be read can be mapped");
    for (int64_t i = 0; mapped && i < stet_count(mapped); i++) {
        float value;
        if (mapped->data)
            value = stet_at(mapped, i);
        else
            stet_npy_widen(mapped, i, 1, &value);
        require(!read || value == stet_at(read, i) || (isnan(value) && isnan(stet_at(read, i))),
                "the same values");
    }
    stet_clear_error(cx);
    use_data(cx, stet_data_load_samples(cx, "x.npy", (stet_data_options){0}));
    stet_close(cx);
    return 0;
}
