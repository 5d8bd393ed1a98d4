// Small image files for tests.
#ifndef STET_TESTS_PICTURES_H
#define STET_TESTS_PICTURES_H

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <stb/stb_image_write.h>

#include "support/toy_data.h"

static inline void make_folders_for(const char *path) {
    char folder[200];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        (void)mkdir(folder, 0777);
    }
}

// Every pixel is `pixel`, of 1 to 4 channels. A path with a 'J' or a 'j' in its ending gets a JPEG.
static inline void write_plain_image(const char *path, int height, int width, int channels,
                                     const uint8_t *pixel) {
    uint8_t *pixels = test_malloc((size_t)height * (size_t)width * (size_t)channels);
    for (int i = 0; i < height * width * channels; i++) pixels[i] = pixel[i % channels];
    make_folders_for(path);
    assert_true(strpbrk(strrchr(path, '.'), "jJ") ? stbi_write_jpg(path, width, height, channels, pixels, 100)
                                                  : stbi_write_png(path, width, height, channels, pixels, 0));
    test_free(pixels);
}

#endif
