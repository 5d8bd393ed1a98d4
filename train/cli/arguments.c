// One table drives parsing, checking and --help.
#include "arguments.h"

#include <errno.h>
#include <float.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <stet/context.h>

typedef enum { FLAG, TEXT, WHOLE, POSITIVE, AMOUNT, SHARE, CHOICE } value_kind;

enum {
    READING = TRAIN | EVAL | RUN,
    MODELLING = TRAIN | BENCH,
    COMPUTING = READING | BENCH,
    ALL = COMPUTING | INSPECT | EXPORT,
    MOST = 1000000,
    LARGEST_IMAGE = 4096,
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
    bool incidental; // it may change when a run is resumed. Data is compared by its contents.
} options[] = {
    {"--data", "DATA", AT(data), TEXT, TRAIN | EVAL,
     "fashion-mnist, a CSV file, or a folder of IDX, .npy or class folders", .required = true,
     .incidental = true},
    {"--input", "FILE", AT(input), TEXT, RUN, "samples: .npy (batch axis first), CSV, or an image",
     .required = true},
    {"--output", "Y.npy", AT(output), TEXT, RUN, "where to write the results (default: print them)"},
    {"--codes", "", AT(codes), FLAG, RUN, "uint8 codes in and out, in place of real numbers"},
    {"--label", "COLUMN", AT(label), TEXT, READING,
     "a table's label column, by name or number (default: the last)", .incidental = true},
    {"--ignore", "COLUMNS", AT(ignore), TEXT, READING,
     "a table's columns that are no inputs, separated by commas", .incidental = true},
    {"--decimal", "point|comma", AT(decimal), CHOICE, READING,
     "a table's decimal mark, where its numbers do not show it", .incidental = true},
    {"--image-size", "N", AT(image_size), WHOLE, TRAIN, "resize images to N by N", 1, LARGEST_IMAGE},
    {"--test", "DATA", AT(test), TEXT, TRAIN, "the test set (default: the data's own, or a tenth of it)",
     .incidental = true},
    {"--validation", "X", AT(validation), SHARE, TRAIN,
     "set this share aside, and keep the epoch that is best on it"},
    {"--out", "DIR", AT(out), TEXT, TRAIN, "where to write (default: out/NET, or out/NET-2 and so on)",
     .incidental = true},
    {"--resume", "", AT(resume), FLAG, TRAIN, "go on from DIR's checkpoint, or start if it has none",
     .incidental = true},
    {"--from", "CHECKPOINT", AT(from), TEXT, TRAIN, "start from the float network that another run trained",
     .incidental = true},
    {"--format", "c|onnx", AT(format), CHOICE, EXPORT, "freestanding C99, or a QDQ ONNX model",
     .required = true},
    {"--out", "PATH", AT(out), TEXT, EXPORT, "the folder for C, or the ONNX file", .required = true},
    {"--name", "NAME", AT(name), TEXT, EXPORT, "of the C files and their functions (default: model)"},
    {"--mode", "float|qat|int8", AT(mode), CHOICE, BENCH, "a training step, or inference (default: qat)"},
    {"--layers", "", AT(layers), FLAG, BENCH, "also time each layer"},
    {"--epochs", "N", AT(epochs), WHOLE, TRAIN,
     "in float (default: 4; more for small data, 0 if NET is trained)", 0, MOST},
    {"--qat-epochs", "N", AT(qat_epochs), WHOLE, TRAIN,
     "with QAT (default: 1; more for small data). 0 only calibrates", 0, MOST},
    {"--batch", "N", AT(batch), WHOLE, MODELLING, "samples in a step (default: 64)", 1, MOST},
    {"--lr", "X", AT(rate), POSITIVE, TRAIN, "peak learning rate (default: 0.003; less if NET is trained)"},
    {"--qat-lr", "X", AT(qat_rate), POSITIVE, TRAIN,
     "QAT's (default: a twentieth of that at 8 bits, more below)"},
    {"--weight-decay", "X", AT(weight_decay), AMOUNT, TRAIN,
     "AdamW's, on weights only (default: 0.01; more for small tables)"},
    {"--label-smoothing", "X", AT(label_smoothing), SHARE, TRAIN,
     "the share of a label that all classes get (default: 0)"},
    {"--clip-norm", "X", AT(clip_norm), AMOUNT, TRAIN,
     "the longest that the gradient may be (default: 0, no limit)"},
    {"--flip", "", AT(flip), FLAG, TRAIN, "mirror half of the training images"},
    {"--shift", "N", AT(shift), WHOLE, TRAIN, "move training images by up to N pixels each way", 0,
     LARGEST_IMAGE},
    {"--seed", "N", AT(seed), WHOLE, MODELLING, "for weights, shuffling and hold-out (default: 1)", 0,
     INT64_MAX},
    {"--loss", "cross-entropy|mse", AT(loss), CHOICE, TRAIN | EVAL,
     "(default: the one that suits the labels)"},
    {"--weight-bits", "N", AT(weight_bits), WHOLE, MODELLING, "2 to 8 (default: 8)", 2, 8},
    {"--activation-bits", "N", AT(activation_bits), WHOLE, MODELLING, "2 to 8 (default: 8)", 2, 8},
    {"--layer-bits", "NAME=W[/A],...", AT(layer_bits), TEXT, MODELLING,
     "named layers' weight and activation bits: conv2d_1=8,linear_1=2/4"},
    {"--weights", "symmetric|shifted", AT(weights), CHOICE, MODELLING,
     "shifted: a zero point for each channel"},
    {"--scales", "any|pow2", AT(scales), CHOICE, MODELLING, "pow2: every rescale is a bit shift"},
    {"--steps", "observed|learned", AT(steps), CHOICE, MODELLING,
     "how step sizes are found (default: learned below 8 bits)"},
    {"--calibration", "min-max|percentile|least-error", AT(calibration), CHOICE, MODELLING,
     "how ranges are found (default: least-error for learned steps)"},
    {"--percentile", "X", AT(percentile), POSITIVE, MODELLING,
     "for --calibration percentile (default: 99.99)"},
    {"--amp", "off|bf16|fp16", AT(amp), CHOICE, MODELLING, "mixed precision (default: off)"},
    {"--threads", "N", AT(threads), WHOLE, COMPUTING, "(default: one for each core)", 1, STET_MAX_THREADS,
     .incidental = true},
    {"--json", "", AT(json), FLAG, ALL, "print the result as one JSON object", .incidental = true},
    {"--help", "", AT(help), FLAG, ALL, "print this help"},
};
_Static_assert(sizeof options / sizeof *options <= MOST_OPTIONS, "list_settings needs room");
static const struct option *const options_end = options + sizeof options / sizeof *options;

