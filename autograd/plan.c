// Of n nodes, node i runs forward at time i and backward at time 2n - 1 - i. Buffers that are never in use at
// the same time share memory, which keeps the workspace small and warm.
#include "plan.h"

#include "tape.h"

enum { RESULT, SAVED, SPARE, GRADIENT, BUFFERS_PER_NODE };

static bool copy_nodes(stet_plan *plan, const stet_graph *graph) {
    stet_context *cx = graph->arena.context;
    stet_tensor **results = stet_arena_alloc(&plan->arena, (size_t)graph->node_count * sizeof(stet_tensor *));
    plan->nodes = stet_arena_alloc(&plan->arena, (size_t)graph->node_count * sizeof(stet_node));
    for (int index = 0; index < graph->node_count && !stet_failed(cx); index++) {
        if (results[index]) continue; // absorbed by an earlier node
        const stet_node *source = &graph->nodes[index];
        stet_node *node = &plan->nodes[plan->node_count];
        *node = (stet_node){.op = source->op,
                            .name = source->name,
                            .input_count = source->input_count,
                            .options = source->options,
                            .context = cx,
                            .arena = &plan->arena,
                            .precision = plan->key.precision,
                            .index = plan->node_count++};
        for (int i = 0; i < node->input_count; i++)
            node->inputs[i] = stet_graph_counterpart(graph, source->inputs[i], &plan->input, results);
        results[index] = node->output = stet_arena_take(&plan->arena, sizeof(stet_tensor));
        if (!stet_node_shape(node)) break;
        node->output->requires_gradient &= plan->key.gradients;

        const stet_node *reader = node->op->absorbs_clamp ? stet_graph_sole_reader(graph, source) : NULL;
        if (reader && reader->op->clamps_to) {
            node->clamp = *reader->op->clamps_to;
            results[reader->index] = node->output;
        }
    }
    if (stet_failed(cx)) return false;
    plan->output = results[graph->node_count - 1];
    return true;
}

static void find_lifetimes(const stet_plan *plan, stet_lifetime (*buffers)[BUFFERS_PER_NODE]) {
    int end = 2 * plan->node_count - 1;
    for (int time = 0; time < plan->node_count; time++) {
        const stet_node *node = &plan->nodes[time];
        const stet_tensor *output = node->output;
        int last_use = output->requires_gradient ? end - time : time;
        int64_t gradient_bytes =
            stet_count(output) * stet_dtype_size(stet_gradient_dtype(output, node->precision));
        buffers[time][RESULT] =
            (stet_lifetime){.bytes = stet_bytes(output),
                            .first = time,
                            .last = node->promises & STET_IGNORES_RESULT ? time : last_use};
        buffers[time][SAVED] = (stet_lifetime){.bytes = node->saved_bytes, .first = time, .last = last_use};
        buffers[time][SPARE] = (stet_lifetime){.bytes = node->spare_bytes, .first = time, .last = time};
        buffers[time][GRADIENT] =
            (stet_lifetime){.bytes = output->requires_gradient ? (size_t)gradient_bytes : 0,
                            .first = end - time,
                            .last = end - time};
        for (int i = 0; i < node->input_count; i++) {
            if (!node->inputs[i] || !node->inputs[i]->producer) continue;
            stet_lifetime *read = buffers[node->inputs[i]->producer->index];
            read[RESULT].last =
                (int)stet_max(read[RESULT].last, node->promises & STET_IGNORES_INPUTS ? time : last_use);
            read[GRADIENT].first = end - time; // the last reader is the first to run backward
        }
    }
    stet_lifetime *output = buffers[plan->output->producer->index];
    output[RESULT].last = end;
    output[GRADIENT].first = plan->node_count;
}

// A result that is its input's elements needs no memory, but keeps the input's in use.
static void share_results(const stet_plan *plan, stet_lifetime (*buffers)[BUFFERS_PER_NODE]) {
    for (int i = plan->node_count - 1; i >= 0; i--) {
        if (!stet_shares_result(&plan->nodes[i])) continue;
        buffers[i][RESULT].bytes = 0;
        const stet_node *producer = plan->nodes[i].inputs[0]->producer;
        stet_lifetime *shared = producer ? &buffers[producer->index][RESULT] : NULL;
        if (shared) shared->last = (int)stet_max(shared->last, buffers[i][RESULT].last);
    }
}

// Whether a sum's two inputs can share one gradient: the node before it makes one, and has done with that
// before anything changes the other.
static bool can_share_with_both(const stet_node *sum) {
    if (sum->index == 0) return false;
    const stet_node *before = sum - 1;
    int made = sum->inputs[1] == before->output;
    if (sum->inputs[made] != before->output || !(before->promises & STET_LEAVES_GRADIENT)) return false;
    for (int i = 0; i < before->input_count; i++)
        if (before->inputs[i] == sum->inputs[!made]) return false;
    return true;
}

