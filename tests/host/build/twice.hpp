/* SPDX-License-Identifier: BSD-2-Clause */
/* Probes that one.cc and two.cc both compile, so that the linker has copies to choose from. */
#ifndef BUILD_TWICE_HPP
#define BUILD_TWICE_HPP

#include <tracer/probe.h>

template <typename T> __attribute__((noinline)) T in_template(T value)
{
	TRACER_PARENT_SCOPE("template", TRACER_I64("value", value));

	return value;
}

__attribute__((always_inline)) inline void inlined(int site)
{
	TRACER_PARENT_SCOPE("inlined", TRACER_I64("site", site));
}

void second_object();
void never_called();

#endif /* BUILD_TWICE_HPP */
