// One table drives parsing, checking and --help.
#include "arguments.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <stet/context.h>

typedef enum { FLAG, TEXT, WHOLE, POSITIVE, AMOUNT, SHARE, CHOICE } value_kind;

enum {
    COMPUTING = TRAIN | EVAL | RUN | BENCH,
    ALL = COMPUTING | INSPECT | EXPORT,
    MOST = 1000000,
    HELP_COLUMN = 32
};

#define AT(member) offsetof(arguments, member)

static const struct option {
    const char *name, *value; // a choice's value lists the choices
    size_t offset;
    value_kind kind;
    unsigned commands;
    const char *help;
    int64_t least, most;
    bool required;
} options[] = {
    {"--data", "DATA", AT(data), TEXT, TRAIN | EVAL,
     "fashion-mnist, or a folder of IDX files or of x.npy, y.npy", .required = true},
    {"--label", "COLUMN", AT(label), TEXT, TRAIN | EVAL | RUN,
     "a CSV file's column to predict (default: the last)"},
    {"--test", "DATA", AT(test), TEXT, TRAIN, "the test set (default: the data's own, or a tenth of it)"},
    {"--out", "DIR", AT(out), TEXT, TRAIN, "where to write (default: out/NET, or out/NET-2 and so on)"},
    {"--format", "c|onnx", AT(format), CHOICE, EXPORT, "freestanding C99, or a QDQ ONNX model",
     .required = true},
    {"--out", "PATH", AT(out), TEXT, EXPORT, "the folder for C, or the ONNX file", .required = true},
    {"--name", "NAME", AT(name), TEXT, EXPORT, "of the C files and their functions (default: model)"},
    {"--input", "X.npy", AT(input), TEXT, RUN, "samples, batch axis first", .required = true},
    {"--output", "Y.npy", AT(output), TEXT, RUN, "where to write the results (default: print them)"},
    {"--codes", "", AT(codes), FLAG, RUN, "uint8 codes in and out, in place of real numbers"},
    {"--mode", "float|qat|int8", AT(mode), CHOICE, BENCH, "a training step, or inference (default: qat)"},
    {"--layers", "", AT(layers), FLAG, BENCH, "also time each layer"},
    {"--epochs", "N", AT(epochs), WHOLE, TRAIN, "in float (default: 4)", 0, MOST},
    {"--qat-epochs", "N", AT(qat_epochs), WHOLE, TRAIN, "with QAT (default: 1; 0 only calibrates)", 0, MOST},
    {"--batch", "N", AT(batch), WHOLE, TRAIN | BENCH, "samples in a step (default: 64)", 1, MOST},
    {"--lr", "X", AT(rate), POSITIVE, TRAIN, "peak learning rate (default: 0.003; QAT takes a twentieth)"},
    {"--weight-decay", "X", AT(weight_decay), AMOUNT, TRAIN, "AdamW's, on weights only (default: 0.01)"},
    {"--label-smoothing", "X", AT(label_smoothing), SHARE, TRAIN,
     "the share of a label that all classes get (default: 0)"},
    {"--clip-norm", "X", AT(clip_norm), AMOUNT, TRAIN,
     "the longest that the gradient may be (default: 0, no limit)"},
    {"--seed", "N", AT(seed), WHOLE, TRAIN | BENCH, "for weights, shuffling and hold-out (default: 1)", 0,
     INT64_MAX},
    {"--loss", "cross-entropy|mse", AT(loss), CHOICE, TRAIN | EVAL, "(default: the network's own)"},
    {"--weight-bits", "N", AT(weight_bits), WHOLE, TRAIN | BENCH, "2 to 8 (default: 8)", 2, 8},
    {"--activation-bits", "N", AT(activation_bits), WHOLE, TRAIN | BENCH, "2 to 8 (default: 8)", 2, 8},
    {"--weights", "symmetric|shifted", AT(weights), CHOICE, TRAIN | BENCH,
     "shifted: a zero point for each channel"},
    {"--scales", "any|pow2", AT(scales), CHOICE, TRAIN | BENCH, "pow2: every rescale is a bit shift"},
    {"--amp", "off|bf16|fp16", AT(amp), CHOICE, TRAIN | BENCH, "mixed precision (default: off)"},
    {"--threads", "N", AT(threads), WHOLE, COMPUTING, "(default: one for each core)", 1, STET_MAX_THREADS},
    {"--json", "", AT(json), FLAG, ALL, "print the result as one JSON object"},
    {"--help", "", AT(help), FLAG, ALL, "print this help"},
};
static const struct option *const options_end = options + sizeof options / sizeof *options;

