/* Our conversions of numbers, against strtod and printf. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/support/decimal.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

/* Both parsers must agree. Each gets no more bytes than it may read, for the sanitizer. */
static bool parse(const char *text, double *value, char *mark)
{
    size_t length = strlen(text);
    char *padded = malloc(length + 8), *bare = malloc(length + 1);
    memcpy(memset(padded, '7', length + 8), text, length + 1);
    memcpy(bare + 1, padded, length);
    double other = 0;
    char other_mark = 0;
    bool parsed = fms_decimal_parse(bare + 1, length, value, mark);
    CHECK(fms_decimal_parse_padded(padded, length, &other, &other_mark) == parsed, "%s", text);
    CHECK(!parsed || (other == *value && signbit(other) == signbit(*value) && other_mark == *mark),
          "%s is %a or %a", text, *value, other);
    free(padded);
    free(bare);
    return parsed;
}

static void check_parse(const char *text)
{
    double got = NAN, want = strtod(text, NULL);
    char mark = 0;
    bool parsed = parse(text, &got, &mark);
    CHECK(parsed && got == want && signbit(got) == signbit(want), "%s is %a, not %a", text, want,
          got);
    CHECK(mark == (strchr(text, '.') ? '.' : 0), "the mark of %s", text);
}

static void check_print(double value)
{
    char got[DECIMAL_PRINT_ROOM], want[DECIMAL_PRINT_ROOM];
    *fms_decimal_print(got, value) = '\0';
    snprintf(want, sizeof want, "%.17g", isnan(value) ? NAN : value);
    CHECK(strcmp(got, want) == 0, "%a is %s, not %s", value, want, got);
    if (isfinite(value))
        check_parse(want);
}

static void check_neighbourhood(double value)
{
    check_print(nextafter(value, 0));
    check_print(value);
    check_print(-nextafter(value, INFINITY));
}

TEST(hard_numbers_are_read_as_strtod_does)
{
    char texts[] =
        "0 -0 -0.0e5 +1 1. .5 007 0e999999999999999999999 1e999999999999999999999 1e-9999999999 "
        "9007199254740993 9007199254740995 9007199254740993.00000000000000000001 1e22 1e23 1E+27 "
        "9999999999999999999e27 9999999999999999999e-27 18446744073709551616 18446744073709551617 "
        "0.000000000000000000000000000000000000000 0.00000000000000000001234 4.9e-324 "
        "2.4703282292062327e-324 2.4703282292062328e-324 2.2250738585072011e-308 "
        "2.2250738585072012e-308 1.7976931348623158e308 1.7976931348623159e308";
    for (const char *text = strtok(texts, " "); text; text = strtok(NULL, " "))
        check_parse(text);
    char text[12100];
    snprintf(text, sizeof text, "0.%012000de12001", 15);
    check_parse(text);
    snprintf(text, sizeof text, "15%012000de-12001", 1);
    check_parse(text);
}

TEST(other_text_is_no_number)
{
    static const char *const texts[] = {
        "",       "-",   ".",     "-.e1",  "e5",       "1e",         "1e+",        "1e5x",
        "1 ",     " 1",  "1.2.3", "1,2.3", "--1",      "1.2345678x", "1.x2345678", "1\xff",
        "1.\xff", "0x1", "inf",   "1e1.",  "1234567:", "1234567/",   "1234567\xb0"};
    double value = 0;
    char mark = 0;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        CHECK(!parse(texts[i], &value, &mark), "%s", texts[i]);
    CHECK(parse("-15,0", &value, &mark) && value == -15 && mark == ',', "a comma");
}

TEST(random_digits_are_read_as_strtod_does)
{
    struct random random = {test_seed()};
    for (int i = 0; i < 200000; i++) {
        char text[64] = "";
        size_t n_digits = 1 + random_below(&random, 24), length = 0;
        size_t point = random_below(&random, n_digits + 2), n_zeros = random_below(&random, 4);
        for (size_t digit = 0; digit < n_digits; digit++) {
            if (digit == point)
                text[length++] = '.';
            text[length++] = "0123456789"[digit < n_zeros ? 0 : random_below(&random, 10)];
        }
        int reach = i % 8 ? 32 : 340;
        if (i % 3)
            sprintf(text + length, "e%d", (int)random_below(&random, 2 * (size_t)reach) - reach);
        check_parse(text);
    }
}

/* long double holds the point halfway between two float64 exactly. */
TEST(ties_and_near_ties_are_read_as_strtod_does)
{
    struct random random = {test_seed()};
    for (int i = 0; i < 40000; i++) {
        bool is_long = i % 20 == 0;
        int twos = is_long ? (int)random_below(&random, 2090) - 1074
                           : (int)random_below(&random, 190) - 40;
        double low = ldexp(random_between(&random, 1, 2), twos);
        long double tie = ((long double)low + nextafter(low, INFINITY)) / 2;
        char text[1000];
        snprintf(text, sizeof text, "%.*Le", is_long ? 900 : 16 + i % 4, tie);
        check_parse(text);
        if (twos >= 0 && twos < 60) {
            char plain[64];
            snprintf(plain, sizeof plain, "%.19Lg", tie);
            check_parse(plain);
        }
        strchr(text, 'e')[-1] ^= 1;
        check_parse(text);
    }
}

TEST(numbers_are_printed_as_printf_does)
{
    struct random random = {test_seed()};
    for (int twos = -1074; twos < 1024; twos++)
        check_neighbourhood(ldexp(1, twos));
    for (int tens = -323; tens < 309; tens++)
        check_neighbourhood(pow(10, tens));
    check_neighbourhood(DBL_MAX);
    check_print(-NAN);
    for (int i = 0; i < 50000; i++) {
        check_print(i);
        check_print(random_awkward_double(&random));
        check_print(ldexp(random_between(&random, -2, 2), (int)random_below(&random, 130) - 65));
        /* Few bits make ties in the 18th digit. */
        uint64_t bits = random_bits(&random) >> (11 + random_below(&random, 50));
        check_print(ldexp((double)bits, -(int)random_below(&random, 30)));
    }
}
