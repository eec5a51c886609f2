// SPDX-License-Identifier: BSD-2-Clause
/* When the TSC is trusted, by the clocksources that a kernel offers. */
#include "base/clocksource.h"
#include "lib/test.h"

static bool offers(const char *list)
{
	return clocksources_offer_tsc(format("%s", list));
}

static void a_tsc_on_offer_is_trusted_though_another_be_chosen(void **state)
{
	assert_true(offers("tsc hpet acpi_pm \n"));
	assert_true(offers("kvm-clock tsc acpi_pm \n"));
	assert_true(offers("tsc refined-jiffies jiffies \n"));
}

static void any_other_is_not(void **state)
{
	assert_false(offers("kvm-clock hpet acpi_pm \n"));
	assert_false(offers("hyperv_clocksource_tsc_page acpi_pm \n"));
	assert_false(offers("tsc-early hpet \n"));
	assert_false(offers("hpet acpi_pm refined-jiffies jiffies tsc \n"));
	assert_false(offers(""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_tsc_on_offer_is_trusted_though_another_be_chosen),
		TEST(any_other_is_not),
	};

	return RUN_TESTS(tests);
}
