/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What every test program starts from: cmocka, skips with a reason, and a folder of its own.
 * Helpers fail the test instead of returning errors, and what they return is freed when it ends.
 */
#ifndef LIB_TEST_H
#define LIB_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/util.h"

/* An entry of a test table. Afterwards its processes are killed and its files removed. */
#define TEST(fn) cmocka_unit_test_teardown(fn, test_cleanup)
/* Runs a table, or those of its tests that match the glob in $CASE. */
#define RUN_TESTS(tests) (test_init(), cmocka_run_group_tests(tests, NULL, NULL))

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define assert_contains(text, part) test_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) test_contains(text, part, false, __FILE__, __LINE__)

void test_init(void);
int test_cleanup(void **state);
_Noreturn void test_fail(const char *file, int line, const char *fmt, ...) PRINTF_LIKE(3, 4);
void test_contains(const char *text, const char *part, bool wanted, const char *file, int line);

/* Ends the test as skipped. */
_Noreturn void skip_because(const char *fmt, ...) PRINTF_LIKE(1, 2);
void need_root(void);
/* For a test that changes the kernel's settings or watches the whole system. */
void need_guest(void);
/* For a test that a sanitizer's own memory or system calls would upset. */
void need_plain_build(void);

bool is_sanitized(void);
bool in_guest(void);
/* A workload's size: @full on the host, a hundredth of it (at least 1) in a guest. */
uint64_t scaled(uint64_t full);
/* When a wait that starts now has failed, in CLOCK_MONOTONIC. */
uint64_t test_deadline_ns(void);
/* One step of a wait for something that has no descriptor. Fails the test past @deadline_ns. */
void test_retry(uint64_t deadline_ns, const char *what);

/* Calls @fn(@arg) when the test ends, however it ends; last in, first out. Returns @arg. */
void *test_defer(void (*fn)(void *), void *arg);
char *format(const char *fmt, ...) PRINTF_LIKE(1, 2);

/* A file in the build folder, such as "tracer". Sources are found from the working directory. */
const char *build_path(const char *name);
/* A name in the test's own folder, which any user may write to. */
const char *temp_path(const char *name);
/* The contents, with a NUL after them. @size may be NULL. */
char *read_file(const char *path, size_t *size);
void write_file(const char *path, const void *data, size_t size);
/* The copy can be executed. */
void copy_file(const char *from, const char *to);

#endif /* LIB_TEST_H */
