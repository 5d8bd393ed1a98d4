// Class folders of images.
#include <unistd.h>

#include <zlib.h>

#include "pictures.h"

static const stet_data_options defaults = {0};

static void assert_pixel(stet_data data, int64_t sample, int red, int green, int blue) {
    const uint8_t *last =
        (uint8_t *)data.x->data + (sample + 1) * stet_count(data.x) / data.x->shape.dims[0] - 3;
    assert_near(last[0], red, 2);
    assert_near(last[1], green, 2);
    assert_near(last[2], blue, 2);
}

static void a_folder_is_read_as_people_keep_it(void **state) {
    write_plain_image("pets/dog/b.PNG", 9, 5, 3, (uint8_t[]){10, 20, 30});
    write_plain_image("pets/dog/a.JPeg", 16, 24, 3, (uint8_t[]){200, 100, 50});
    write_plain_image("pets/dog/more/c.png", 4, 4, 1, (uint8_t[]){77});
    write_plain_image("pets/Cat/clear.png", 40, 40, 4, (uint8_t[]){0, 0, 100, 51});
    write_plain_image("pets/cover.png", 2, 2, 1, (uint8_t[]){0});
    write_plain_image("pets/.cache/a.png", 2, 2, 1, (uint8_t[]){0});
    write_scratch("pets/dog/._a.jpg", "macOS", 5);
    write_scratch("pets/dog/Thumbs.db", "Windows", 7);
    mkdir("pets/empty", 0777);
    stet_data data = stet_data_load_test(*state, "pets", (stet_data_options){.input = STET_SHAPE(6, 8, 3)});
    assert_ok(*state);
    assert_true(stet_shape_equal(data.x->shape, STET_SHAPE(4, 6, 8, 3)));
    assert_string_equal(stet_data_preprocessing(data), STET_PIXELS);
    assert_int_equal(data.description->class_count, 2);
    assert_string_equal(data.description->class_names[0], "Cat");
    assert_memory_equal(data.y->data, ((int32_t[]){0, 1, 1, 1}), 4 * sizeof(int32_t));
    assert_pixel(data, 0, 204, 204, 224); // a fifth of the colour, and four fifths of white
    assert_pixel(data, 1, 200, 100, 50);
    assert_pixel(data, 2, 10, 20, 30);
    assert_pixel(data, 3, 77, 77, 77);
}

static stet_shape shape_read(stet_context *cx, const char *folder, stet_shape input, bool flexible) {
    stet_data data =
        stet_data_load_test(cx, folder, (stet_data_options){.input = input, .flexible = flexible});
    assert_ok(cx);
    return stet_shape_sample(data.x->shape);
}

static void the_size_follows_the_network_or_the_images(void **state) {
    const stet_shape usual = STET_SHAPE(28, 28, 1);
    write_plain_image("sizes/a/1.png", 10, 12, 1, (uint8_t[]){1});
    write_plain_image("sizes/b/1.png", 10, 12, 2, (uint8_t[]){2, 255});
    assert_true(stet_shape_equal(shape_read(*state, "sizes", usual, true), STET_SHAPE(10, 12, 1)));
    assert_true(stet_shape_equal(shape_read(*state, "sizes", usual, false), usual));
    write_plain_image("sizes/b/2.png", 200, 12, 3, (uint8_t[]){1, 2, 3});
    assert_true(stet_shape_equal(shape_read(*state, "sizes", usual, true), STET_SHAPE(28, 28, 3)));
    assert_true(
        stet_shape_equal(shape_read(*state, "sizes", STET_SHAPE(3, 3, 0), false), STET_SHAPE(3, 3, 3)));
}

static void pixels_keep_their_places(void **state) {
    uint8_t pixels[5][6][3];
    for (int i = 0; i < 90; i++) ((uint8_t *)pixels)[i] = (uint8_t)i;
    assert_true(stbi_write_png("ramp.png", 6, 5, 3, pixels, 0));
    stet_data last =
        stet_data_load_samples(*state, "ramp.png", (stet_data_options){.input = STET_SHAPE(5, 6, 3)});
    assert_memory_equal(last.x->data, pixels, sizeof pixels);
    stet_data first =
        stet_data_load_samples(*state, "ramp.png", (stet_data_options){.input = STET_SHAPE(3, 5, 6)});
    for (int i = 0; i < 90; i++)
        assert_int_equal(((uint8_t *)first.x->data)[i], pixels[i / 6 % 5][i % 6][i / 30]);

    // Shrinking averages fine stripes, where picking pixels would give black or white.
    uint8_t stripes[64][64];
    for (int i = 0; i < 64 * 64; i++) ((uint8_t *)stripes)[i] = i % 2 ? 255 : 0;
    assert_true(stbi_write_png("stripes.png", 64, 64, 1, stripes, 0));
    stet_data small =
        stet_data_load_samples(*state, "stripes.png", (stet_data_options){.input = STET_SHAPE(8, 8)});
    assert_near(stet_at(small.x, 27), 0.5, 0.02);
}