void complain(arguments *parsed, const char *format, ...) {
    va_list values;
    va_start(values, format);
    if (!parsed->problem[0]) (void)vsnprintf(parsed->problem, sizeof parsed->problem, format, values);
    va_end(values);
}

// The index of `word` in "a|b|c", or UNSET.
static int64_t choice_index(const char *choices, const char *word) {
    for (int64_t index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && strncmp(choices, word, length) == 0) return index;
        choices += length + (choices[length] == '|');
    }
    return UNSET;
}

static void store(arguments *parsed, const struct option *option, const char *value) {
    void *place = (char *)parsed + option->offset;
    char *end = NULL;
    errno = 0;
    if (option->kind == TEXT) {
        *(const char **)place = value;
    } else if (option->kind == CHOICE) {
        if ((*(int64_t *)place = choice_index(option->value, value)) == UNSET)
            complain(parsed, "%s takes %s, not '%s'", option->name, option->value, value);
    } else if (option->kind != WHOLE) {
        static const char *const ranges[] = {
            [POSITIVE] = "above 0", [AMOUNT] = "of 0 or more", [SHARE] = "from 0 to under 1"};
        double number = *(double *)place = strtod(value, &end);
        if (*end || errno ||
            !(number >= (option->kind == POSITIVE ? FLT_MIN : 0) &&
              number < (option->kind == SHARE ? 1 : FLT_MAX)))
            complain(parsed, "%s takes a number %s, not '%s'", option->name, ranges[option->kind], value);
    } else {
        int64_t number = *(int64_t *)place = strtoll(value, &end, 10);
        if (*end || errno || number < option->least || number > option->most)
            complain(parsed, "%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                     option->name, option->least, option->most, value);
    }
}

// Reads "--name", "--name=value" or "--name value". Returns whether it used the next word.
static bool read_option(arguments *parsed, command_id command, const char *word, const char *next) {
    if (strcmp(word, "-h") == 0) word = "--help";
    size_t length = strcspn(word, "=");
    const struct option *option = options;
    while (option < options_end && (!(option->commands & command) || strlen(option->name) != length ||
                                    strncmp(option->name, word, length) != 0))
        option++;
    const char *value = word[length] ? word + length + 1 : next && strncmp(next, "--", 2) != 0 ? next : NULL;
    if (choice_index("--resume", word) != UNSET) {
        complain(parsed, "%s is not supported yet", word);
    } else if (option == options_end) {
        complain(parsed, "unknown option '%.*s'", (int)length, word);
    } else if (option->kind == FLAG) {
        *((bool *)((char *)parsed + option->offset)) = true;
        if (word[length]) complain(parsed, "%s takes no value", option->name);
    } else if (!value || !*value) {
        complain(parsed, "%s needs a value: %s", option->name, option->value);
    } else {
        store(parsed, option, value);
        return !word[length];
    }
    return false;
}

static bool is_missing(const arguments *parsed, const struct option *option) {
    const void *place = (const char *)parsed + option->offset;
    return option->kind == CHOICE ? *(const int64_t *)place == UNSET : !*(const char *const *)place;
}

arguments parse_arguments(command_id command, const char *subject, int count, char *const *words) {
    arguments parsed = {.epochs = 4,
                        .qat_epochs = 1,
                        .batch = 64,
                        .seed = 1,
                        .loss = UNSET,
                        .mode = MODE_QAT,
                        .format = UNSET,
                        .weight_decay = UNSET};
    for (int i = 0; i < count; i++) {
        if (words[i][0] == '-')
            i += read_option(&parsed, command, words[i], i + 1 < count ? words[i + 1] : NULL);
        else if (parsed.subject)
            complain(&parsed, "unexpected argument '%s'", words[i]);
        else
            parsed.subject = words[i];
    }
    if (!parsed.subject) complain(&parsed, "%s is missing", subject);
    for (const struct option *option = options; option < options_end; option++)
        if (option->required && (option->commands & command) && is_missing(&parsed, option))
            complain(&parsed, "%s %s is missing", option->name, option->value);
    return parsed;
}

void print_options(command_id command, FILE *stream) {
    for (const struct option *option = options; option < options_end; option++)
        if (option->commands & command)
            (void)fprintf(stream, "  %s %-*s%s\n", option->name, HELP_COLUMN - 3 - (int)strlen(option->name),
                          option->value, option->help);
}
