// One PNG or JPEG file. These calls use no context, so that threads can make them.
#ifndef STET_TRAIN_IMAGE_H
#define STET_TRAIN_IMAGE_H

#include "data/samples.h"

// By the name's ending, in any case. It includes formats that stet refuses, so that none is passed over.
bool stet_is_image_name(const char *name);

typedef struct {
    const char *path;
    int height, width; // upright
    int orientation;   // Exif's code less 1
    bool colour;
    const char *fault; // set by a call that fails
} stet_image;

// Reads the size and the colour from the file's header, and checks them against the limits.
bool stet_image_inspect(stet_image *image);
// Decodes an inspected image over white, turns it upright, and stretches it to the layout, which has 1 or 3
// channels.
bool stet_image_decode(stet_image *image, stet_image_layout layout, uint8_t *pixels);

#endif
