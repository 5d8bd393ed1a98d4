#include "kernels/view.h"

stet_view stet_view_of(stet_shape shape) {
    stet_view view = {.rank = shape.rank, .run = 1};
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t stride = stet_shape_span(shape, axis + 1, shape.rank);
        view.axes[axis] = (stet_view_axis){shape.dims[axis], stride, stride};
    }
    return view;
}

void stet_view_pack(stet_view *view) {
    int64_t pitch = view->run;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        view->axes[axis].pitch = pitch;
        pitch *= view->axes[axis].count;
    }
}

stet_view stet_view_of_rows(int64_t rows, int64_t run, int64_t pitch) {
    return (stet_view){2, {{.count = 1}, {rows, run, pitch}}, .run = run};
}

// Whether a step on `outer` is the same as `inner.count` steps on `inner`.
static bool continues(stet_view_axis outer, stet_view_axis inner) {
    return !outer.indices && !inner.indices && outer.stride == inner.count * inner.stride &&
           outer.pitch == inner.count * inner.pitch;
}

// In a transposition, the axis that is contiguous in the source goes beside the last one, to form a plane.
static void form_plane(stet_view *view) {
    stet_view_axis *rows = &view->axes[view->rank - 2];
    for (stet_view_axis *axis = view->axes; view->run == 1 && axis < rows; axis++) {
        if (axis->stride != 1 || axis->indices) continue;
        stet_view_axis other = *rows;
        *rows = *axis;
        *axis = other;
    }
}

static stet_span longest_straight(const stet_view *view) {
    stet_view_axis axis = view->axes[view->rank - 1];
    stet_span longest = {0};
    if (!axis.indices || axis.stride != view->run || axis.pitch != view->run) return longest;
    for (int64_t first = 0, i = 1; i < axis.count; i++) {
        if (axis.indices[i - 1] < 0 || axis.indices[i] != (int64_t)axis.indices[i - 1] + 1) first = i;
        if (i - first > longest.end - longest.first) longest = (stet_span){first, i + 1};
    }
    return longest;
}

stet_view stet_view_simplified(const stet_view *view) {
    stet_view_axis kept[STET_MAX_RANK + 2] = {{view->run, 1, 1}}; // the run, then axes from the last
    int count = 0;
    for (int i = view->rank - 1; i >= 0; i--) {
        stet_view_axis axis = view->axes[i];
        if (axis.count == 1 && !axis.indices) continue;
        if (continues(axis, kept[count]))
            kept[count].count *= axis.count;
        else
            kept[++count] = axis;
    }
    while (count < 2) kept[++count] = (stet_view_axis){.count = 1};
    stet_view simple = {.rank = count, .start = view->start, .run = kept[0].count};
    for (int i = 0; i < count; i++) simple.axes[i] = kept[count - i];
    form_plane(&simple);
    simple.straight = longest_straight(&simple);
    return simple;
}
