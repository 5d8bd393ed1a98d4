// Layers' names, as the network's author would write them:
//
//     a node with the weight "layer1.0.conv1.weight"     layer1.0.conv1
//     "/layer1/layer1.0/conv1/Conv"                      layer1.0.conv1
//     "/layer1/layer1.0/Add"                             layer1.0.add
//     "node_relu_2"                                      relu_2
#include "onnx/value.h"

#include <stdio.h>

enum { LONGEST_NAME = 96 };

// Only the end of a long name is kept.
static const char *tail_of(const char *text) {
    size_t length = strlen(text);
    return length > LONGEST_NAME ? text + length - LONGEST_NAME : text;
}

// The stored weight's name without ".weight", and a GRU's without ".weight_ih_l0".
static bool name_after_weight(const value *weight, char *name) {
    if (!weight || !weight->origin) return false;
    const char *text = tail_of(weight->origin->name), *dot = strrchr(text, '.');
    if (!dot || dot == text || strncmp(dot, ".weight", strlen(".weight")) != 0) return false;
    (void)snprintf(name, LONGEST_NAME + 1, "%.*s", (int)(dot - text), text);
    return true;
}

static void name_after_node(const Onnx__NodeProto *node, bool has_weights, char *name) {
    const char *part = tail_of(node->name ? node->name : "");
    if (strncmp(part, "node_", strlen("node_")) == 0) part += strlen("node_");
    char *end = name;
    for (size_t length = 0; *part; part += length + (part[length] == '/')) {
        length = strcspn(part, "/");
        const char *next = part[length] ? part + length + 1 : NULL;
        bool is_repeated = next && strncmp(part, next, length) == 0 && next[length] == '.';
        bool is_op = !next && strncmp(part, node->op_type, strlen(node->op_type)) == 0;
        if (length == 0 || is_repeated || (is_op && has_weights && end > name)) continue;
        if (end > name) *end++ = '.';
        for (size_t i = 0; i < length; i++)
            *end++ = (char)(is_op && part[i] >= 'A' && part[i] <= 'Z' ? part[i] - 'A' + 'a' : part[i]);
    }
    *end = '\0';
}

void stet_onnx_name(importer *im, stet_tensor *result) {
    const stet_node *layer = result->producer;
    if (!im->call.node || !layer || layer->name) return;
    bool has_weights = layer->input_count > 1 && layer->op->input_names[layer->input_count - 1];
    char name[LONGEST_NAME + 1];
    if (!has_weights || !name_after_weight(stet_onnx_optional_input(im, 1), name))
        name_after_node(im->call.node, has_weights, name);
    for (char *c = name; *c; c++)
        if (*c <= ' ' || *c > '~' || *c == '#') *c = '_';
    // QAT's options call the model's input "input".
    if (name[0] && strcmp(name, "input") != 0) stet_named(result, name);
    stet_onnx_check(im);
}
