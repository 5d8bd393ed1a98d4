// Walking a graph: its names, which nodes matter, and one node after another.
#include <stdio.h>
#include <stdlib.h>

#include "onnx/operators.h"

enum { MOST_ATTRIBUTES = 32 };

typedef struct {
    const char *name;
    const Onnx__TensorProto *initializer; // decoded when it is first read
    value *value;
    bool is_needed;
    int readers; // of its elements
} binding;

typedef struct scope {
    binding *bindings; // sorted by name
    size_t count;
    struct scope *outer; // around a branch of If
} scope;

static int by_name(const void *a, const void *b) {
    return strcmp(((const binding *)a)->name, ((const binding *)b)->name);
}

static binding *find_in(const scope *names, const char *name) {
    return name ? bsearch(&(binding){name}, names->bindings, names->count, sizeof(binding), by_name) : NULL;
}

static void bind(scope *names, binding entry) {
    if (entry.name && entry.name[0]) names->bindings[names->count++] = entry;
}

static scope initializers_of(importer *im, const Onnx__GraphProto *graph, size_t room) {
    if (graph->n_sparse_initializer) stet_onnx_refuse(im, "stet does not read sparse initializers");
    scope names = {stet_onnx_array(im, (int64_t)(graph->n_initializer + room), sizeof(binding)), 0,
                   im->scope};
    for (size_t i = 0; i < graph->n_initializer; i++)
        bind(&names, (binding){graph->initializer[i]->name, graph->initializer[i]});
    return names;
}

static void sort_names(importer *im, scope *names) {
    qsort(names->bindings, names->count, sizeof(binding), by_name);
    for (size_t i = 1; i < names->count; i++)
        if (by_name(&names->bindings[i - 1], &names->bindings[i]) == 0)
            stet_onnx_refuse(im, "two tensors have the name '%.80s'", names->bindings[i].name);
}

int stet_onnx_free_inputs(importer *im, const Onnx__GraphProto *graph, const Onnx__ValueInfoProto *found[2]) {
    scope stored = initializers_of(im, graph, 0);
    sort_names(im, &stored);
    int count = 0;
    for (size_t i = 0; i < graph->n_input; i++) {
        if (!graph->input[i]->name) stet_onnx_refuse(im, "an input has no name");
        if (find_in(&stored, graph->input[i]->name)) continue;
        if (count < 2) found[count] = graph->input[i];
        count++;
    }
    return count;
}

static void mark_read(const scope *names, const char *name, int readers) {
    binding *entry = find_in(names, name);
    if (!entry) return;
    entry->is_needed = true;
    entry->readers += readers;
}

// A node's inputs, and whatever the graphs inside it read.
static void mark_reads(const scope *names, const Onnx__NodeProto *node) {
    bool reads_elements = !node->op_type || strcmp(node->op_type, "Shape") != 0;
    for (size_t i = 0; i < node->n_input; i++) mark_read(names, node->input[i], reads_elements);
    for (size_t i = 0; i < node->n_attribute; i++) {
        const Onnx__GraphProto *inner = node->attribute[i]->g;
        for (size_t j = 0; inner && j < inner->n_node; j++) mark_reads(names, inner->node[j]);
        for (size_t j = 0; inner && j < inner->n_output; j++) mark_read(names, inner->output[j]->name, 1);
    }
}

static bool is_needed(const scope *names, const char *name) {
    const binding *entry = find_in(names, name);
    return entry && entry->is_needed;
}

static bool *find_needed_nodes(importer *im, const Onnx__GraphProto *graph) {
    bool *needed = stet_onnx_array(im, (int64_t)graph->n_node, sizeof *needed);
    for (size_t i = 0; i < graph->n_output; i++) mark_read(im->scope, graph->output[i]->name, 1);
    for (size_t i = graph->n_node; i-- > 0;) {
        const Onnx__NodeProto *node = graph->node[i];
        for (size_t j = 0; j < node->n_output; j++) needed[i] |= is_needed(im->scope, node->output[j]);
        if (needed[i]) mark_reads(im->scope, node);
    }
    return needed;
}

static void refuse_unsupported_ops(importer *im, const Onnx__GraphProto *graph, const bool *needed) {
    char list[300] = "", entry[100];
    bool overflows = false;
    for (size_t i = 0; i < graph->n_node; i++) {
        const Onnx__NodeProto *node = graph->node[i];
        if (!needed[i] || stet_onnx_operator_for(node)) continue;
        const char *domain = node->domain ? node->domain : "";
        (void)snprintf(entry, sizeof entry, " %.40s%s%.40s,", domain, domain[0] ? "." : "",
                       node->op_type ? node->op_type : "");
        if (strstr(list, entry)) continue;
        size_t length = strlen(list);
        if (length + strlen(entry) < sizeof list)
            memcpy(list + length, entry, strlen(entry) + 1);
        else
            overflows = true;
    }
    if (!list[0]) return;
    list[strlen(list) - 1] = '\0';
    stet_onnx_refuse(im, "it has ops that stet does not import:%s%s%s", list, overflows ? " and more" : "",
                     strstr(list, "uantizeLinear") ? ". It is quantized already: give stet the float model"
                                                   : "");
}