// Which of a node's inputs may have the memory of its output's gradient, as bits, and how many of them at
// once.
typedef struct {
    unsigned inputs;
    int most;
} heirs;

static heirs heirs_of(const stet_node *node, bool last_to_need_it) {
    if ((node->promises & STET_ONLY_RESHAPES) && last_to_need_it) return (heirs){1, 1};
    if (node->input_count < 2 || node->inputs[0] == node->inputs[1] || !last_to_need_it) return (heirs){0};
    if (node->promises & STET_COPIES_GRADIENT) return (heirs){3, can_share_with_both(node) ? 2 : 1};
    return (heirs){node->promises & STET_CONSUMES_GRADIENT ? 1 : 0, 1};
}

// Hands gradients' memory on to inputs that have no gradient yet. owners[i] becomes the node whose buffer
// holds node i's gradient.
static void share_gradients(const stet_plan *plan, stet_lifetime (*buffers)[BUFFERS_PER_NODE], int *owners) {
    for (int i = 0; i < plan->node_count; i++) owners[i] = i;
    for (int i = plan->node_count - 1, now = plan->node_count; i >= 0; i--, now++) {
        const stet_node *node = &plan->nodes[i];
        stet_lifetime *shared = &buffers[owners[i]][GRADIENT];
        heirs allowed = heirs_of(node, shared->last == now);
        for (int input = 0; input < 2 && allowed.most; input++) {
            const stet_node *producer = allowed.inputs >> input & 1 ? node->inputs[input]->producer : NULL;
            stet_lifetime *own = producer ? &buffers[producer->index][GRADIENT] : NULL;
            if (!own || own->first != now || own->bytes != shared->bytes ||
                stet_count(producer->output) != stet_count(node->output))
                continue;
            owners[producer->index] = owners[i];
            shared->last = (int)stet_max(shared->last, own->last);
            own->bytes = 0;
            allowed.most--;
        }
    }
}

static void place_buffers(stet_plan *plan) {
    stet_context *cx = plan->arena.context;
    stet_lifetime(*buffers)[BUFFERS_PER_NODE] =
        stet_arena_alloc(&plan->arena, (size_t)plan->node_count * sizeof *buffers);
    stet_tensor *gradients = stet_arena_alloc(&plan->arena, (size_t)plan->node_count * sizeof *gradients);
    int *owners = stet_arena_take(&plan->arena, (size_t)plan->node_count * sizeof *owners);
    if (stet_failed(cx)) return;
    find_lifetimes(plan, buffers);
    share_results(plan, buffers);
    share_gradients(plan, buffers, owners);
    size_t bytes =
        stet_place_buffers(cx, (stet_lifetime *)buffers, plan->node_count * BUFFERS_PER_NODE, STET_ALIGNMENT);
    char *workspace = stet_arena_take(&plan->arena, bytes);
    for (int i = 0; workspace && i < plan->node_count; i++) {
        stet_node *node = &plan->nodes[i];
        node->saved = workspace + buffers[i][SAVED].offset;
        node->spare = workspace + buffers[i][SPARE].offset;
        node->output->data = workspace + buffers[i][RESULT].offset;
        node->output->gradient = &gradients[i];
        gradients[i] = (stet_tensor){.context = cx,
                                     .shape = node->output->shape,
                                     .producer = node,
                                     .dtype = stet_gradient_dtype(node->output, node->precision),
                                     .data = workspace + buffers[owners[i]][GRADIENT].offset};
    }
}

stet_plan *stet_plan_new(const stet_graph *graph, stet_plan_key key) {
    stet_context *cx = graph->arena.context;
    stet_plan *plan = stet_alloc(cx, sizeof *plan);
    if (!plan) return NULL;
    *plan = (stet_plan){.key = key, .arena = {.context = cx}, .input = *graph->input};
    plan->input.shape.dims[0] = key.samples;
    plan->input.dtype = key.input_dtype;
    plan->input.requires_gradient = key.input_gradient;
    if (copy_nodes(plan, graph)) place_buffers(plan);
    if (stet_failed(cx)) stet_plan_free(&plan);
    return plan;
}

void stet_plan_free(stet_plan **link) {
    stet_plan *plan = *link;
    *link = plan->next;
    stet_tensor_free(plan->input.gradient);
    stet_arena_free(&plan->arena);
    stet_free(plan->arena.context, plan);
}
