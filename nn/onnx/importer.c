// Refusals and budgets.
#include "onnx/importer.h"

#include <stdarg.h>

#include "files/source.h"

void stet_onnx_refuse(importer *im, const char *format, ...) {
    char cause[sizeof im->context->error] = "";
    const Onnx__NodeProto *node = im->call.node;
    if (node) {
        const char *name = node->name && node->name[0] ? node->name : node->n_output ? node->output[0] : "";
        (void)snprintf(cause, sizeof cause, "node '%.80s' (%.40s): ", name, node->op_type);
    }
    size_t length = strlen(cause);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause + length, sizeof cause - length, format, arguments);
    va_end(arguments);
    for (char *c = cause; *c; c++) // the file's names must not steer a terminal
        if ((unsigned char)*c < ' ') *c = '?';
    stet_refuse_file(im->context, im->path, "%s", cause);
    longjmp(im->escape, 1);
}

void stet_onnx_check(importer *im) {
    if (!stet_failed(im->context)) return;
    char cause[sizeof im->context->error];
    memcpy(cause, im->context->error, sizeof cause);
    stet_clear_error(im->context);
    stet_onnx_refuse(im, "%s", cause);
}

static bool spend(int64_t *left, int64_t count, int64_t each) {
    if (count < 0 || (each > 0 && count > *left / each)) return false;
    *left -= count * each;
    return true;
}

void stet_onnx_spend_bytes(importer *im, int64_t count, size_t size) {
    if (!spend(&im->budget.bytes, count, (int64_t)size))
        stet_onnx_refuse(im, "the constants that the file computes pass the limit of 256 MiB");
}

void stet_onnx_spend_elements(importer *im, int64_t count) {
    if (!spend(&im->budget.elements, count, 1))
        stet_onnx_refuse(im, "one sample's activations pass the limit of 2^28 elements in all");
}

void stet_onnx_spend_products(importer *im, int64_t results, int64_t each) {
    if (!spend(&im->budget.products, results, each))
        stet_onnx_refuse(im, "one sample passes the limit of 2^36 multiply-adds");
}

void *stet_onnx_array(importer *im, int64_t count, size_t size) {
    stet_onnx_spend_bytes(im, count, size);
    void *memory = stet_arena_alloc(&im->arena, (size_t)count * size);
    stet_onnx_check(im);
    return memory;
}

int stet_onnx_axis(importer *im, int64_t axis, int rank) {
    if (axis < -rank || axis >= rank)
        stet_onnx_refuse(im, "there is no axis %" PRId64 " among %d", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}
