#include "report/history.h"

#include <math.h>
#include <string.h>

#include <stet/diagnose.h>

enum { FIXED_COLUMNS = sizeof(stet_point) / sizeof(float) };

stet_point *stet_history_point(const stet_tensor *history, int phase, int index) {
    return (stet_point *)((float *)history->data +
                          (phase * STET_PHASE_POINTS + index) * history->shape.dims[1]);
}

int stet_history_length(const stet_tensor *history, int phase) {
    int length = STET_PHASE_POINTS;
    while (length && !(stet_history_point(history, phase, length - 1)->steps > 0)) length--;
    return length;
}

int64_t stet_history_scale_count(const stet_tensor *history) {
    return history->shape.dims[1] - FIXED_COLUMNS;
}

static size_t point_bytes(const stet_tensor *history) { return stet_bytes(history) / STET_POINTS; }

static bool replace_history(stet_report *report, stet_tensor *history) {
    if (!history) return false;
    stet_tensor_free(report->history);
    report->history = history;
    return true;
}

stet_report *stet_report_new(stet_model *model) {
    stet_report *report = model ? stet_alloc(model->context, sizeof *report) : NULL;
    if (!report) return NULL;
    *report =
        (stet_report){model, stet_zeros(model->context, STET_SHAPE(STET_POINTS, FIXED_COLUMNS), STET_F32)};
    return report->history ? report : NULL;
}

bool stet_report_restore(stet_report *report, stet_shape shape, const float *history) {
    if (!report) return false;
    stet_context *cx = report->model->context;
    if (!history || shape.rank != 2 || shape.dims[0] != STET_POINTS || shape.dims[1] < FIXED_COLUMNS)
        return stet_fail(cx, "a report's history cannot have shape %s", stet_shape_text(shape).text);
    return replace_history(report, stet_tensor_from(cx, shape, STET_F32, history));
}

static bool make_room_for_scales(stet_report *report) {
    const stet_graph *graph = report->model->graph;
    int64_t scales = 0;
    for (int i = 0; i < graph->node_count; i++) scales += stet_qat_output_quantizer(&graph->nodes[i]) != NULL;
    if (scales <= stet_history_scale_count(report->history)) return true;
    stet_tensor *wider =
        stet_zeros(report->model->context, STET_SHAPE(STET_POINTS, FIXED_COLUMNS + scales), STET_F32);
    for (int i = 0; wider && i < STET_POINTS; i++)
        memcpy(stet_history_point(wider, 0, i), stet_history_point(report->history, 0, i),
               point_bytes(report->history));
    return replace_history(report, wider);
}

static void merge_neighbours(const stet_tensor *history, int phase) {
    for (int i = 0; i < STET_PHASE_POINTS; i += 2) {
        const stet_point *first = stet_history_point(history, phase, i);
        stet_point *second = stet_history_point(history, phase, i + 1);
        if (second->epochs == 0) {
            second->held_loss = first->held_loss;
            second->held_accuracy = first->held_accuracy;
        }
        second->steps += first->steps;
        second->epochs += first->epochs;
        second->loss = first->loss / 2 + second->loss / 2;
        memcpy(stet_history_point(history, phase, i / 2), second, point_bytes(history));
    }
    memset(stet_history_point(history, phase, STET_PHASE_POINTS / 2), 0,
           STET_PHASE_POINTS / 2 * point_bytes(history));
}

static stet_point *point_with_room(const stet_tensor *history, int phase) {
    int length = stet_history_length(history, phase);
    stet_point *first = stet_history_point(history, phase, 0);
    if (!length) return first;
    stet_point *last = stet_history_point(history, phase, length - 1);
    if (last->steps < first->steps) return last;
    if (length < STET_PHASE_POINTS) return stet_history_point(history, phase, length);
    merge_neighbours(history, phase);
    return stet_history_point(history, phase, STET_PHASE_POINTS / 2);
}

void stet_report_step(stet_report *report, float loss) {
    if (!report || stet_failed(report->model->context) || !make_room_for_scales(report)) return;
    stet_point *point = point_with_room(report->history, report->model->quantization != NULL);
    point->steps++;
    point->loss += (loss - point->loss) / point->steps;
    point->at_end = 0;
    const stet_graph *graph = report->model->graph;
    for (int i = 0, column = 0; i < graph->node_count; i++) {
        const stet_quantizer *quantizer = stet_qat_output_quantizer(&graph->nodes[i]);
        if (quantizer) point->scales[column++] = stet_quantizer_grid(quantizer, 0).affine.scale;
    }
}

void stet_report_epoch(stet_report *report, double loss, double accuracy) {
    int phase = report && report->model->quantization;
    int length = report ? stet_history_length(report->history, phase) : 0;
    if (!length) return;
    stet_point *point = stet_history_point(report->history, phase, length - 1);
    if (point->at_end == 0) point->epochs++;
    point->at_end = 1;
    point->held_loss = (float)loss;
    point->held_accuracy = (float)accuracy;
}
