#include "support/generated.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/plan.h"
#include "support/scratch.h"

#ifdef STET_SANITIZE
#define COMPILER STET_COMPILER " " STRICT_C " -fsanitize=address,undefined -fno-sanitize-recover=all"
enum { MARGIN = 0 }; // the sanitizer watches the buffers' ends
#else
#define COMPILER STET_COMPILER " " STRICT_C
enum { MARGIN = 64 };
#endif

enum { RANDOM_SAMPLES = 2, STREAMED_STEPS = 7, MARK = 0xa5 };

static const char *const compilers[] = {COMPILER " -fPIC", COMPILER " -fPIC -O2", "tcc"};

// It gives the header's macros a symbol.
static const char shim[] = "#include \"net.c\"\n"
                           "const size_t sizes[7] = {NET_INPUT_SIZE, NET_OUTPUT_SIZE, NET_ARENA_SIZE,\n"
                           "                         NET_INPUT_OFFSET, NET_OUTPUT_OFFSET,\n"
                           "#ifdef NET_STATE_SIZE\n"
                           "                         NET_STATE_SIZE, NET_STEP_ARENA_SIZE\n"
                           "#endif\n"
                           "};\n";

typedef struct {
    size_t input, output, arena, input_offset, output_offset, state, step_arena;
} stated_sizes;

typedef struct {
    stet_int_model *model;
    void *library;
    stated_sizes sizes;
    stet_random random;
} generated;

void must_run(const char *format, ...) {
    char command[4096];
    va_list values;
    va_start(values, format);
    int length = vsnprintf(command, sizeof command, format, values);
    va_end(values);
    assert_in_range(length, 1, sizeof command - 1);
    if (system(command) != 0) fail_msg("this failed: %s", command);
}

// The library cannot lie in /dev/shm, which is often mounted without the right to execute.
static generated load(stet_int_model *model, compilation way) {
    stet_context *cx = model->context;
    char in_memory[] = "/dev/shm/stet-test-XXXXXX", on_disk[] = "/tmp/stet-test-XXXXXX",
         library[] = "/tmp/stet-test-XXXXXX";
    const char *folder = mkdtemp(in_memory) ? in_memory : mkdtemp(on_disk);
    assert_true(folder && close(mkstemp(library)) == 0);
    stet_arena texts = {.context = cx};
    stet_export_c(model, folder, "net");
    assert_ok(cx);
    write_scratch(stet_arena_print(&texts, "%s/shim.c", folder), shim, strlen(shim));
    must_run("exec %s -shared -o %s %s/shim.c", compilers[way], library, folder);
    generated loaded = {model, dlopen(library, RTLD_NOW | RTLD_LOCAL), .random = {1}};
    if (!loaded.library) fail_msg("%s", dlerror());
    memcpy(&loaded.sizes, dlsym(loaded.library, "sizes"), sizeof loaded.sizes);
    for (const char *const *name = (const char *const[]){"net.c", "net.h", "shim.c", "", NULL}; *name; name++)
        assert_int_equal(remove(stet_arena_print(&texts, "%s/%s", folder, *name)), 0);
    assert_int_equal(remove(library), 0);
    stet_arena_free(&texts);
    return loaded;
}

// Noise between two margins.
static uint8_t *new_buffer(generated *g, size_t bytes) {
    uint8_t *buffer = malloc(bytes + (size_t)2 * MARGIN);
    if (!buffer) abort();
    memset(buffer, MARK, bytes + (size_t)2 * MARGIN);
    for (size_t i = 0; i < bytes; i++) buffer[MARGIN + i] = (uint8_t)stet_random_bits(&g->random);
    return buffer + MARGIN;
}

static void free_buffer(uint8_t *buffer, size_t bytes) {
    for (ptrdiff_t i = 0; i < MARGIN; i++)
        assert_true(buffer[-1 - i] == MARK && buffer[bytes + (size_t)i] == MARK);
    free(buffer - MARGIN);
}

