// The input is a file of images, and also their labels. It is read as it is, and once more gzipped.
#include <sys/stat.h>

#include <zlib.h>

#include "harness.h"

static uint32_t load(void) {
    stet_context *cx = stet_open((stet_options){.threads = 1});
    stet_data data = stet_data_load_test(cx, "data", (stet_data_options){0});
    use_data(cx, data);
    uint32_t fingerprint = stet_data_fingerprint(data);
    stet_close(cx);
    return fingerprint;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    (void)mkdir("data", 0777);
    write_input("data/images.idx", bytes, size);
    write_input("data/labels.idx", bytes, size);
    uint32_t plain = load();
    if (!plain || bytes[0]) return 0;
    gzFile file = gzopen("data/images.idx", "wb1");
    require(file && gzfwrite(bytes, size, 1, file) && gzclose(file) == Z_OK, "gzip writes");
    require(load() == plain, "a gzipped file holds the same");
    return 0;
}
