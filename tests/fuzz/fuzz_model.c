// The input is an integer model's file. It gets a true checksum, so that the graph's checks are reached, and
// a model that loads is run.
#include <inttypes.h>
#include <string.h>

#include "harness.h"

enum { MOST_CODES = 1 << 16, SAMPLES = 2, LENGTH_BYTES = 8 };

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed);

static int64_t awkward_number(stet_random *random, int64_t old) {
    int64_t power = (int64_t)1 << stet_random_below(random, 33), step = stet_random_below(random, 3) - 1;
    const int64_t choices[] = {
        old + step, 2 * old, old / 2, -old, power + step, -power, stet_random_below(random, 9)};
    return choices[stet_random_below(random, sizeof choices / sizeof *choices)];
}

// Changes a number in the text, and often each of its copies too, which keeps shapes that must agree in step.
static size_t change_number(stet_random *random, uint8_t *text, size_t length, size_t most) {
    char *old = strndup((const char *)text, length);
    if (!old) return length;
    const char *at = old + stet_random_below(random, (int64_t)strlen(old));
    while (*at && !(strchr(":[,", at[0]) && at[1] >= '0' && at[1] <= '9')) at++;
    int64_t value = *at ? strtoll(at + 1, NULL, 10) % ((int64_t)1 << 40) : 0,
            changed = awkward_number(random, value);
    bool copies = stet_random_below(random, 3) == 0;
    length = 0;
    for (char *from = old; *from && length + 24 < most;) {
        char *end = from;
        text[length++] = (uint8_t)*from;
        bool same = strchr(":[,", *from) && strtoll(from + 1, &end, 10) == value && end > from + 1;
        if (same && (from == at || (copies && stet_random_below(random, 2))))
            length += (size_t)snprintf((char *)text + length, 22, "%" PRId64, changed), from = end;
        else
            from++;
    }
    free(old);
    return length;
}

// Mutates the header or the tensors' bytes, and keeps the header's length true.
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed) {
    stet_random random = {seed};
    uint64_t length = 0;
    if (size > LENGTH_BYTES) memcpy(&length, bytes, LENGTH_BYTES);
    int64_t kind = stet_random_below(&random, 10);
    if (!kind || !length || length > size - LENGTH_BYTES || size > most)
        return LLVMFuzzerMutate(bytes, size, most);
    uint8_t *header = bytes + LENGTH_BYTES;
    size_t tensors = size - LENGTH_BYTES - length, room = most - LENGTH_BYTES - tensors;
    if (kind <= 2 && tensors) {
        LLVMFuzzerMutate(header + length, tensors, tensors);
        return size;
    }
    memmove(header + room, header + length, tensors);
    length =
        kind <= 4 ? LLVMFuzzerMutate(header, length, room) : change_number(&random, header, length, room);
    memmove(header + length, header + room, tensors);
    memcpy(bytes, &length, LENGTH_BYTES);
    return LENGTH_BYTES + length + tensors;
}

// Without its checksum a file still reads as safetensors, and writing it again gives it a true one.
static bool write_with_checksum(stet_context *cx, const uint8_t *bytes, size_t size) {
    static const char key[] = "stet_crc32";
    stet_arena arena = {.context = cx};
    uint8_t *copy = stet_arena_copy(&arena, bytes, size);
    for (size_t i = 0; copy && i + strlen(key) <= size; i++)
        if (copy[i] == 's' && memcmp(copy + i, key, strlen(key)) == 0) copy[i] = 'S';
    write_input("model", copy, size);
    stet_safetensors contents;
    return stet_safetensors_read(&arena, "model", &contents) &&
           stet_safetensors_write(cx, "model", &contents);
}

// The outputs in the context's memory, or NULL if the model is refused or too slow to fuzz.
static stet_tensor *load_and_run(stet_context *cx) {
    stet_int_model *model = stet_int_load(cx, "model");
    require(!model == stet_failed(cx), "a model or an error");
    if (!model || stet_int_ram_bytes(model) > MOST_CODES) return NULL;
    stet_tensor *x = stet_normal(cx, stet_shape_batch(SAMPLES, stet_shape_sample(model->input.shape)), 1);
    stet_tensor *y =
        stet_zeros(cx, stet_shape_batch(SAMPLES, stet_shape_sample(model->output.shape)), STET_F32);
    return x && y && stet_int_run_floats(model, x->data, y->data, SAMPLES) ? y : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    stet_context *cx = stet_open((stet_options){.threads = 1});
    const stet_tensor *fast = write_with_checksum(cx, bytes, size) ? load_and_run(cx) : NULL;
    if (fast) {
        stet_context *plain = stet_open((stet_options){.threads = 1, .isa = STET_ISA_SCALAR});
        const stet_tensor *slow = load_and_run(plain);
        require(!slow || memcmp(fast->data, slow->data, stet_bytes(fast)) == 0, "instruction sets agree");
        stet_close(plain);
    }
    stet_close(cx);
    return 0;
}