// The stored image is 16 by 32, and dark but for its top left quarter. Exif's definition of each code says in
// which corner that is shown: 0 and 1 are the top's left and right, and 2 and 3 the bottom's.
static void a_photo_is_turned_upright(void **state) {
    const int corners[8] = {0, 1, 3, 2, 0, 1, 3, 2};
    uint8_t pixels[16][32] = {{0}};
    for (int row = 0; row < 8; row++) memset(pixels[row], 255, 16);
    assert_true(stbi_write_jpg("photo.jpg", 32, 16, 1, pixels, 100));
    file_contents plain = read_scratch(*state, "photo.jpg");
    const char exif[] = "\xFF\xD8\xFF\xE1\0\36Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0?\0";
    uint8_t *file = stet_alloc(*state, plain.size + sizeof exif);
    memcpy(file, exif, sizeof exif);
    memcpy(file + sizeof exif, plain.bytes + 2, plain.size - 2);
    for (int code = 1; code <= 8; code++) {
        file[sizeof exif - 3] = (uint8_t)code;
        write_scratch("photo.jpg", file, plain.size - 2 + sizeof exif);
        stet_tensor *x = stet_data_load_samples(*state, "photo.jpg", defaults).x;
        assert_ok(*state);
        int64_t width = code <= 4 ? 32 : 16, count = stet_count(x);
        assert_int_equal(x->shape.dims[2], width);
        const int64_t places[4] = {0, 3 * width - 1, count - 3 * width, count - 1};
        for (int corner = 0; corner < 4; corner++)
            assert_near(stet_at(x, places[corner]), corner == corners[code - 1], 0.05);
    }
}

static void train_and_test_folders_are_splits(void **state) {
    write_plain_image("split/train/2/1.png", 4, 4, 1, (uint8_t[]){1});
    write_plain_image("split/train/10/1.png", 4, 4, 1, (uint8_t[]){2});
    write_plain_image("split/Test_set/10/1.png", 7, 7, 3, (uint8_t[]){3, 3, 3});
    stet_dataset set = stet_data_load(*state, "split", defaults);
    assert_false(set.held_out);
    assert_string_equal(set.train.description->class_names[1], "10");
    assert_true(stet_shape_equal(set.test.x->shape, STET_SHAPE(1, 4, 4, 1)));
    assert_near(stet_at(set.test.y, 0), 1, 0);

    write_plain_image("vehicles/train/1.png", 4, 4, 1, (uint8_t[]){1});
    write_plain_image("vehicles/bus/1.png", 4, 4, 1, (uint8_t[]){1});
    assert_int_equal(stet_data_load_test(*state, "vehicles", defaults).description->class_count, 2);
    write_plain_image("vehicles/train/steam/1.png", 4, 4, 1, (uint8_t[]){1});
    assert_null(stet_data_load_test(*state, "vehicles", defaults).x);
    assert_error(*state, "but 'bus' holds images too");
}

static void assert_refused(stet_context *cx, const char *error) {
    assert_null(stet_data_load_test(cx, "bad", defaults).x);
    assert_error(cx, error);
}

static void put_big_endian(uint8_t *bytes, uint32_t value) {
    for (int i = 0; i < 4; i++) bytes[i] = (uint8_t)(value >> (24 - 8 * i));
}

static void bad_images_and_bombs_are_refused_by_name(void **state) {
    enum { WIDTH = 16, HEIGHT = 20, FIRST_CHUNK = 33, ZEROS = 1 << 20 }; // offsets in a PNG
    const char *path = "bad/a/1.png";
    write_plain_image(path, 8, 8, 1, (uint8_t[]){1});
    file_contents png = read_scratch(*state, path);
    cut_file(path, 20);
    assert_refused(*state, "bad/a/1.png: its pixels are damaged or truncated");

    uint8_t *bomb = stet_alloc(*state, ZEROS);
    uLongf length = ZEROS / 2;
    memcpy(bomb, png.bytes, FIRST_CHUNK + 8);
    assert_int_equal(compress(bomb + FIRST_CHUNK + 8, &length, stet_alloc(*state, ZEROS), ZEROS), Z_OK);
    put_big_endian(bomb + FIRST_CHUNK, (uint32_t)length);
    memcpy(bomb + FIRST_CHUNK + 12 + length, png.bytes + png.size - 12, 12);
    write_scratch(path, bomb, FIRST_CHUNK + 24 + length);
    assert_refused(*state, "its pixels are damaged");

    for (uint32_t side = 10000; side <= 20000; side += 10000) {
        put_big_endian(png.bytes + WIDTH, side);
        put_big_endian(png.bytes + HEIGHT, side);
        write_scratch(path, png.bytes, png.size);
        assert_refused(*state,
                       side == 10000 ? "too short for the size in its header" : "limit of 2^27 pixels");
    }
    write_scratch(path, "RIFF....WEBP", 12);
    assert_refused(*state, "neither PNG nor JPEG");

    write_plain_image(path, 8, 8, 1, (uint8_t[]){1});
    write_plain_image("bad/a/2.jpg", 64, 64, 3, (uint8_t[]){1, 2, 3});
    cut_file("bad/a/2.jpg", 30);
    assert_refused(*state, "2.jpg: it is damaged or truncated");
    assert_int_equal(symlink(".", "bad/a/loop"), 0);
    assert_refused(*state, "more than 8 folders deep");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_folder_is_read_as_people_keep_it),
        CONTEXT_TEST(the_size_follows_the_network_or_the_images),
        CONTEXT_TEST(pixels_keep_their_places),
        CONTEXT_TEST(a_photo_is_turned_upright),
        CONTEXT_TEST(train_and_test_folders_are_splits),
        CONTEXT_TEST(bad_images_and_bombs_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch_tree);
}
