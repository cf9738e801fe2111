/* Runs the tests of the file that it is linked with, or those whose names hold the argument. */
#include <CUnit/Basic.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

enum { MAX_TESTS = 1024, MAX_FAILURES_SHOWN = 40, MAX_SKIPS = 64 };

static struct {
    const char *name;
    void (*run)(void);
} tests[MAX_TESTS];
static size_t n_tests;

static const char *skips[MAX_SKIPS]; /* of the test that is running */
static size_t n_skips, n_all_skips;

void test_register(const char *name, void (*test)(void))
{
    if (n_tests == MAX_TESTS)
        abort();
    tests[n_tests].name = name;
    tests[n_tests++].run = test;
}

void test_failed(const char *file, unsigned line, const char *format, ...)
{
    if (CU_get_number_of_failure_records() >= MAX_FAILURES_SHOWN)
        return;
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    CU_assertImplementation(CU_FALSE, line, message, file, "", CU_FALSE);
}

bool test_passed(void)
{
    return CU_assertImplementation(CU_TRUE, __LINE__, "", __FILE__, "", CU_FALSE);
}

void test_skipped(const char *what, const char *reason)
{
    for (size_t i = 0; i < n_skips; i++)
        if (!strcmp(skips[i], what))
            return;
    if (n_skips == MAX_SKIPS)
        abort();
    skips[n_skips++] = what;
    n_all_skips++;
    printf("skipped: %s: %s: %s\n", CU_get_current_test()->pName, what, reason);
}

static void run_current_test(void)
{
    unsigned n_before = CU_get_number_of_asserts();
    size_t i = 0;
    while (strcmp(tests[i].name, CU_get_current_test()->pName) != 0)
        i++;
    n_skips = 0;
    tests[i].run();
    if (CU_get_number_of_asserts() == n_before && !n_skips)
        test_failed(__FILE__, __LINE__, "it asserts nothing");
}

int main(int argc, char **argv)
{
    CU_pSuite suite;
    if (CU_initialize_registry() != CUE_SUCCESS || !(suite = CU_add_suite(argv[0], NULL, NULL)))
        return 1;
    for (size_t i = 0; i < n_tests; i++)
        if (argc < 2 || strstr(tests[i].name, argv[1]))
            CU_add_test(suite, tests[i].name, run_current_test);
    CU_run_all_tests();

    for (CU_pFailureRecord f = CU_get_failure_list(); f; f = f->pNext)
        printf("%s:%u: %s: %s\n", f->strFileName, f->uiLineNumber, f->pTest->pName,
               f->strCondition);
    unsigned run = CU_get_number_of_tests_run(), failed = CU_get_number_of_tests_failed();
    printf("%s: %u tests, %u assertions, %u tests failed, %zu parts skipped (seed %" PRIu64 ")\n",
           argv[0], run, CU_get_number_of_asserts(), failed, n_all_skips, test_seed());
    bool passed = run && !CU_get_number_of_failure_records();
    CU_cleanup_registry();
    return !passed;
}
