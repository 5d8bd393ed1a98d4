// Reads a .npy or safetensors file and writes it again, so that Python can check both directions.
#include <stdio.h>
#include <string.h>

#include <stet/files.h>

int main(int count, char **arguments) {
    if (count != 3) {
        (void)fputs("usage: copy_file FROM TO\n", stderr);
        return 2;
    }
    stet_context *cx = stet_open((stet_options){.threads = 1});
    if (!cx) return 1;
    const char *from = arguments[1], *to = arguments[2], *ending = strrchr(from, '.');
    stet_arena arena = {.context = cx};
    stet_safetensors contents;
    bool copied = ending && strcmp(ending, ".npy") == 0 ? stet_npy_write(stet_npy_read(cx, from), to)
                                                        : stet_safetensors_read(&arena, from, &contents) &&
                                                              stet_safetensors_write(cx, to, &contents);
    if (!copied) (void)fprintf(stderr, "%s\n", stet_error(cx));
    stet_close(cx);
    return !copied;
}
