// The runtime's plain kernels as text, of which generated C takes the declarations that it uses.
#ifndef STET_EXPORT_C_KERNELS_H
#define STET_EXPORT_C_KERNELS_H

#include <stdio.h>

#include <stet/context.h>

// The headers, which the build embeds. The list ends with NULL.
extern const char *const stet_kernel_texts[];

typedef struct stet_c_kernels stet_c_kernels;

// All the declarations, with none chosen yet. NULL if memory is short.
stet_c_kernels *stet_c_kernels_new(stet_arena *arena);
// Chooses what this code names, and all that that needs in turn.
void stet_c_kernels_use(stet_c_kernels *kernels, const char *code);
// Writes the chosen declarations, with their comments.
void stet_c_kernels_write(const stet_c_kernels *kernels, FILE *stream);

#endif
