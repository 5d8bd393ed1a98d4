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

static uint32_t exif_number(const uint8_t *tiff, int64_t at, int size) {
    uint32_t value = 0;
    for (int i = 0; i < size; i++) value = value << 8 | tiff[at + (tiff[0] == 'M' ? i : size - 1 - i)];
    return value;
}

// Cameras store pixels as the sensor lay, and note the turn in a JPEG's Exif segment: "Exif", two zeros, and
// a TIFF header, which points to a count and then entries of 12 bytes. stb_image ignores it.
static int jpeg_orientation(FILE *file) {
    enum { EXIF_MARKER = 0xE1, FIRST_MARKER = 0xE0, ORIENTATION_TAG = 0x112, ENTRY_BYTES = 12 };
    uint8_t head[10], tiff[BLOCK_BYTES];
    for (int64_t at = 2; fseeko(file, at, SEEK_SET) == 0 && fread(head, sizeof head, 1, file) == 1 &&
                         head[0] == 0xFF && head[1] >= FIRST_MARKER;
         at += 2 + (head[2] << 8 | head[3])) {
        if (head[1] != EXIF_MARKER || memcmp(head + 4, "Exif", 4) != 0) continue;
        int64_t size = (int64_t)fread(tiff, 1, sizeof tiff, file),
                entry = size >= 8 ? exif_number(tiff, 4, 4) + (int64_t)2 : 2;
        uint32_t left = entry <= size ? exif_number(tiff, entry - 2, 2) : 0;
        for (; left && entry + ENTRY_BYTES <= size; left--, entry += ENTRY_BYTES) {
            uint32_t code = exif_number(tiff, entry + 8, 2);
            if (exif_number(tiff, entry, 2) == ORIENTATION_TAG && code >= 1 && code <= 8)
                return (int)code - 1;
        }
        break;
    }
    return 0;
}

static bool is_transposed(const stet_image *image) { return image->orientation >= 4; }

static bool inspect_file(FILE *file, int64_t bytes, stet_image *image) {
    char signature[4] = "";
    (void)!fread(signature, 1, sizeof signature, file);
    bool png = memcmp(signature, "\x89PNG", 4) == 0;
    if (!png && memcmp(signature, "\xFF\xD8", 2) != 0)
        return refuse(image, "it is neither PNG nor JPEG. Convert it, or take it out");
    int height, width, channels;
    if (fseek(file, 0, SEEK_SET) != 0 || !stbi_info_from_file(file, &width, &height, &channels))
        return refuse(image, "its header is damaged, or gives a size or a kind that cannot be read");
    image->colour = channels >= 3;
    image->orientation = png ? 0 : jpeg_orientation(file);
    image->height = is_transposed(image) ? width : height;
    image->width = is_transposed(image) ? height : width;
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

// From pixels as the file orders them to upright ones in the layout.
static void arrange(const stet_image *image, const uint8_t *from, stet_image_layout layout, uint8_t *to) {
    static const bool bottom_up[8] = {0, 0, 1, 1, 0, 0, 1, 1}, right_to_left[8] = {0, 1, 1, 0, 0, 1, 1, 0};
    int64_t channels = layout.planes * layout.channels;
    int64_t down = (is_transposed(image) ? 1 : layout.width) * channels;
    int64_t right = (is_transposed(image) ? layout.height : 1) * channels;
    if (bottom_up[image->orientation]) from += (layout.height - 1) * down, down = -down;
    if (right_to_left[image->orientation]) from += (layout.width - 1) * right, right = -right;
    for (int64_t plane = 0; plane < layout.planes; plane++)
        for (int64_t row = 0; row < layout.height; row++)
            for (int64_t column = 0; column < layout.width; column++)
                for (int64_t c = 0; c < layout.channels; c++)
                    *to++ = from[row * down + column * right + plane + c];
}

bool stet_image_decode(stet_image *image, stet_image_layout layout, uint8_t *pixels) {
    int channels = (int)(layout.planes * layout.channels), height, width, stored;
    uint8_t *decoded = stbi_load(image->path, &width, &height, &stored, channels + 1);
    if (!decoded) return refuse(image, "it is damaged or truncated, or memory is short");
    lay_over_white(decoded, (int64_t)height * width, channels);
    int rows = (int)(is_transposed(image) ? layout.width : layout.height);
    int columns = (int)(is_transposed(image) ? layout.height : layout.width);
    bool fits = rows == height && columns == width;
    uint8_t *resized = fits ? NULL : malloc((size_t)rows * (size_t)columns * (size_t)channels);
    bool done = fits || (resized &&
                         stbir_resize_uint8(decoded, width, height, 0, resized, columns, rows, 0, channels));
    if (done) arrange(image, fits ? decoded : resized, layout, pixels);
    free(resized);
    stbi_image_free(decoded);
    return done || refuse(image, "out of memory");
}
