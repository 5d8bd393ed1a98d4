#ifndef CONSUMER_CODES_H
#define CONSUMER_CODES_H

#include <stdio.h>

#include <stet/runtime.h>

enum { STEPS = 5, FEATURES = 3, CLASSES = 4 };

// The input that both programs give their model.
static const uint8_t input[STEPS * FEATURES] = {0,   255, 17,  90, 128, 201, 33, 64,
                                                250, 7,   180, 99, 140, 3,   222};

// Prints the model's answer or the error, and gives the exit status.
static int finish(stet_context *cx, const uint8_t output[CLASSES]) {
    int status = stet_failed(cx);
    if (status)
        (void)fprintf(stderr, "%s\n", stet_error(cx));
    else
        printf("codes %d %d %d %d\n", output[0], output[1], output[2], output[3]);
    stet_close(cx);
    return status;
}

#endif
