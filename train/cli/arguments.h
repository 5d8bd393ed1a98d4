// The command line, parsed.
#ifndef STET_CLI_ARGUMENTS_H
#define STET_CLI_ARGUMENTS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include <stet/files.h>
#include <stet/qat.h>

typedef enum { TRAIN = 1, EVAL = 2, RUN = 4, INSPECT = 8, BENCH = 16, EXPORT = 32 } command_id;

// A choice is an index into its option's list.
enum { UNSET = -1 };
enum { WEIGHTS_SYMMETRIC, WEIGHTS_SHIFTED };
enum { SCALES_ANY, SCALES_POW2 };
enum { AMP_OFF, AMP_BF16, AMP_FP16 };
enum { FORMAT_C, FORMAT_ONNX };
enum { MODE_FLOAT, MODE_QAT, MODE_INT8 };
enum { DECIMAL_POINT, DECIMAL_COMMA };
enum { STEPS_OBSERVED, STEPS_LEARNED };
enum { CALIBRATION_MIN_MAX, CALIBRATION_PERCENTILE, CALIBRATION_LEAST_ERROR };

enum { MOST_OPTIONS = 64 };

typedef struct {
    const char *subject; // NET or MODEL
    const char *data, *test, *out, *from, *input, *output, *label, *ignore, *name, *layer_bits;
    int64_t epochs, qat_epochs; // UNSET if they were not given
    int64_t batch, seed, threads, weight_bits, activation_bits, image_size, shift;
    int64_t loss, weights, scales, steps, calibration, amp, mode, format, decimal;
    double rate, qat_rate, percentile; // 0 if they were not given
    double weight_decay;               // UNSET if it was not given
    double validation, label_smoothing, clip_norm;
    bool resume, flip, codes, layers, json, help;
    const stet_qat *layer_options; // see read_layer_bits
    int layer_count;
    char problem[400]; // what is wrong with the usage, or ""
} arguments;

// Parses the words after the command's name. `subject` names the one word that is no option.
arguments parse_arguments(command_id command, const char *subject, int count, char *const *words);
// Turns --layer-bits into `layer_options`.
void read_layer_bits(stet_arena *arena, arguments *parsed);
// The options that decide a command's result, with their values. Returns their number, at most MOST_OPTIONS.
int list_settings(stet_arena *arena, command_id command, const arguments *parsed, stet_metadata *settings);
// Lists the command's options.
void print_options(command_id command, FILE *stream);
// Records a problem unless there is one already.
void complain(arguments *parsed, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
