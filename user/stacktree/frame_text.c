// SPDX-License-Identifier: BSD-2-Clause
/* A frame in words. */
#include "stacktree/frame_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *frame_text(const struct tracer_frame *frame, struct frame_text *room)
{
	if (frame->name || !frame->binary)
		return frame->name ?: "[unknown]";
	snprintf(room->s, sizeof(room->s), "%.128s+%#" PRIx64, basename(frame->binary->path),
		 frame->address);
	return room->s;
}

const char *frame_module(const struct tracer_frame *frame)
{
	if (frame->kind == TRACER_FRAME_KERNEL)
		return "kernel";
	if (frame->kind != TRACER_FRAME_NATIVE && frame->file)
		return frame->file;
	return frame->binary ? basename(frame->binary->path) : "";
}
