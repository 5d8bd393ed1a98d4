// Data in memory, and batches of it. A call that fails returns a struct of zeros, which later calls pass on.
#ifndef STET_DATA_H
#define STET_DATA_H

#include <stet/tensor.h>

STET_BEGIN_DECLARATIONS

// The first axis of each tensor counts the samples. Any dtype serves: pixels stay bytes, with a scale of
// 1 / 255, and are widened a batch at a time.
typedef struct {
    stet_tensor *x;
    stet_tensor *y; // labels from 0, or targets; NULL if there are none
} stet_data;

typedef struct {
    stet_data train, test;
    bool held_out; // the test set was drawn from the training data
} stet_dataset;

typedef struct {
    const char *test; // another source, for the test set
    uint64_t seed;    // chooses the tenth that is held out where there is no other test set
} stet_data_options;

// Reads "fashion-mnist", a folder of IDX files (plain or gzipped), or a folder with x.npy and y.npy.
stet_dataset stet_data_load(stet_context *cx, const char *source, stet_data_options options);
// Reads only the source's test split, or all of it if it has none.
stet_data stet_data_load_test(stet_context *cx, const char *source);
// Reads one .npy file of samples as a folder's x.npy is read: uint8 means pixels, and all must be finite.
stet_tensor *stet_data_load_samples(stet_context *cx, const char *path);
// Copies a random `fraction` of the samples to a test set, and the rest to a training set.
stet_dataset stet_data_hold_out(stet_data data, double fraction, uint64_t seed);
// Marks a uint8 tensor as pixels, which stand for value / 255. Returns the tensor.
stet_tensor *stet_as_pixels(stet_tensor *bytes);

#define STET_PIXELS "pixel / 255"
// How stored values become x, for a model's file: STET_PIXELS or "none".
const char *stet_data_preprocessing(stet_data data);
// The number of samples.
int64_t stet_data_count(stet_data data);
// The greatest label plus 1, or 0 and an error if some label is not a whole number from 0.
int64_t stet_data_class_count(stet_data data);
// Whether samples of shape `given` can stand for shape `wanted` with no element moving: the shapes differ
// only in axes of size 1, or `wanted` is flat and as large.
bool stet_sample_fits(stet_shape given, stet_shape wanted);

typedef enum { STET_CROSS_ENTROPY, STET_MSE } stet_loss;

typedef struct {
    int size; // default 64
    // The model's shapes for one sample. With the default `output`, of rank 0, batches have no y.
    stet_shape input, output;
    stet_loss loss; // under STET_MSE, data without y is its own target
    bool shuffle;   // anew for each pass, from the context's random numbers
} stet_batching;

// A last batch of under half the size, or of one sample, joins the one before: alone, it would upset a batch
// norm's statistics.
typedef struct {
    stet_tensor *x, *y; // the current batch, in float32
    int64_t count;      // batches in one pass
    int64_t next;
    stet_data data;
    stet_batching options;
    int64_t *order;
} stet_batches;

// Checks that the data fits the shapes and the loss, every label included.
stet_batches *stet_batches_of(stet_data data, stet_batching options);
// Fills x and y with the next batch. Returns false once at the end of each pass, and after an error.
bool stet_batches_next(stet_batches *batches);
void stet_batches_free(stet_batches *batches);

STET_END_DECLARATIONS

#endif