static value *value_named(importer *im, const char *name) {
    binding *entry = NULL;
    for (const scope *names = im->scope; names && !entry; names = names->outer) entry = find_in(names, name);
    if (!entry) stet_onnx_refuse(im, "the file has no tensor named '%.80s'", name ? name : "");
    if (!entry->value && entry->initializer) {
        entry->value = stet_onnx_decode(im, entry->initializer);
        entry->value->origin->is_initializer = true;
    }
    if (!entry->value)
        stet_onnx_refuse(
            im, "'%.80s' is read before it is computed: the nodes form a cycle or are out of order", name);
    return entry->value;
}

static void start_call(importer *im, const Onnx__NodeProto *node) {
    onnx_call *call = &im->call;
    *call = (onnx_call){node, stet_onnx_operator_for(node)};
    if (node->n_input > (size_t)call->op->most_inputs)
        stet_onnx_refuse(im, "it has %zu inputs, and takes at most %d", node->n_input, call->op->most_inputs);
    if (node->n_attribute > MOST_ATTRIBUTES)
        stet_onnx_refuse(im, "it has more than %d attributes", MOST_ATTRIBUTES);
    call->inputs = stet_onnx_array(im, (int64_t)node->n_input, sizeof(value *));
    call->outputs = stet_onnx_array(im, (int64_t)node->n_output, sizeof(value *));
    call->is_read = stet_onnx_array(im, (int64_t)node->n_output, sizeof(bool));
    for (size_t i = 0; i < node->n_input; i++) {
        if (!node->input[i][0]) continue;
        call->inputs[i] = value_named(im, node->input[i]);
        if (call->inputs[i]->parts && call->op->import != stet_onnx_import_sequence_at)
            stet_onnx_refuse(im, "stet reads a sequence only with SequenceAt");
    }
    for (size_t i = 0; i < node->n_output; i++) call->is_read[i] = is_needed(im->scope, node->output[i]);
}

static void import_node(importer *im, const Onnx__NodeProto *node) {
    start_call(im, node);
    const onnx_call *call = &im->call;
    value *first = call->op->import(im);
    call->outputs[0] = first;
    for (size_t i = 0; i < node->n_attribute; i++)
        if (!(call->understood >> i & 1))
            stet_onnx_refuse(im, "stet does not understand its attribute '%.40s'",
                             node->attribute[i]->name ? node->attribute[i]->name : "");
    for (size_t i = 0; i < node->n_output; i++) {
        if (!call->is_read[i]) continue;
        if (!call->outputs[i])
            stet_onnx_refuse(im, "stet does not compute its output %zu, '%.80s'", i + 1, node->output[i]);
        binding *entry = find_in(im->scope, node->output[i]);
        value *output = entry->value = stet_onnx_array(im, 1, sizeof *output);
        *output = *call->outputs[i];
        output->is_shared |= entry->readers > 1;
        output->op = call->op->name;
        for (int j = 0; j < 2; j++) output->from[j] = stet_onnx_optional_input(im, j);
    }
}

void stet_onnx_walk(importer *im, const Onnx__GraphProto *graph, const char *input_name, value *input,
                    value **outputs) {
    size_t room = 1;
    for (size_t i = 0; i < graph->n_node; i++) room += graph->node[i]->n_output;
    scope *names = stet_onnx_array(im, 1, sizeof *names);
    *names = initializers_of(im, graph, room);
    bind(names, (binding){input_name, .value = input});
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t j = 0; j < graph->node[i]->n_output; j++)
            bind(names, (binding){graph->node[i]->output[j]});
    sort_names(im, names);

    onnx_call outer_call = im->call;
    im->scope = names;
    const bool *needed = find_needed_nodes(im, graph);
    refuse_unsupported_ops(im, graph, needed);
    for (size_t i = 0; i < graph->n_node; i++)
        if (needed[i]) import_node(im, graph->node[i]);
    im->call = outer_call;
    for (size_t i = 0; i < graph->n_output; i++) outputs[i] = value_named(im, graph->output[i]->name);
    im->scope = names->outer;
}

// PyTorch writes squeeze(axis) as an If on that axis's size.
value *stet_onnx_import_if(importer *im) {
    stet_onnx_input(im, 0);
    bool condition = stet_onnx_number_input(im, 0, 0) != 0;
    const Onnx__AttributeProto *branches[] = {stet_onnx_attribute(im, "else_branch", ATTRIBUTE(GRAPH)),
                                              stet_onnx_attribute(im, "then_branch", ATTRIBUTE(GRAPH))};
    const Onnx__AttributeProto *taken = branches[condition];
    if (!taken || taken->g->n_input || taken->g->n_output != im->call.node->n_output)
        stet_onnx_refuse(im, "its branch is missing, or has the wrong number of inputs or outputs");
    stet_onnx_walk(im, taken->g, NULL, NULL, im->call.outputs);
    return im->call.outputs[0];
}
