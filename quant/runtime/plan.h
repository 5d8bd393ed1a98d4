// Where an integer model's values lie while it runs.
#ifndef STET_RUNTIME_PLAN_H
#define STET_RUNTIME_PLAN_H

#include <stet/runtime.h>

typedef enum { STET_IN_WORKSPACE, STET_IN_INPUT, STET_IN_OUTPUT, STET_IN_MODEL } stet_region;

typedef struct {
    stet_region region;
    size_t offset;  // in the workspace, for one sample; n samples lie at n times this
    uint8_t *codes; // of a constant, in the model
    bool computed;  // its step has work to do: it is no constant, and no other value under a new shape
} stet_place;

// How a value depends on the sequence that is streamed.
typedef enum {
    STET_FIXED,    // not at all
    STET_LATEST,   // through a GRU's last step
    STET_SEQUENCE, // its axis 1 is the sequence's
} stet_timing;

typedef struct {
    stet_timing timing;
    bool recurrent;      // a GRU makes it from a sequence...
    size_t state_offset; // ...with this part of the caller's state
} stet_streamed_value;

typedef struct stet_int_plan {
    stet_place *places;   // of each value
    int64_t chunk;        // samples that go through the layers together
    int64_t work;         // for one sample; see stet_job
    size_t scratch_bytes; // a workspace starts with the layers' scratch...
    size_t sample_bytes;  // ...and goes on with this much for each sample
    size_t ram_bytes;     // see stet_int_ram_bytes
    void *workspace;      // for calls that stay on one thread

    // Made by the first streaming call; see stream.c.
    stet_int_model *stepper;
    stet_streamed_value *streamed;
    size_t state_bytes;
} stet_int_plan;

static inline const stet_port *stet_value_port(const stet_int_model *model, int value) {
    return value ? &model->steps[value - 1].layer.output : &model->input;
}

// Checks all that does not depend on a layer's op, and completes the ports.
bool stet_int_check(stet_int_model *model);

// A few samples on their way through the layers.
typedef struct {
    const uint8_t *input;
    uint8_t *output, *workspace;
    int64_t samples;
} stet_int_pass;

// Where the step finds its operands in this pass.
stet_int_call stet_int_call_for(const stet_int_model *model, int step, const stet_int_pass *pass);

#endif