static const arguments defaults = {.epochs = UNSET,
                                   .qat_epochs = UNSET,
                                   .batch = 64,
                                   .seed = 1,
                                   .weight_bits = 8,
                                   .activation_bits = 8,
                                   .loss = UNSET,
                                   .mode = MODE_QAT,
                                   .format = UNSET,
                                   .decimal = UNSET,
                                   .steps = UNSET,
                                   .calibration = UNSET,
                                   .weight_decay = UNSET};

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
    if (option == options_end) {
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
    arguments parsed = defaults;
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
    if (parsed.percentile > 0 && parsed.calibration == UNSET) parsed.calibration = CALIBRATION_PERCENTILE;
    if (parsed.percentile > 0 &&
        (parsed.percentile <= 50 || parsed.percentile > 100 || parsed.calibration != CALIBRATION_PERCENTILE))
        complain(&parsed, "--percentile takes a number above 50 and up to 100, for --calibration percentile");
    return parsed;
}

// One "NAME=W" or "NAME=W/A". The name may hold '=' too.
static bool read_layer(char *item, stet_qat *layer) {
    char *equals = strrchr(item, '=');
    if (!equals || (fnmatch("=[2-8]", equals, 0) != 0 && fnmatch("=[2-8]/[2-8]", equals, 0) != 0))
        return false;
    *equals = '\0';
    *layer = (stet_qat){
        .layer = item, .weight_bits = equals[1] - '0', .activation_bits = equals[2] ? equals[3] - '0' : 0};
    return true;
}

void read_layer_bits(stet_arena *arena, arguments *parsed) {
    char *rest = parsed->layer_bits ? stet_arena_print(arena, "%s", parsed->layer_bits) : NULL;
    stet_qat *layers =
        rest ? stet_arena_alloc(arena, (strlen(rest) / strlen("=8,") + 1) * sizeof *layers) : NULL;
    parsed->layer_options = layers;
    for (char *item; layers && (item = strsep(&rest, ","));) {
        if (read_layer(item, &layers[parsed->layer_count]))
            parsed->layer_count++;
        else
            complain(parsed, "--layer-bits takes NAME=W or NAME=W/A with widths from 2 to 8, not '%s'", item);
    }
}

// An option's value as it would be typed, or NULL if it has none.
static const char *value_text(stet_arena *arena, const arguments *parsed, const struct option *option) {
    const void *place = (const char *)parsed + option->offset;
    if (option->kind == FLAG) return *(const bool *)place ? "on" : NULL;
    if (option->kind == TEXT) return *(const char *const *)place;
    if (option->kind != WHOLE && option->kind != CHOICE)
        return *(const double *)place > 0 ? stet_arena_print(arena, "%.7g", *(const double *)place) : NULL;
    int64_t number = *(const int64_t *)place;
    if (number < option->least) return NULL;
    if (option->kind == WHOLE) return stet_arena_print(arena, "%" PRId64, number);
    const char *choice = option->value;
    while (number--) choice += strcspn(choice, "|") + 1;
    return stet_arena_print(arena, "%.*s", (int)strcspn(choice, "|"), choice);
}

int list_settings(stet_arena *arena, command_id command, const arguments *parsed, stet_metadata *settings) {
    int count = 0;
    for (const struct option *option = options; option < options_end; option++)
        if ((option->commands & command) && !option->incidental)
            settings[count++] = (stet_metadata){option->name, value_text(arena, parsed, option)};
    return count;
}

void print_options(command_id command, FILE *stream) {
    for (const struct option *option = options; option < options_end; option++) {
        if (!(option->commands & command)) continue;
        int width = fprintf(stream, "  %s %s", option->name, option->value);
        bool fits = width < HELP_COLUMN;
        (void)fprintf(stream, "%s%*s%s\n", fits ? "" : "\n", HELP_COLUMN - (fits ? width : 0), "",
                      option->help);
    }
}
