// Tables and images through `stet train`, `eval` and `run`.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "pictures.h"
#include "support/program.h"

#define BRIEFLY " --epochs 12 --qat-epochs 2 --batch 16 --threads 1 --json"

static void write_text(const char *path, const char *text) { write_scratch(path, text, strlen(text)); }

static double price_of(double area, double rate) { return 5e8 + 1e4 * area - 3e8 * rate; }

// Columns of very different sizes. `format` takes the area, the rate in thousandths, and the label.
static void write_houses(const char *path, const char *header, const char *format, bool classes) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    (void)fputs(header, file);
    for (int i = 0; i < 120; i++) {
        int area = 1000 + i * 37 % 120 * 10, rate = 10 + i * 7 % 40;
        char price[20];
        (void)snprintf(price, sizeof price, "%.0f", price_of(area, rate / 1e3));
        (void)fprintf(file, format, area, rate, !classes ? price : area > 1600 ? "large" : "Small");
    }
    assert_int_equal(fclose(file), 0);
}

static void a_table_trains_alike_however_it_is_saved(void **state) {
    write_houses("plain.csv", "area,rate,size\n", "%d,0.0%d,%s\n", true);
    write_houses("sheet.csv", "\xEF\xBB\xBFHouses;;\r\n;;\r\narea;rate;size\r\n", "%d; 0,0%d ;\"%s\"\r\n\r\n",
                 true);
    run_stet("train mlp --data plain.csv --out plain" BRIEFLY);
    assert_near(printed_number("mismatches"), 0, 0);
    run_stet("train mlp --data sheet.csv --out sheet" BRIEFLY);
    assert_true(same_contents(*state, "plain/model.safetensors", "sheet/model.safetensors"));

    run_stet("eval plain/model.safetensors --data sheet.csv --json");
    assert_true(printed_number("accuracy") > 0.95);
    write_text("new.csv", "Rate\tArea\n0.02\t2100\n0.02\t1100\n");
    run_stet("run plain/model.safetensors --input new.csv");
    assert_ptr_equal(strstr(program_output, "large\t"), program_output);
    assert_non_null(strstr(program_output, "\nSmall\t"));
    run_stet("run plain/model.safetensors --input new.csv --json");
    assert_non_null(strstr(program_output, "\"classes\": [\"large\", \"Small\"]"));
    write_text("new.csv", "area\n2100\n");
    stet_refuses("run plain/model.safetensors --input new.csv", 1, "no column 'rate'");
}

static void quantities_come_back_in_their_own_units(void **state) {
    (void)state;
    const double spread = 5e6; // the prices' deviation, about
    write_houses("prices.csv", "area,rate,price\n", "%d,0.0%d,%s\n", false);
    run_stet("train mlp --data prices.csv --test prices.csv --out prices" BRIEFLY);
    double loss = printed_number("int8_loss");
    assert_in_range((uint64_t)sqrt(loss), 1000, (uint64_t)(spread / 5));
    assert_near(printed_number("qat_loss") / loss, 1, 1e-3);
    assert_near(printed_number("mismatches"), 0, 0);
    run_stet("eval prices/model.safetensors --data prices.csv --json");
    assert_near(printed_number("loss") / loss, 1, 1e-6);
    write_text("house.csv", "1800,0.02\n");
    run_stet("run prices/model.safetensors --input house.csv");
    assert_near(strtod(program_output, NULL), price_of(1800, 0.02), spread / 5);
}

static void an_image_gets_its_class(void **state) {
    stet_context *cx = *state;
    for (int i = 0; i < 48; i++) {
        uint8_t pixel[3] = {60, 60, (uint8_t)(i * 3)};
        pixel[i % 2] = 200;
        write_plain_image(stet_arena_print(&cx->temporary, "colours/%s/%d.png", i % 2 ? "green" : "red", i),
                          6, 6, 3, pixel);
    }
    run_stet("train mlp --data colours --out coloured --flip --shift 1" BRIEFLY);
    write_plain_image("photo.JPG", 50, 70, 3, (uint8_t[]){190, 70, 40});
    run_stet("run coloured/model.safetensors --input photo.JPG");
    assert_ptr_equal(strstr(program_output, "red\t"), program_output);
    write_plain_image("reds/Red/1.png", 9, 9, 3, (uint8_t[]){190, 70, 40});
    run_stet("eval coloured/model.safetensors --data reds --json");
    assert_near(printed_number("accuracy"), 1, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_table_trains_alike_however_it_is_saved),
        CONTEXT_TEST(quantities_come_back_in_their_own_units),
        CONTEXT_TEST(an_image_gets_its_class),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch_tree);
}
