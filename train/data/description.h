#ifndef STET_TRAIN_DESCRIPTION_H
#define STET_TRAIN_DESCRIPTION_H

#include "data/sources.h"

// Finds the means and deviations of a table's columns and targets in its training rows.
void stet_measure_columns(stet_loader *loader, stet_data train);

#endif
