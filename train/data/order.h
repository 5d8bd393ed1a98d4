#ifndef STET_TRAIN_ORDER_H
#define STET_TRAIN_ORDER_H

#include <stet/random.h>

// Fills `order` with 0 to count - 1, in a random order (Fisher and Yates) unless `random` is NULL.
static inline void stet_fill_order(int64_t *order, int64_t count, stet_random *random) {
    for (int64_t i = 0; i < count; i++) {
        int64_t place = random ? stet_random_below(random, i + 1) : i;
        order[i] = place < i ? order[place] : i;
        order[place] = i;
    }
}

#endif
