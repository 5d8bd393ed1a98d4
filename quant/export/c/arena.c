// No layout is smaller than the most bytes that are live at once. A few greedy layouts are tried in turn
// until one is that small, and the best is kept.
#include "export/c/arena.h"

#include <stdlib.h>

#include "integer/basic.h"

enum { ROUNDS = 32, MOST_BLOCKS_TO_REORDER = 1000 }; // a layout takes time as the square of the blocks

// Value v is made at time v. A result that takes its input's place is that block's heir: it has the same
// offset, is no larger, and counts from the time after.
typedef struct block {
    int64_t bytes, offset;
    int first, last;
    struct block *heir;
    bool is_heir;
} block;

typedef struct {
    int64_t low, high; // a block cannot start strictly between these
} barred;

typedef struct {
    block *blocks; // of each value, and then of each step's scratch
    int count;
    block **order; // those that are no heirs
    int order_count;
    const block **placed;
    barred *bars;
} layout;

static void find_lifetimes(const stet_int_model *model, int *owners, block *blocks) {
    blocks[0].bytes = stet_shape_count(model->input.shape);
    for (int value = 1; value <= model->step_count; value++) {
        const stet_int_step *step = &model->steps[value - 1];
        const stet_port *port = &step->layer.output;
        owners[value] = step->layer.op == &stet_int_op_copy ? owners[step->reads[0]] : value;
        if (owners[value] == value && !port->constant)
            blocks[value] = (block){stet_shape_count(port->shape), .first = value, .last = value};
        for (int i = 0; i < step->layer.input_count; i++) blocks[owners[step->reads[i]]].last = value;
    }
    blocks[owners[model->step_count]].last = model->step_count + 1;
}

static void meet_needs(const stet_int_model *model, const stet_c_needs *needs, const int *owners,
                       block *blocks) {
    for (int value = 1; value <= model->step_count; value++) {
        const stet_int_step *step = &model->steps[value - 1];
        block *made = &blocks[value];
        if (!made->bytes) continue;
        blocks[model->step_count + value] =
            (block){(int64_t)needs[value - 1].scratch_bytes, .first = value, .last = value};
        for (int i = 0; i < step->layer.input_count && !made->is_heir; i++) {
            block *read = &blocks[owners[step->reads[i]]];
            if (!needs[value - 1].shares[i] || read->last != value || read->bytes < made->bytes) continue;
            read->heir = made;
            made->is_heir = true;
            made->first++;
        }
    }
}

static void count_live_bytes(stet_c_arena *plan, const layout *all, int steps, int64_t *changes) {
    for (const block *b = all->blocks; b < all->blocks + all->count; b++) {
        if (!b->bytes) continue;
        changes[b->first] += b->bytes;
        changes[b->last + 1] -= b->bytes;
    }
    int64_t live = 0;
    for (int time = 0; time <= steps; time++) {
        live += changes[time];
        if (time) plan->step_bytes[time - 1] = (size_t)live;
        plan->live_bytes = (size_t)stet_max((int64_t)plan->live_bytes, live);
    }
}

static int earlier_first(const void *left, const void *right) {
    const block *a = *(block *const *)left, *b = *(block *const *)right;
    return a->first != b->first ? a->first - b->first : (a > b) - (a < b);
}

static int larger_first(const void *left, const void *right) {
    const block *a = *(block *const *)left, *b = *(block *const *)right;
    return a->bytes == b->bytes ? earlier_first(left, right) : a->bytes > b->bytes ? -1 : 1;
}

static int lower_first(const void *left, const void *right) {
    const barred *a = left, *b = right;
    return (a->low > b->low) - (a->low < b->low);
}

// The offsets at which the block or an heir would meet one of those placed, from the lowest.
static int find_bars(const layout *all, int placed_count, const block *b) {
    int count = 0;
    for (int i = 0; i < placed_count; i++) {
        const block *other = all->placed[i], *met = b;
        if (other->last < b->first) continue;
        while (met && met->last < other->first) met = met->heir;
        if (met) all->bars[count++] = (barred){other->offset - met->bytes, other->offset + other->bytes};
    }
    qsort(all->bars, (size_t)count, sizeof(barred), lower_first);
    return count;
}

static int64_t first_free(const barred *bars, int count, int64_t offset) {
    for (int i = 0; i < count && bars[i].low < offset; i++) offset = stet_max(offset, bars[i].high);
    return offset;
}

