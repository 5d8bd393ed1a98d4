// The folder that a training run writes.
#ifndef STET_CLI_FOLDER_H
#define STET_CLI_FOLDER_H

#include <stet/context.h>

#include "arguments.h"

typedef struct {
    const char *path, *model, *metrics;
    bool created;
} run_folder;

// Makes --out, or the first unused of out/NET, out/NET-2... Fails if it takes no files.
run_folder open_folder(stet_arena *texts, const arguments *given);
// Moves a finished run's files to the first unused of earlier-1/, earlier-2/... within the folder.
void set_earlier_run_aside(stet_arena *texts, run_folder folder);
// Removes a folder that this run made and left empty.
void abandon_folder(run_folder folder);

#endif
