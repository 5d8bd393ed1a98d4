// Running the stet program and the examples as a user does, in the working folder.
#ifndef STET_TESTS_PROGRAM_H
#define STET_TESTS_PROGRAM_H

#include <sys/types.h>

#include "support/scratch.h"

// What the last program printed.
extern char program_output[1 << 16], program_errors[1 << 16];

// Starts a program on words that spaces separate, with the file "stdin" as its input.
pid_t start_program(const char *program, const char *line);
// Waits for it. Returns its exit status, or minus the signal that ended it. A sanitizer's report fails the
// test.
int wait_for_program(pid_t child);
void run_program(const char *program, const char *line, int expected_status);
// The program must end with this status and message, and before it has trained.
void check_refusal(const char *program, const char *line, int status, const char *message);

// These need the definition STET_PROGRAMS, which is the folder of the programs.
#define start_stet(line) start_program(STET_PROGRAMS "/stet", line)
#define run_stet(line) run_program(STET_PROGRAMS "/stet", line, 0)
#define stet_refuses(line, status, message) check_refusal(STET_PROGRAMS "/stet", line, status, message)

// A number from the JSON object that was the whole of the last output.
double printed_number(const char *key);
// Whether two files have the same bytes.
bool same_contents(stet_context *cx, const char *first, const char *second);

#endif