// Each block goes as low as it can. With a `ceiling`, one that cannot lie at 0 tries to end there, so that
// the tensors of a chain alternate between the two ends. Returns the arena's size.
static int64_t place(const layout *all, int64_t ceiling) {
    int64_t size = 0;
    int placed_count = 0;
    for (int i = 0; i < all->order_count; i++) {
        block *b = all->order[i];
        int count = find_bars(all, placed_count, b);
        int64_t offset = first_free(all->bars, count, 0), top = ceiling - b->bytes;
        if (offset && top > offset && first_free(all->bars, count, top) == top) offset = top;
        size = stet_max(size, offset + b->bytes);
        for (; b; b = b->heir) {
            b->offset = offset;
            all->placed[placed_count++] = b;
        }
    }
    return size;
}

static void keep(stet_c_arena *plan, const layout *all, int steps, size_t bytes) {
    plan->bytes = bytes;
    for (int value = 0; value <= steps; value++)
        plan->offsets[value] = (size_t)all->blocks[plan->owners[value]].offset;
    for (int i = 0; i < steps; i++) plan->scratch[i] = (size_t)all->blocks[steps + 1 + i].offset;
}

// The block that reached the end goes first next time.
static void promote_the_highest(layout *all, size_t bytes) {
    int i = 0;
    while ((size_t)(all->order[i]->offset + all->order[i]->bytes) < bytes) i++;
    block *highest = all->order[i];
    for (; i > 0; i--) all->order[i] = all->order[i - 1];
    all->order[0] = highest;
}

static void keep_the_best_layout(stet_c_arena *plan, layout *all, int steps) {
    all->order_count = 0;
    for (block *b = all->blocks; b < all->blocks + all->count; b++)
        if (b->bytes && !b->is_heir) all->order[all->order_count++] = b;
    const int rounds = all->order_count <= MOST_BLOCKS_TO_REORDER ? ROUNDS : 1;
    for (int way = 0; way < 4; way++) {
        qsort(all->order, (size_t)all->order_count, sizeof(block *), way % 2 ? larger_first : earlier_first);
        for (int round = 0; round < rounds; round++) {
            size_t bytes = (size_t)place(all, way < 2 ? (int64_t)plan->live_bytes : 0);
            if (bytes < plan->bytes) keep(plan, all, steps, bytes);
            if (bytes == plan->live_bytes) return;
            promote_the_highest(all, bytes);
        }
    }
}

// A small heir can be stranded in the middle of the arena. This frees each whose step has room for it.
static void disinherit(const stet_c_arena *plan, const layout *all) {
    for (block *b = all->blocks; b < all->blocks + all->count; b++) {
        block *heir = b->heir;
        if (!heir || plan->step_bytes[b->last - 1] + (size_t)heir->bytes > plan->live_bytes) continue;
        heir->is_heir = false;
        heir->first--;
        b->heir = NULL;
    }
}

bool stet_c_arena_plan(stet_c_arena *plan, const stet_int_model *model, const stet_c_needs *needs,
                       stet_arena *memory) {
    const size_t values = (size_t)model->step_count + 1, count = 2 * values - 1;
    *plan = (stet_c_arena){
        stet_arena_alloc(memory, values * sizeof(int)), stet_arena_alloc(memory, values * sizeof(size_t)),
        stet_arena_alloc(memory, values * sizeof(size_t)), stet_arena_alloc(memory, values * sizeof(size_t))};
    layout all = {
        stet_arena_alloc(memory, count * sizeof(block)),  (int)count,
        stet_arena_take(memory, count * sizeof(block *)), 0,
        stet_arena_take(memory, count * sizeof(block *)), stet_arena_take(memory, count * sizeof(barred))};
    int64_t *changes = stet_arena_alloc(memory, (values + 2) * sizeof *changes);
    if (stet_failed(memory->context)) return false;
    find_lifetimes(model, plan->owners, all.blocks);
    meet_needs(model, needs, plan->owners, all.blocks);
    count_live_bytes(plan, &all, model->step_count, changes);
    plan->bytes = SIZE_MAX;
    keep_the_best_layout(plan, &all, model->step_count);
    if (plan->bytes == plan->live_bytes) return true;
    disinherit(plan, &all);
    keep_the_best_layout(plan, &all, model->step_count);
    return true;
}
