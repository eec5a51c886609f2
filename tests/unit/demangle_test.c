// SPDX-License-Identifier: BSD-2-Clause
/* Symbols of C++ and Rust get their names, and hostile ones cannot hold the tracer up. */
#include <string.h>

#include "lib/test.h"
#include "symbols/demangle.h"

static const char *name_of(const char *symbol)
{
	char name[SYMBOL_MAX_BYTES];

	demangle(symbol, name);
	return format("%s", name);
}

static void each_language_reads_as_its_source(void **state)
{
	assert_string_equal(name_of("_ZN4shop6basketIiE8wait_forEi"),
			    "shop::basket<int>::wait_for(int)");
	assert_string_equal(name_of("_ZN4shop15Basket$LT$T$GT$3pay17h0123456789abcdefE"),
			    "shop::Basket<T>::pay");
	assert_string_equal(name_of("_RINvNtCs1234_4shop6basket3paymE"),
			    "shop::basket::pay::<u32>");
	assert_string_equal(name_of("i"), "i");
	assert_string_equal(name_of("_RNvC4shop9cut"), "_RNvC4shop9cut");
}

static void a_name_of_gigabytes_is_cut(void **state)
{
	const char *symbol = "_Z1f1aIiiE", *name;

	for (const char *last = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *last; last++)
		symbol = format("%sS_IS%c_S%c_E", symbol, *last, *last);
	name = name_of(symbol);
	assert_int_equal(strlen(name), SYMBOL_MAX_BYTES - 1);
	assert_contains(name, "f(a<int, int>, a<a<int, int>, a<int, int> >");
	assert_contains(name, "...");
}

static void countless_lifetimes_are_not_counted(void **state)
{
	assert_string_equal(name_of("_RINvC1a1fFG_EuE"), "a::f::<for<'a> fn()>");
	assert_string_equal(name_of("_RC1aINvC1a1fFGzzzzzzzzz_EuE"),
			    "_RC1aINvC1a1fFGzzzzzzzzz_EuE");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_language_reads_as_its_source),
		TEST(a_name_of_gigabytes_is_cut),
		TEST(countless_lifetimes_are_not_counted),
	};

	return RUN_TESTS(tests);
}
