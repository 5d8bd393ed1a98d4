// Data, and batches of it. A call that fails returns a struct of zeros, which later calls pass on.
#ifndef STET_DATA_H
#define STET_DATA_H

#include <stet/runtime.h>
#include <stet/tensor.h>

STET_BEGIN_DECLARATIONS

// What the numbers mean. It travels with the integer model, whose fields have the same names.
typedef struct {
    const char *const *column_names; // these three are NULL unless the data is a table
    const float *column_means, *column_deviations;
    const float *target_means, *target_deviations; // NULL unless targets are standardised
    int64_t column_count, target_count;
    const char *label_name;
    const char *const *class_names; // label i stands for class_names[i]
    int class_count;
} stet_description;

// Writes sample number `index` to x, and its label or target to y, which is NULL if the data has none. It is
// called from one thread, in any order. Returning false stops the work with an error.
typedef bool stet_sample_reader(int64_t index, float *x, float *y, void *user);

// Make one from tensors as `(stet_data){x, y}`. Their first axis counts the samples, and any dtype serves:
// pixels stay bytes, with a scale of 1 / 255, and are widened a batch at a time.
//
// x and y are storage, which the parts of a split share, and they hold a table's values before standardising.
// To see the samples as a model sees them, use stet_batches_of or stet_data_copy.
typedef struct {
    stet_tensor *x;
    stet_tensor *y; // labels from 0, or targets; NULL if there are none

    int64_t count;            // of samples; 0 means all of x
    const int64_t *rows;      // which stored sample each one is; NULL means 0, 1, 2 and so on
    stet_sample_reader *read; // gives the values of x and y where their `data` is NULL
    void *user;
    const stet_description *description; // may be NULL
} stet_data;

// Cross-entropy is for classes, and the mean squared error for quantities.
typedef enum { STET_CROSS_ENTROPY, STET_MSE } stet_loss;

// The splits of one source.
typedef struct {
    stet_data train, test;
    bool held_out;        // the test set was drawn from the training data
    stet_data validation; // zeros unless it was asked for
    stet_loss loss;       // the one that suits the labels
    const char *summary;  // a line that says how a table or images were understood, or ""
} stet_dataset;

// What the labels stand for.
typedef enum {
    STET_LABELS_AS_FOUND, // text and a few distinct whole numbers are classes; other numbers are quantities
    STET_LABELS_CLASSES,
    STET_LABELS_QUANTITIES,
    STET_LABELS_NONE // for an autoencoder: class labels are dropped, and a table's numbers are all inputs
} stet_labels;

// How to read a source.
typedef struct {
    const char *test;  // another source, for the test set
    uint64_t seed;     // chooses what is held out: a tenth where there is no other test set, and...
    double validation; // ...this share of the training samples
    stet_labels labels;

    // For a table. A column is given by its name, or by its number from 1.
    const char *label;  // default: the last column
    const char *ignore; // columns that are no inputs, separated by commas
    char decimal_mark;  // '.' or ','; by default the numbers must show which
    bool as_is;         // for a network that is trained already: no standardising, and label 3 is output 3

    // Images are resized to `input`: [height, width], [height, width, channels] or [channels, height, width].
    // With 0 channels, they are grey if every image is.
    stet_shape input;
    bool flexible; // `input` is only a fallback: small images of one size keep it, and they keep their colour

    // Read for a model that learned from data with this description: match its columns and classes by name,
    // and standardise as it did.
    const stet_description *like;
} stet_data_options;

// Reads "fashion-mnist", a CSV file, or a folder of IDX files, of x.npy and y.npy, or of class folders of
// images. docs/data.md has the rules.
stet_dataset stet_data_load(stet_context *cx, const char *source, stet_data_options options);
// Reads only the source's test split, or all of it if it has none.
stet_data stet_data_load_test(stet_context *cx, const char *source, stet_data_options options);
// Reads samples without labels: a .npy file, a CSV file, or one image.
stet_data stet_data_load_samples(stet_context *cx, const char *path, stet_data_options options);

// A reader, with the number and the shapes of its samples.
typedef struct {
    stet_sample_reader *read;
    void *user;
    int64_t count;
    stet_shape input, target; // of one sample. A class label has rank 0.
    bool unlabelled;
} stet_data_callback;

// Data that the caller makes or fetches, a sample at a time.
stet_data stet_data_from_callback(stet_context *cx, stet_data_callback callback);
// Marks a uint8 tensor as pixels, which stand for value / 255. Returns the tensor.
stet_tensor *stet_as_pixels(stet_tensor *bytes);
// Sets a random `fraction` of the samples aside as a test set, evenly from each named class. It copies none.
stet_dataset stet_data_hold_out(stet_data data, double fraction, uint64_t seed);
// The first `count` samples, or all if there are fewer. It copies none.
stet_data stet_data_first(stet_data data, int64_t count);
// Every sample in new float32 tensors, standardised, as a model sees them.
stet_data stet_data_copy(stet_data data);

// The number of samples.
int64_t stet_data_count(stet_data data);
// The number of named classes, or else the greatest label plus 1. 0 and an error if some label is not a whole
// number from 0.
int64_t stet_data_class_count(stet_data data);
// How stored values become x, for a model's file: STET_PIXELS, STET_STANDARDISED or "none".
const char *stet_data_preprocessing(stet_data data);
// Times this, the squared error of one standardised target is in the target's own units. Otherwise it is 1.
double stet_data_loss_unit(stet_data data);
// A checksum of the samples in their order, with their shapes, labels and description.
uint32_t stet_data_fingerprint(stet_data data);
// Gives the model the preprocessing, columns and class names of the data that it learned from.
bool stet_data_describe(stet_data data, stet_int_model *model);
// The reverse, for stet_data_options.like. It points into the model.
stet_description stet_description_of(const stet_int_model *model);
// Whether samples of shape `given` can stand for shape `wanted` with no element moving: the shapes differ
// only in axes of size 1, or `wanted` is flat and as large.
bool stet_sample_fits(stet_shape given, stet_shape wanted);

// Random changes to images, anew for each sample in each pass.
typedef struct {
    bool flip; // mirror half of them, left to right
    int shift; // move by up to this many pixels each way, and fill with zeros
} stet_augmentation;

// How to cut data into batches.
typedef struct {
    int size; // default 64
    // The model's shapes for one sample. With the default `output` and `loss`, y is as the data has it.
    stet_shape input, output;
    stet_loss loss; // under STET_MSE, data without y is its own target
    bool shuffle;   // anew for each pass
    uint64_t seed;  // a batch's samples and their augmentation follow from this and its position alone
    stet_augmentation augmentation;
    bool raw; // a table's values as they are stored, which is how stet_int_run_floats takes them
} stet_batching;

// A last batch of under half the size, or of one sample, joins the one before: alone, it would upset a batch
// norm's statistics.
typedef struct {
    stet_tensor *x, *y; // the current batch, in float32
    int64_t count;      // batches in one pass
    int64_t pass, next; // the position: both count from 0
    stet_data data;
    stet_batching options;
    int64_t *order, ordered_pass;
} stet_batches;

// Checks that the data fits the shapes and the loss, every label included.
stet_batches *stet_batches_of(stet_data data, stet_batching options);
// Fills x and y with the next batch. Returns false once at the end of each pass, and after an error.
bool stet_batches_next(stet_batches *batches);
// Goes on as if `step` batches had been taken: to batch step % count of pass step / count.
void stet_batches_seek(stet_batches *batches, int64_t step);
void stet_batches_free(stet_batches *batches);

STET_END_DECLARATIONS

#endif
