#include "data/number.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "data/names.h"

// The value is digits * 10^exponent. Digits past the eighteenth cannot change a float32.
typedef struct {
    const char *at;
    uint64_t digits;
    int exponent;
} scanner;

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool take(scanner *scan, const char *word) {
    if (*scan->at != *word || strncmp(scan->at, word, strlen(word)) != 0) return false;
    scan->at += strlen(word);
    return true;
}

static bool take_minus(scanner *scan) { return take(scan, "-") || take(scan, "\u2212"); }

static bool take_currency(scanner *scan) {
    return take(scan, "$") || take(scan, "\u20AC") || take(scan, "\u00A3") || take(scan, "\u00A5");
}

// Returns how many there were.
static int take_digits(scanner *scan, bool fraction) {
    const char *start = scan->at;
    for (; is_digit(*scan->at); scan->at++) {
        bool room = scan->digits < UINT64_C(100000000000000000);
        if (room) scan->digits = scan->digits * 10 + (uint64_t)(*scan->at - '0');
        scan->exponent += !room - fraction;
    }
    return (int)(scan->at - start);
}

// Thousands are grouped by the other mark, a space or an apostrophe.
static bool take_mantissa(scanner *scan, char mark) {
    char first = *scan->at;
    int whole = take_digits(scan, false);
    char group = *scan->at;
    bool groups = group == (mark == '.' ? ',' : '.') || group == ' ' || group == '\'';
    while (groups && whole && whole <= 3 && first != '0' && *scan->at == group && is_digit(scan->at[1])) {
        scan->at++;
        if (take_digits(scan, false) != 3) return false;
    }
    if (*scan->at != mark) return whole;
    scan->at++;
    return take_digits(scan, true) || whole;
}

static bool take_exponent(scanner *scan) {
    enum { BEYOND_ANY = 1000000 };
    if (!take(scan, "e") && !take(scan, "E")) return true;
    int sign = !take(scan, "+") && take_minus(scan) ? -1 : 1, size = 0;
    if (!is_digit(*scan->at)) return false;
    for (; is_digit(*scan->at); scan->at++)
        if (size < BEYOND_ANY) size = size * 10 + (*scan->at - '0');
    scan->exponent += sign * size;
    return true;
}

static double power_of_ten(int exponent) {
    static const double exact[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                   1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    return exponent < (int)(sizeof exact / sizeof *exact) ? exact[exponent] : pow(10, exponent);
}

bool stet_parse_number(const char *text, char mark, double *value) {
    scanner scan = {text};
    bool bracketed = take(&scan, "("); // an accountant's minus
    bool negative = bracketed || (!take(&scan, "+") && take_minus(&scan));
    if (!is_digit(*scan.at) && take_currency(&scan)) {
        take(&scan, " ");
        negative = negative || take_minus(&scan);
    }
    if (!take_mantissa(&scan, mark) || !take_exponent(&scan)) return false;
    if (*scan.at) {
        take(&scan, " ");
        if (take(&scan, "%"))
            scan.exponent -= 2;
        else
            take_currency(&scan);
    }
    if ((bracketed && !take(&scan, ")")) || *scan.at) return false;
    double size = (double)scan.digits;
    if (scan.digits)
        size = scan.exponent < 0 ? size / power_of_ten(-scan.exponent) : size * power_of_ten(scan.exponent);
    *value = negative && scan.digits ? -size : size;
    return true;
}

bool stet_parse_value(const char *text, char mark, double *value) {
    if (stet_parse_number(text, mark, value)) return true;
    *value = stet_compare_names(text, "true") == 0;
    return *value != 0 || stet_compare_names(text, "false") == 0;
}

bool stet_is_number(const char *text) {
    return stet_parse_number(text, '.', &(double){0}) || stet_parse_number(text, ',', &(double){0});
}

bool stet_is_value(const char *text) {
    return stet_is_number(text) || stet_parse_value(text, '.', &(double){0});
}

bool stet_is_missing(const char *text) {
    static const char *const words[] = {"",     "?",     "NA",      "N/A",     "NaN", "null",
                                        "#N/A", "#REF!", "#VALUE!", "#DIV/0!", NULL};
    return stet_is_one_of(text, words);
}
