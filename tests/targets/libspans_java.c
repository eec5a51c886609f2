// SPDX-License-Identifier: BSD-2-Clause
/* The native methods begin() and end() of Frames.java. They need nothing of JNI's headers. */
#include <tracer/probe.h>

__attribute__((visibility("default"))) void Java_Frames_begin(void *env, void *class);
__attribute__((visibility("default"))) void Java_Frames_end(void *env, void *class);

void Java_Frames_begin(void *env, void *class)
{
	TRACER_BEGIN("request");
}

void Java_Frames_end(void *env, void *class)
{
	TRACER_END("request");
}
