// What a Cortex-M needs before main, and semihosting: calls that a debugger or QEMU answers for the host.
#include "board.h"

enum { OPEN = 0x01, WRITE_TEXT = 0x04, WRITE = 0x05, READ = 0x06, EXIT = 0x20 };
enum { MODE_READ_BYTES = 1, MODE_WRITE_BYTES = 5, APPLICATION_EXIT = 0x20026 };
enum { UNUSED_STACK = 0x5a5a5a5a, MOST_TICKS = 0xffffff, COUNT_PROCESSOR_CLOCK = 5 };

extern uint32_t data_image[], data_start[], data_end[], zeros_end[], stack_top[]; // from sections.ld
extern volatile struct { uint32_t control, reload, current; } systick;

int main(void);
void reset(void);

static int32_t ask_host(uint32_t operation, const void *arguments) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return (int32_t)r0;
}

void board_print(const char *text) { ask_host(WRITE_TEXT, text); }

int32_t board_open(const char *path, bool to_write) {
    uint32_t length = 0;
    while (path[length]) length++;
    return ask_host(OPEN,
                    (uint32_t[]){(uint32_t)path, to_write ? MODE_WRITE_BYTES : MODE_READ_BYTES, length});
}

// The host answers with the number of bytes that are left.
bool board_read(int32_t file, void *bytes, uint32_t count) {
    return ask_host(READ, (uint32_t[]){(uint32_t)file, (uint32_t)bytes, count}) == 0;
}

bool board_write(int32_t file, const void *bytes, uint32_t count) {
    return ask_host(WRITE, (uint32_t[]){(uint32_t)file, (uint32_t)bytes, count}) == 0;
}

uint32_t board_ticks(void) { return -systick.current & MOST_TICKS; }

uint32_t board_stack_bytes(void) {
    const uint32_t *word = zeros_end;
    while (*word == UNUSED_STACK) word++;
    return (uint32_t)((const char *)stack_top - (const char *)word);
}

static void stop(int status) {
    for (;;) ask_host(EXIT, (uint32_t[]){APPLICATION_EXIT, (uint32_t)status});
}

static void fault(void) {
    board_print("hard fault\n");
    stop(2);
}

void reset(void) {
    uint32_t *word = data_start, *stack;
    __asm__ volatile("mov %0, sp" : "=r"(stack));
    for (const uint32_t *image = data_image; word < data_end;) *word++ = *image++;
    while (word < zeros_end) *word++ = 0;
    while (word < stack) *word++ = UNUSED_STACK;
    systick.reload = MOST_TICKS;
    systick.current = 0;
    systick.control = COUNT_PROCESSOR_CLOCK;
    stop(main());
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void); // reset, the non-maskable interrupt, and a hard fault
} vectors = {stack_top, {reset, fault, fault}};
