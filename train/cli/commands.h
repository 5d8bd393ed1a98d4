// The commands, and what they share. A command reports failure through its context, and fills `result`.
#ifndef STET_CLI_COMMANDS_H
#define STET_CLI_COMMANDS_H

#include <jansson.h>

#include <stet/stet.h>

#include "arguments.h"

void command_train(stet_context *cx, const arguments *given, json_t *result);
void command_eval(stet_context *cx, const arguments *given, json_t *result);
void command_run(stet_context *cx, const arguments *given, json_t *result);
void command_export(stet_context *cx, const arguments *given, json_t *result);
void command_inspect(stet_context *cx, const arguments *given, json_t *result);
void command_bench(stet_context *cx, const arguments *given, json_t *result);

// Adds a member to the result. A number that is not finite becomes null.
void put_number(json_t *result, const char *key, double value);
void put_count(json_t *result, const char *key, int64_t value);
void put_text(json_t *result, const char *key, const char *text);

// Whether a path names an ONNX file.
bool is_onnx(const char *path);
// NET: a reference network with these sizes, or an ONNX file, which has its own.
stet_model *open_network(stet_context *cx, const char *name, stet_network_sizes sizes);

// What the options ask of the library.
stet_qat qat_options(const arguments *given);
stet_augmentation augmentation_option(const arguments *given);
char decimal_option(const arguments *given);
stet_dtype precision_option(const arguments *given);

#endif
