// Writes FOLDER/<row>.<instruction set>.safetensors for each row of the op table: operands x0, x1..., the
// result y, the gradients dy, dx0, dx1..., the statistics after the op, and the row's PyTorch expression.
#include <stdio.h>

#include "support/op_table.h"

typedef struct {
    stet_arena arena;
    stet_stored_tensor tensors[2 * MOST_OPERANDS + 2];
    int count;
} dump;

// Keeps the tensor's present values.
static void add(dump *d, const char *name, const stet_tensor *tensor) {
    const stet_tensor *copy = tensor ? stet_copy_as(tensor, tensor->dtype) : NULL;
    if (copy) d->tensors[d->count++] = (stet_stored_tensor){name, copy->shape, copy->dtype, copy->data};
}

static bool dump_row(const op_row *row, stet_isa isa, const char *folder) {
    stet_context *cx = stet_open((stet_options){.isa = isa});
    if (!cx) return false;
    dump d = {{.context = cx}};
    operand_set operands = draw_operands(cx, row, 1);
    for (int i = 0; i < MOST_OPERANDS; i++) add(&d, stet_arena_print(&d.arena, "x%d", i), operands.x[i]);
    stet_tensor *y = apply_row(cx, row, &operands), *dy = draw_gradient(y);
    add(&d, "y", y);
    add(&d, "dy", dy);
    if (!row->no_gradient) stet_backward_from(y, dy);
    for (int i = 0; i < MOST_OPERANDS; i++) {
        if (has_gradient(row, i))
            add(&d, stet_arena_print(&d.arena, "dx%d", i), stet_gradient(operands.x[i]));
        if (row->operands[i].kind == KIND_STATISTIC)
            add(&d, stet_arena_print(&d.arena, "after%d", i), operands.x[i]);
    }
    const char *path =
        stet_arena_print(&d.arena, "%s/%s.%s.safetensors", folder, row->name, stet_isa_name(isa));
    bool written = stet_safetensors_write(
        cx, path, &(stet_safetensors){d.tensors, d.count, &(stet_metadata){"torch", row->torch}, 1});
    if (!written) (void)fprintf(stderr, "%s: %s\n", row->name, stet_error(cx));
    stet_close(cx);
    return written;
}

int main(int count, char **arguments) {
    if (count != 2) {
        (void)fputs("usage: dump_op_table FOLDER\n", stderr);
        return 2;
    }
    for (const op_row *row = op_rows; row < op_rows + op_row_count; row++) {
        FOR_EACH_ISA(isa) {
            if (!dump_row(row, isa, arguments[1])) return 1;
        }
    }
    return 0;
}
