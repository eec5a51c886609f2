// SPDX-License-Identifier: BSD-2-Clause
/* With two.cc, the program that linkers_test.c links in many ways. */
#include "targets/target.h"
#include "twice.hpp"

int main()
{
	ready();
	inlined(1);
	in_template(10);
	inlined(2);
	second_object();
	return 0;
}
