// The command line, parsed.
#ifndef STET_CLI_ARGUMENTS_H
#define STET_CLI_ARGUMENTS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef enum { TRAIN = 1, EVAL = 2, RUN = 4, INSPECT = 8, BENCH = 16, EXPORT = 32 } command_id;

// A choice is an index into its option's list.
enum { UNSET = -1 };
enum { WEIGHTS_SYMMETRIC, WEIGHTS_SHIFTED };
enum { SCALES_ANY, SCALES_POW2 };
enum { AMP_OFF, AMP_BF16, AMP_FP16 };
enum { FORMAT_C, FORMAT_ONNX };
enum { MODE_FLOAT, MODE_QAT, MODE_INT8 };

typedef struct {
    const char *subject; // NET or MODEL
    const char *data, *test, *out, *input, *output, *label, *name;
    int64_t epochs, qat_epochs, batch, seed, threads, weight_bits, activation_bits;
    int64_t loss, weights, scales, amp, mode, format;
    double rate;                                     // 0 if it was not given
    double label_smoothing, clip_norm, weight_decay; // the decay is UNSET if it was not given
    bool codes, layers, json, help;
    char problem[400]; // what is wrong with the usage, or ""
} arguments;

// Parses the words after the command's name. `subject` names the one word that is no option.
arguments parse_arguments(command_id command, const char *subject, int count, char *const *words);
// Lists the command's options.
void print_options(command_id command, FILE *stream);
// Records a problem unless there is one already.
void complain(arguments *parsed, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
