// The folder that a training run writes.
#ifndef STET_CLI_FOLDER_H
#define STET_CLI_FOLDER_H

#include <stet/context.h>

#include "arguments.h"

typedef struct {
    const char *path, *model, *metrics;
    bool created;
} run_folder;

// Makes --out, or the first unused of out/NET, out/NET-2... Fails if it takes no files or holds a finished
// run.
run_folder open_folder(stet_arena *texts, const arguments *given);
// Removes a folder that this run made and left empty.
void abandon_folder(run_folder folder);

#endif
