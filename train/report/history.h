// The layout of a report's history. Checkpoints hold it, so it must not change.
//
// Each phase, float and QAT, has 128 points. A point stands for a run of steps: all but the last for equally
// many. When a phase's points run out, neighbours merge.
#ifndef STET_REPORT_HISTORY_H
#define STET_REPORT_HISTORY_H

#include <stet/report.h>

enum { STET_PHASES = 2, STET_PHASE_POINTS = 128, STET_POINTS = STET_PHASES * STET_PHASE_POINTS };

typedef struct {
    float steps, loss;              // the loss is the mean over these steps
    float epochs;                   // how many ended among them...
    float held_loss, held_accuracy; // ...and the last one's score
    float at_end;                   // 1 if the last step ended an epoch
    float scales[];                 // after the last step, for each node with a stet_qat_output_quantizer
} stet_point;

stet_point *stet_history_point(const stet_tensor *history, int phase, int index);
// How many of the phase's points are in use.
int stet_history_length(const stet_tensor *history, int phase);
int64_t stet_history_scale_count(const stet_tensor *history);

#endif
