// SPDX-License-Identifier: BSD-2-Clause
/* The version, which the Makefile states. */
#include <tracer/common.h>

const char *tracer_version(void)
{
	return TRACER_VERSION;
}
