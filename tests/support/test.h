/* Unit tests. `TEST(name) { CU_ASSERT(...); }` defines a test and adds it to the file's suite.
 * A test that asserts nothing fails, unless it says what it skipped. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <CUnit/CUnit.h>
#include <stdbool.h>

#include "tests/support/random.h"

void test_register(const char *name, void (*test)(void));

#define TEST(name)                                                                                 \
    static void test_##name(void);                                                                 \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        test_register(#name, test_##name);                                                         \
    }                                                                                              \
    static void test_##name(void)

void test_failed(const char *file, unsigned line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool test_passed(void);
/* Reports, once a test, that this variant or other part of it cannot run here. */
void test_skipped(const char *what, const char *reason);

/* An assertion with a printf message. CHECK carries on, and REQUIRE leaves the void function. */
#define CHECK(condition, ...)                                                                      \
    ((condition) ? (void)test_passed() : test_failed(__FILE__, __LINE__, __VA_ARGS__))
#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            test_failed(__FILE__, __LINE__, __VA_ARGS__);                                          \
            return;                                                                                \
        }                                                                                          \
        test_passed();                                                                             \
    } while (0)

#endif
