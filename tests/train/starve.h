// Makes one allocation fail. The linker sends stet's calls here (--wrap), and Jansson and libcsv take these
// functions as their allocators. An arena seldom asks the system for memory, but any request may be the one
// that must, so those count too. zlib and stb allocate out of reach, so the calls into them fail as a whole.
#ifndef STET_TESTS_STARVE_H
#define STET_TESTS_STARVE_H

#include <stdbool.h>
#include <stdint.h>

// Counts allocations from 1, and fails the one with this number. 0 fails none.
void start_starving(int64_t victim);
// Returns how many were counted.
int64_t stop_starving(void);

#endif
