// run MODEL: gives one input to what `convert` saved.
#include <stet/runtime.h>

#include "codes.h"

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    stet_context *cx = stet_open((stet_options){0});
    uint8_t output[CLASSES] = {0};
    stet_int_run(stet_int_load(cx, argv[1]), input, output, 1);
    return finish(cx, output);
}