static void draw_codes(generated *g, uint8_t *codes, size_t count) {
    const stet_affine from = g->model->input.affine;
    for (size_t i = 0; i < count; i++)
        codes[i] = (uint8_t)(from.low + stet_random_below(&g->random, from.high - from.low + 1));
}

// Once with the caller's own input and output, and once with both in the arena.
static void check_sample(generated *g, const float *values) {
    void (*run)(const uint8_t *, uint8_t *, void *) = dlsym(g->library, "net_run");
    const stated_sizes s = g->sizes;
    uint8_t *input = new_buffer(g, s.input), *output = new_buffer(g, s.output),
            *arena = new_buffer(g, s.arena);
    uint8_t *expected = new_buffer(g, s.output);
    if (values)
        stet_int_quantize(g->model, values, input, 1);
    else
        draw_codes(g, input, s.input);
    assert_true(stet_int_run(g->model, input, expected, 1));
    run(input, output, arena);
    assert_memory_equal(output, expected, s.output);
    free_buffer(arena, s.arena);

    arena = new_buffer(g, s.arena);
    memcpy(arena + s.input_offset, input, s.input);
    run(arena + s.input_offset, arena + s.output_offset, arena);
    assert_memory_equal(arena + s.output_offset, expected, s.output);
    free_buffer(input, s.input), free_buffer(output, s.output), free_buffer(arena, s.arena),
        free_buffer(expected, s.output);
}

static void check_stream(generated *g) {
    void (*reset)(uint8_t *) = dlsym(g->library, "net_reset");
    void (*step)(uint8_t *, const uint8_t *, uint8_t *, void *) = dlsym(g->library, "net_step");
    const stated_sizes s = g->sizes;
    const stet_int_model *stepper = g->model->plan->stepper;
    const size_t inputs = (size_t)stet_shape_count(stepper->input.shape),
                 outputs = (size_t)stet_shape_count(stepper->output.shape);
    uint8_t *state = new_buffer(g, s.state), *expected_state = new_buffer(g, s.state);
    uint8_t *input = new_buffer(g, inputs), *output = new_buffer(g, outputs),
            *expected = new_buffer(g, outputs);
    reset(state);
    assert_true(stet_int_state_reset(g->model, expected_state));
    for (int i = 0; i < STREAMED_STEPS; i++) {
        uint8_t *arena = new_buffer(g, s.step_arena);
        draw_codes(g, input, inputs);
        step(state, input, output, arena);
        assert_true(stet_int_stream(g->model, expected_state, input, expected, 1));
        assert_memory_equal(output, expected, outputs);
        assert_memory_equal(state, expected_state, s.state);
        free_buffer(arena, s.step_arena);
    }
    free_buffer(state, s.state), free_buffer(expected_state, s.state);
    free_buffer(input, inputs), free_buffer(output, outputs), free_buffer(expected, outputs);
}

void check_generated_c_as(stet_int_model *model, const stet_tensor *x, compilation way) {
    assert_non_null(model);
    generated g = load(model, way);
    assert_int_equal(g.sizes.input, stet_shape_count(model->input.shape));
    assert_int_equal(g.sizes.output, stet_shape_count(model->output.shape));
    assert_int_equal(g.sizes.arena, stet_export_footprint(model, NULL).arena_bytes);
    for (int64_t i = 0; x && i < x->shape.dims[0]; i++)
        check_sample(&g, (const float *)x->data + (size_t)i * g.sizes.input);
    for (int i = 0; i < RANDOM_SAMPLES; i++) check_sample(&g, NULL);

    int (*self_test)(void *) = dlsym(g.library, "net_self_test");
    uint8_t *arena = new_buffer(&g, g.sizes.arena);
    assert_int_equal(self_test(arena), 0);
    free_buffer(arena, g.sizes.arena);

    assert_int_equal(g.sizes.state, stet_int_state_bytes(model));
    if (g.sizes.state)
        check_stream(&g);
    else
        assert_error(model->context, "cannot stream");
    assert_int_equal(dlclose(g.library), 0);
}
