// ONNX import. An input is a file's bytes, or if it starts with a digit, a model in onnx/notation.h's text.
// Changes to the text keep the file well formed, so they reach far into the ops. The mutator supplies the
// seeds: the rows of the import tests, in both forms.
#include "fuzz/harness.h"
#include "onnx/importer.h"
#include "onnx/notation.h"

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed);

#define ROW(name, text, ...) (text),
static const char *const rows[] = {
#include "onnx/rows.h"
};

static bool is_text(const uint8_t *bytes, size_t size) {
    return size > 0 && bytes[0] >= '1' && bytes[0] <= '2';
}

static ProtobufCBinaryData file_for(stet_context *cx, const uint8_t *bytes, size_t size) {
    if (!is_text(bytes, size)) return (ProtobufCBinaryData){size, (uint8_t *)bytes};
    written_model written = model_from_text(cx, memcpy(stet_alloc(cx, size + 1), bytes, size));
    return packed(&written);
}

static size_t pick(stet_random *random, size_t count) { return stet_random_bits(random) % count; }

// Puts `length` bytes in place of those from `first` up to `end`, if there is room.
static size_t splice(uint8_t *bytes, size_t size, size_t most, size_t first, size_t end, const void *text,
                     size_t length) {
    if (size - (end - first) + length > most) return size;
    memmove(bytes + first + length, bytes + end, size - end);
    memcpy(bytes + first, text, length);
    return size - (end - first) + length;
}

static bool is_one_of(uint8_t byte, const char *set) { return byte && strchr(set, byte); }

// Replaces a number by a telling one, or a word by one from a row.
static size_t change_word(uint8_t *bytes, size_t size, size_t most, const char *row, stet_random *random) {
    static const char *const numbers[] = {"0",
                                          "1",
                                          "1",
                                          "2",
                                          "3",
                                          "4",
                                          "6",
                                          "-1",
                                          "-2",
                                          "1,1",
                                          "",
                                          "300",
                                          "1048576",
                                          "2147483648",
                                          "9223372036854775807",
                                          "-9223372036854775808"};
    size_t first = pick(random, size), end = first;
    bool is_number = is_one_of(bytes[first], "0123456789[,<");
    const char *bounds = is_number ? " ;[]<>,=" : " ;", *word = row + pick(random, strlen(row));
    if (is_one_of(bytes[first], bounds)) end = ++first;
    while (first > 0 && !is_one_of(bytes[first - 1], bounds)) first--;
    while (end < size && !is_one_of(bytes[end], bounds)) end++;
    while (word > row && word[-1] != ' ') word--;
    if (is_number) word = numbers[pick(random, sizeof numbers / sizeof *numbers)];
    return splice(bytes, size, most, first, end, word, strcspn(word, " ;"));
}

// Appends one of a row's nodes, made to read the last result.
static size_t add_node(stet_context *cx, uint8_t *bytes, size_t size, size_t most, const char *row,
                       stet_random *random) {
    const char *from = strstr(row + pick(random, strlen(row)), " = ");
    const char *op = (from ? from : strstr(row, " = ")) + 3, *rest = op + strcspn(op, " ") + 1;
    rest += strcspn(rest, " ;");
    written_model written = model_from_text(cx, memcpy(stet_alloc(cx, size + 1), bytes, size));
    const char *last = written.model->graph->output[0]->name;
    const char *node = stet_arena_print(&written.arena, "; n%zu = %.*s %s%.*s", size, (int)strcspn(op, " "),
                                        op, last ? last : "x", (int)strcspn(rest, ";"), rest);
    return splice(bytes, size, most, size, size, node, strlen(node));
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed) {
    stet_context *cx = stet_open((stet_options){.seed = seed, .threads = 1});
    const char *row = rows[pick(&cx->random, sizeof rows / sizeof *rows)];
    size_t choice = pick(&cx->random, 100);
    if (choice < 2) {
        size = splice(bytes, size, most, 0, size, row, strlen(row));
    } else if (!is_text(bytes, size) || choice < 20) {
        size = LLVMFuzzerMutate(bytes, size, most);
    } else if (choice < 22) {
        ProtobufCBinaryData file = file_for(cx, bytes, size);
        size = splice(bytes, size, most, 0, size, file.data, file.len);
    } else {
        size = choice < 45 ? add_node(cx, bytes, size, most, row, &cx->random)
                           : change_word(bytes, size, most, row, &cx->random);
    }
    stet_close(cx);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    stet_context *cx = stet_open((stet_options){.threads = 1});
    ProtobufCBinaryData file = file_for(cx, bytes, size);
    write_input("model.onnx", file.data, file.len);
    // With the full budget, a file may rightly take seconds.
    stet_model *model =
        stet_onnx_load_within(cx, "model.onnx", (stet_onnx_budget){4 << 20, 1 << 15, 1 << 21});
    require(!model == stet_failed(cx), "a model or an error");
    if (model) {
        stet_tensor *y = stet_model_run_logits(
            model, stet_normal(cx, stet_shape_batch(3, stet_model_input_shape(model)), 1));
        require(y && y->shape.dims[0] == 3, "a model runs at any batch size");
        if (y->requires_gradient)
            require(stet_backward_from(y, stet_full(cx, y->shape, 1)), "a model has gradients");
    }
    stet_close(cx);
    return 0;
}
