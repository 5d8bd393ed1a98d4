#include "profile.h"

#include <string.h>

#include <stet/peak.h>

static int64_t sample_count(const stet_tensor *batch) {
    return stet_shape_count(stet_shape_sample(batch->shape));
}

// Each weight is used once for each pixel, row or step.
static double multiplications_in(const stet_node *node) {
    if (node->op->role != STET_ROLE_WEIGHTED) return 0;
    bool by_input = strcmp(node->op->name, "gru") == 0 || strcmp(node->op->name, "conv2d_transpose") == 0;
    const stet_tensor *places = by_input ? node->inputs[0] : node->output;
    int64_t uses = sample_count(places) / stet_shape_last(places->shape), weights = 0;
    for (int i = 1; i < node->input_count; i++)
        if (node->inputs[i] && !node->inputs[i]->batched && node->inputs[i]->shape.rank > 1)
            weights += stet_count(node->inputs[i]);
    return (double)uses * (double)weights;
}

profile profile_of(const stet_model *model) {
    profile table = {.arena = {.context = model->context}};
    const stet_graph *graph = model->graph;
    table.rows = stet_arena_alloc(&table.arena, (size_t)(graph->node_count + 1) * sizeof *table.rows);
    for (const stet_node *node = graph->nodes; table.rows && node < graph->nodes + graph->node_count; node++)
        table.rows[table.row_count++] =
            (profile_row){stet_arena_print(&table.arena, "%s", node->name), node->op->name,
                          multiplications_in(node), node->inputs[0]->requires_gradient ? 2 : 1};
    if (table.rows) table.rows[table.row_count] = (profile_row){"(quantizers)", ""};
    return table;
}

// What preparing added, such as the input's quantizer, shares the last row.
static profile_row *row_named(const profile *table, const char *name) {
    profile_row *row = table->rows;
    while (row < table->rows + table->row_count && strcmp(row->name, name) != 0) row++;
    return row;
}

static void after_node(const stet_node *node, bool backward, void *user) {
    profile *table = user;
    double seconds = stet_seconds() - table->clock;
    if (node) row_named(table, node->name)->seconds[backward] += seconds;
    table->calls += !node && !backward;
    table->clock = stet_seconds();
}

void profile_watch(profile *table, stet_model *model) {
    model->graph->after_node = after_node;
    model->graph->user = table;
}

// A call for each layer, each with an output of its own.
static stet_int_call *plan_calls(profile *table, const stet_int_model *model, const uint8_t *input,
                                 int64_t samples) {
    stet_int_call *calls = stet_arena_alloc(&table->arena, (size_t)model->step_count * sizeof *calls);
    void *scratch = stet_arena_take(&table->arena, stet_int_workspace_bytes(model));
    for (int i = 0; scratch && i < model->step_count; i++) {
        const stet_int_step *step = &model->steps[i];
        const stet_port *port = &step->layer.output;
        calls[i] =
            (stet_int_call){model->context->isa, .samples = port->constant ? 1 : samples, .scratch = scratch};
        calls[i].output = stet_arena_take(&table->arena, (size_t)(samples * stet_shape_count(port->shape)));
        for (int k = 0; k < step->layer.input_count; k++)
            calls[i].inputs[k] = step->reads[k] ? calls[step->reads[k] - 1].output : input;
    }
    return stet_failed(model->context) ? NULL : calls;
}

void profile_integers(profile *table, const stet_int_model *model, const uint8_t *input, int64_t samples,
                      double seconds) {
    int64_t chunk = stet_min(samples, model->steps->layer.most_samples);
    const stet_int_call *calls = plan_calls(table, model, input, chunk);
    for (double end = stet_seconds() + seconds; calls && stet_seconds() < end; table->calls++)
        for (int i = 0; i < model->step_count; i++) {
            double start = stet_seconds();
            stet_int_layer_run(&model->steps[i].layer, calls[i]);
            double spent = stet_seconds() - start;
            row_named(table, model->steps[i].layer.name)->seconds[0] +=
                spent * (double)samples / (double)chunk;
        }
}

static void print_row(const char *name, const char *op, double forward, double backward, double peak_share) {
    printf("%-24s%-18s%12.1f%12.1f", name, op, 1e6 * forward, 1e6 * backward);
    if (peak_share > 0) printf("%9.0f%%", 100 * peak_share);
    printf("\n");
}

void profile_report(const profile *table, const arguments *given, double whole, json_t *result) {
    stet_context *cx = table->arena.context;
    if (stet_failed(cx) || !table->calls) return;
    bool trains = given->mode != MODE_INT8;
    double threads = trains ? cx->threads : 1, floats = threads * stet_peak_rate(cx, precision_option(given));
    double forward_peak = given->mode == MODE_FLOAT ? floats : threads * stet_peak_rate(cx, STET_U8);
    json_t *layers = json_array();
    if (!given->json)
        printf("%-24s%-18s%12s%12s%10s\n", "layer", "op", "forward us", "backward us", "of peak");
    for (const profile_row *row = table->rows; row <= table->rows + table->row_count; row++) {
        double forward = row->seconds[0] / (double)table->calls,
               backward = row->seconds[1] / (double)table->calls;
        if (forward == 0) continue; // it is fused into another
        double limit = (double)given->batch * row->multiplications *
                       (1 / forward_peak + (trains ? row->backward_products / floats : 0));
        whole -= forward + backward;
        (void)json_array_append_new(layers, json_pack("{ss ss sf sf sf}", "name", row->name, "op", row->op,
                                                      "forward_s", forward, "backward_s", backward,
                                                      "share_of_peak", limit / (forward + backward)));
        if (!given->json) print_row(row->name, row->op, forward, backward, limit / (forward + backward));
    }
    (void)json_object_set_new(result, "layers", layers);
    if (trains) put_number(result, "loss_update_s", whole);
    put_number(result, "peak_per_s", forward_peak);
}
