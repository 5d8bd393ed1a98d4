// Writes the binary inputs that fuzzing starts from. Usage: fuzz_seeds FOLDER
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <zlib.h>

#include "harness.h"

static void write_idx_seeds(void) {
    static const uint8_t pixels[] = {0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 2, 0, 0, 0, 1, 1, 2, 3, 4};
    static const uint8_t floats[] = {0, 0, 0x0D, 1, 0, 0, 0, 2, 0xC0, 0x20, 0, 0, 0x3F, 0x80, 0, 0};
    write_input("idx/pixels", pixels, sizeof pixels);
    write_input("idx/floats", floats, sizeof floats);
    gzFile file = gzopen("idx/gzipped", "wb");
    require(file && gzwrite(file, pixels, sizeof pixels) && gzclose(file) == Z_OK, "gzip writes");
}

static void write_npy_seeds(stet_arena *arena) {
    static const char *const types[] = {"<f8", ">f4", "<f2", "<i8", ">i2", "|u1", "<u4", "|b1"};
    for (int i = 0; i < 16; i++) {
        char file[256] = {0};
        const char *type = types[i / 2];
        int length = snprintf(file + 10, 128, "{'descr': '%s', 'fortran_order': %s, 'shape': (2, 3), }\n",
                              type, i % 2 ? "True" : "False");
        memcpy(file, (uint8_t[]){0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, (uint8_t)length}, 9);
        write_input(stet_arena_print(arena, "npy/%d", i), file,
                    (size_t)length + 10 + 6 * (size_t)(type[2] - '0'));
    }
}

// Each layer of the released model alone, as small files mutate best. Further operands become its input too.
static void write_model_seeds(stet_arena *arena) {
    stet_context *cx = arena->context;
    stet_int_model *whole = stet_int_load(cx, STET_RELEASED "/1-model.safetensors");
    require(stet_int_save(whole, "model/whole"), stet_error(cx));
    for (int i = 0; i < whole->step_count; i++) {
        const stet_int_layer *layer = &whole->steps[i].layer;
        stet_int_model *part = stet_int_start(cx, layer->inputs[0], 1, 0);
        require(part && stet_int_layer_copy(&part->steps[0].layer, layer, &part->arena), stet_error(cx));
        for (int input = 0; input < layer->input_count; input++)
            part->steps[0].layer.inputs[input] = part->input;
        stet_int_save(stet_int_finish(part), stet_arena_print(arena, "model/%d-%s", i, layer->op->name));
        stet_clear_error(cx); // some layers cannot stand alone
    }
    require(stet_int_save(stet_int_load(cx, STET_RELEASED "/1-table-model.safetensors"), "model/table"),
            stet_error(cx));
}

int main(int count, char **words) {
    require(count == 2 && chdir(words[1]) == 0, "the folder exists");
    stet_arena arena = {.context = stet_open((stet_options){0})};
    (void)mkdir("idx", 0777), (void)mkdir("npy", 0777), (void)mkdir("model", 0777);
    write_idx_seeds();
    write_npy_seeds(&arena);
    write_model_seeds(&arena);
    stet_close(arena.context);
    return 0;
}
