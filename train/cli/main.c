// The stet program: it picks a command, and turns the outcome into output and an exit status.
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "folder.h"

enum { DONE, FAILED, WRONG_USAGE };

static const struct command {
    const char *name, *subject, *required;
    command_id id;
    void (*run)(stet_context *cx, const arguments *given, json_t *result);
    const char *summary;
} commands[] = {
    {"train", "NET", " --data DATA", TRAIN, command_train,
     "Train in float, fine-tune with QAT, and write the integer model."},
    {"eval", "MODEL", " --data DATA", EVAL, command_eval,
     "Score a model on the data's test split, or on all of it."},
    {"run", "MODEL", " --input FILE", RUN, command_run, "Run a model on an array, a table or an image."},
    {"export", "MODEL", " --format c|onnx --out PATH", EXPORT, command_export,
     "Write an integer model as freestanding C, or as ONNX."},
    {"inspect", "MODEL", "", INSPECT, command_inspect,
     "List a model's layers, scales, shifts, flash and RAM."},
    {"bench", "NET", "", BENCH, command_bench, "Time a training step or int8 inference, on random data."},
};
static const struct command *const commands_end = commands + sizeof commands / sizeof *commands;

static bool takes_network(const struct command *command) { return command->id & (TRAIN | BENCH); }

static void print_networks(FILE *stream) {
    (void)fputs("NET is a float .onnx file, or one of:", stream);
    for (int i = 0; stet_network_name(i); i++) (void)fprintf(stream, " %s", stet_network_name(i));
    (void)fputs("\n", stream);
}

static void print_overview(FILE *stream) {
    (void)fputs("stet: quantization-aware training in C\n\n", stream);
    for (const struct command *command = commands; command < commands_end; command++)
        (void)fprintf(stream, "  stet %s %s%s\n      %s\n", command->name, command->subject,
                      command->required, command->summary);
    (void)fputs("\n", stream);
    print_networks(stream);
    (void)fputs("MODEL is the model.safetensors that training writes. eval, run and inspect also take a "
                "float .onnx file.\n"
                "`stet COMMAND --help` lists a command's options.\n",
                stream);
}

static void print_help(const struct command *command) {
    printf("Usage: stet %s %s%s [options]\n%s\n", command->name, command->subject, command->required,
           command->summary);
    if (takes_network(command)) print_networks(stdout);
    printf("\n");
    print_options(command->id, stdout);
}

static void print_result(json_t *result, bool as_json) {
    if (as_json) {
        (void)json_dumpf(result, stdout, JSON_REAL_PRECISION(9));
        printf("\n");
        return;
    }
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(result, key, value) {
        if (json_is_string(value)) printf("%-15s %s\n", key, json_string_value(value));
        if (json_is_integer(value))
            printf("%-15s %" JSON_INTEGER_FORMAT "\n", key, json_integer_value(value));
        if (json_is_real(value))
            printf("%-15s %.*g\n", key, json_real_value(value) < 1e3 ? 4 : 7, json_real_value(value));
    }
}

static int report(const char *message, bool as_json, int status) {
    (void)fprintf(stderr, "stet: %s\n", message);
    json_t *result = json_object();
    put_text(result, "error", message);
    if (as_json) print_result(result, true);
    json_decref(result);
    return status;
}

static bool is_network(const char *name) {
    for (int i = 0; stet_network_name(i); i++)
        if (strcmp(stet_network_name(i), name) == 0) return true;
    return false;
}

// Jansson's calls do not all report a failed allocation, and a result must not lack a member unnoticed.
static bool json_starved; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

static void *allocate_json(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) json_starved = true;
    return memory;
}

static int execute(stet_context *cx, const struct command *command, const arguments *given) {
    json_t *result = json_object();
    if (!stet_failed(cx)) command->run(cx, given, result);
    if (!stet_failed(cx) && !json_starved) print_result(result, given->json);
    if (json_starved) stet_fail(cx, "out of memory");
    if (fflush(stdout) != 0 || ferror(stdout)) stet_fail(cx, "cannot write to standard output");
    json_decref(result);
    return stet_failed(cx) ? report(stet_error(cx), given->json, FAILED) : DONE;
}

static int refuse_usage(const struct command *command, const arguments *given, bool unknown_network) {
    report(given->problem, given->json, WRONG_USAGE);
    if (unknown_network) print_networks(stderr);
    (void)fprintf(stderr, "Try `stet %s --help`.\n", command->name);
    return WRONG_USAGE;
}

static int run_command(const struct command *command, int count, char *const *words) {
    arguments given = parse_arguments(command->id, command->subject, count, words);
    if (given.help) {
        print_help(command);
        return DONE;
    }
    bool unknown =
        takes_network(command) && given.subject && !is_network(given.subject) && !is_onnx(given.subject);
    if (unknown)
        complain(&given, "unknown network '%s'%s", given.subject,
                 strstr(given.subject, ".safetensors")
                     ? ". To start from a checkpoint, name its network and give --from"
                     : "");
    if (given.image_size && is_onnx(given.subject))
        complain(&given, "--image-size is for reference networks: an ONNX file has a size of its own");
    stet_context *cx = stet_open((stet_options){.seed = (uint64_t)given.seed, .threads = (int)given.threads});
    stet_arena arena = {.context = cx};
    read_layer_bits(&arena, &given);
    given.from = file_of_run(&arena, given.from, CHECKPOINT_FILE);
    if (!takes_network(command)) given.subject = file_of_run(&arena, given.subject, MODEL_FILE);
    int status = given.problem[0] ? refuse_usage(command, &given, unknown) : execute(cx, command, &given);
    stet_close(cx);
    return status;
}

int main(int count, char **words) {
    json_set_alloc_funcs(allocate_json, free);
    (void)signal(SIGXFSZ, SIG_IGN); // so that a limit on file sizes is an error like a full disk
    const char *name = count > 1 ? words[1] : "";
    for (const struct command *command = commands; command < commands_end; command++)
        if (strcmp(name, command->name) == 0) return run_command(command, count - 2, words + 2);
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_overview(stdout);
        return DONE;
    }
    if (strcmp(name, "--version") == 0) {
        printf("stet " STET_VERSION "\n");
        return DONE;
    }
    if (*name) (void)fprintf(stderr, "stet: unknown command '%s'\n\n", name);
    print_overview(stderr);
    return WRONG_USAGE;
}
