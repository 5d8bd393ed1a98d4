// The folder that a training run writes.
#ifndef STET_CLI_FOLDER_H
#define STET_CLI_FOLDER_H

#include <stet/context.h>

#include "arguments.h"

// The checkpoint is moved first, so that no other run's files are ever left to be resumed with it.
enum { CHECKPOINT_FILE, MODEL_FILE, METRICS_FILE, REPORT_FILE, RUN_FILES };

typedef struct {
    const char *path, *files[RUN_FILES];
    const char *aside, *files_aside[RUN_FILES]; // where an earlier run went, or NULL
    bool created, locked;
    int descriptor;
} run_folder;

// Makes --out, or the first unused of out/NET, out/NET-2... (with --resume, the last used), and locks it.
// Fails if it takes no files. An earlier run that is not resumed moves to the first unused of earlier-1/,
// earlier-2/...
run_folder open_folder(stet_arena *texts, const arguments *given);
// The path as it is, or if that is the folder of a run, the path of this one of its files.
const char *file_of_run(stet_arena *texts, const char *path, int file);
// Until it has one, a run writes nothing else.
bool has_checkpoint(const run_folder *folder);
// Unlocks the folder. After a failure that left no checkpoint, the folder is again as it was found.
void close_folder(const stet_context *cx, run_folder folder);

#endif
