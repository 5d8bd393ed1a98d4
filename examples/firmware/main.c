// Firmware around a model from `stet export --format c`. It runs the self-test. Then, if the host has a file
// input.bin of samples' codes, it writes their outputs to output.bin. `./run` here builds and starts it.
#include "board.h"
#include "model.h"

static uint8_t arena[MODEL_ARENA_SIZE]; // all the RAM that the model needs, its input and output included

static void print_number(const char *label, uint32_t number) {
    char digits[12], *first = digits + sizeof digits;
    *--first = '\0';
    *--first = '\n';
    do *--first = (char)('0' + number % 10);
    while (number /= 10);
    board_print(label);
    board_print(first);
}

static bool run_samples(int32_t from, int32_t to) {
    uint8_t *input = arena + MODEL_INPUT_OFFSET, *output = arena + MODEL_OUTPUT_OFFSET;
    while (board_read(from, input, MODEL_INPUT_SIZE)) {
        model_run(input, output, arena);
        if (!board_write(to, output, MODEL_OUTPUT_SIZE)) return false;
    }
    return true;
}

int main(void) {
    bool passed = model_self_test(arena) == 0;
    uint32_t ticks = board_ticks();
    board_print(passed ? "self-test passed\n" : "self-test FAILED\n");
    print_number("ticks ", ticks);
    print_number("stack ", board_stack_bytes());
    int32_t samples = board_open("input.bin", false);
    return passed && (samples == -1 || run_samples(samples, board_open("output.bin", true))) ? 0 : 1;
}
