#include "data/image.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <zlib.h>

#include "data/names.h"

// A JPEG spends at least a bit on each block of 64 pixels, and deflate shrinks a PNG's bits 1032-fold at
// most.
enum {
    MOST_PIXELS = 1 << 27,
    JPEG_PIXELS_PER_BYTE = 512,
    PNG_PIXELS_PER_BYTE = 8 * 1032,
    BLOCK_BYTES = 1 << 14
};

bool stet_is_image_name(const char *name) {
    static const char *const endings[] = {".png",  ".jpg",  ".jpeg", ".jpe",  ".jfif", ".bmp", ".gif", ".tif",
                                          ".tiff", ".webp", ".heic", ".avif", ".pgm",  ".ppm", NULL};
    const char *ending = strrchr(name, '.');
    return ending && stet_is_one_of(ending, endings);
}

static bool refuse(stet_image *image, const char *fault) {
    image->fault = fault;
    return false;
}

// Inflates `length` bytes of the file, and keeps none of the result. Returns zlib's status.
static int inflate_chunk(FILE *file, z_stream *stream, int64_t length, uLong most) {
    uint8_t in[BLOCK_BYTES], out[BLOCK_BYTES];
    int status = Z_OK;
    while (status == Z_OK && (length || stream->avail_in) && stream->total_out <= most) {
        if (!stream->avail_in) {
            stream->next_in = in;
            stream->avail_in = (uInt)fread(in, 1, (size_t)stet_min(length, BLOCK_BYTES), file);
            length -= stream->avail_in;
        }
        stream->next_out = out;
        stream->avail_out = BLOCK_BYTES;
        status = inflate(stream, Z_NO_FLUSH);
    }
    stream->next_in = stream->next_out = NULL;
    return stream->total_out > most ? Z_DATA_ERROR : status;
}

// stb_image inflates without bound, and verifies no checksum, so zlib goes over the pixels first. A PNG is an
// 8-byte signature, and then chunks: a length, a type, that many bytes, and a CRC.
static bool png_is_sound(FILE *file, const stet_image *image) {
    uLong most = 8 * ((uLong)image->width + 8) * ((uLong)image->height + 8); // 16-bit RGBA, interlaced
    z_stream stream = {0};
    int status = inflateInit(&stream);
    uint8_t head[8];
    for (int64_t at = 8, length; status == Z_OK; at += length + 12) {
        if (fseeko(file, at, SEEK_SET) != 0 || fread(head, sizeof head, 1, file) != 1) break;
        length = (int64_t)head[0] << 24 | head[1] << 16 | head[2] << 8 | head[3];
        if (memcmp(head + 4, "IDAT", 4) == 0) status = inflate_chunk(file, &stream, length, most);
    }
    (void)inflateEnd(&stream);
    return status == Z_STREAM_END;
}

static bool inspect_file(FILE *file, int64_t bytes, stet_image *image) {
    char signature[4] = "";
    (void)!fread(signature, 1, sizeof signature, file);
    bool png = memcmp(signature, "\x89PNG", 4) == 0;
    if (!png && memcmp(signature, "\xFF\xD8", 2) != 0)
        return refuse(image, "it is neither PNG nor JPEG. Convert it, or take it out");
    int channels;
    if (fseek(file, 0, SEEK_SET) != 0 || !stbi_info_from_file(file, &image->width, &image->height, &channels))
        return refuse(image, "its header is damaged, or gives a size or a kind that cannot be read");
    image->colour = channels >= 3;
    int64_t pixels = (int64_t)image->width * image->height;
    if (pixels > MOST_PIXELS) return refuse(image, "it passes the limit of 2^27 pixels");
    if (pixels < 1 || pixels / (png ? PNG_PIXELS_PER_BYTE : JPEG_PIXELS_PER_BYTE) > bytes)
        return refuse(image, "it is too short for the size in its header");
    return !png || png_is_sound(file, image) || refuse(image, "its pixels are damaged or truncated");
}

bool stet_image_inspect(stet_image *image) {
    struct stat status;
    bool found = stat(image->path, &status) == 0;
    if (found && !S_ISREG(status.st_mode)) return refuse(image, "it is not a file");
    FILE *file = found ? fopen(image->path, "rbe") : NULL;
    if (!file) return refuse(image, strerror(errno));
    bool sound = inspect_file(file, status.st_size, image);
    (void)fclose(file);
    return sound;
}

// In place, from `channels` and an alpha to `channels`.
static void lay_over_white(uint8_t *pixels, int64_t count, int64_t channels) {
    for (int64_t i = 0; i < count; i++) {
        const uint8_t *from = pixels + i * (channels + 1);
        int alpha = from[channels];
        for (int64_t c = 0; c < channels; c++)
            pixels[i * channels + c] =
                (uint8_t)((from[c] * alpha + UINT8_MAX * (UINT8_MAX - alpha) + 127) / UINT8_MAX);
    }
}

static bool stretch(const stet_image *image, const uint8_t *from, stet_image_layout layout, uint8_t *to) {
    int64_t channels = layout.planes * layout.channels, count = layout.height * layout.width;
    uint8_t *resized = layout.planes > 1 ? malloc((size_t)(count * channels)) : to;
    bool done = resized;
    if (done && image->height == layout.height && image->width == layout.width)
        memcpy(resized, from, (size_t)(count * channels));
    else if (done)
        done = stbir_resize_uint8(from, image->width, image->height, 0, resized, (int)layout.width,
                                  (int)layout.height, 0, (int)channels);
    if (resized == to) return done;
    for (int64_t i = 0; done && i < count * channels; i++)
        to[i % channels * count + i / channels] = resized[i];
    free(resized);
    return done;
}

bool stet_image_decode(stet_image *image, stet_image_layout layout, uint8_t *pixels) {
    int channels = (int)(layout.planes * layout.channels), height, width, stored;
    uint8_t *decoded = stbi_load(image->path, &width, &height, &stored, channels + 1);
    if (!decoded) return refuse(image, "it is damaged or truncated, or memory is short");
    image->height = height, image->width = width;
    lay_over_white(decoded, (int64_t)height * width, channels);
    bool done = stretch(image, decoded, layout, pixels) || refuse(image, "out of memory");
    stbi_image_free(decoded);
    return done;
}
