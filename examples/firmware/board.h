// What main.c asks of the board. startup.c answers, on any Cortex-M with a debugger or under QEMU.
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stdint.h>

// Text and files on the host. A file that cannot be opened is -1.
void board_print(const char *text);
int32_t board_open(const char *path, bool to_write);
bool board_read(int32_t file, void *bytes, uint32_t count);
bool board_write(int32_t file, const void *bytes, uint32_t count);

// Of the processor's clock since main began. It wraps at 2^24, and needs a SysTick timer.
uint32_t board_ticks(void);
// The most that has been in use.
uint32_t board_stack_bytes(void);

#endif
