/* SPDX-License-Identifier: BSD-2-Clause */
/* A frame in words, the same in every report and export. */
#ifndef STACKTREE_FRAME_TEXT_H
#define STACKTREE_FRAME_TEXT_H

#include <tracer/event.h>

struct frame_text {
	char s[160];
};

/*
 * The function's name; failing that "libc.so.6+0x85f16", made in @room; failing that
 * "[unknown]". It is a target's text, so it is escaped where it is shown.
 */
const char *frame_text(const struct tracer_frame *frame, struct frame_text *room);
/*
 * What tells functions of one name apart: the source file of a runtime's function, "kernel", or the
 * binary without its folder. Empty if that is not known.
 */
const char *frame_module(const struct tracer_frame *frame);

#endif /* STACKTREE_FRAME_TEXT_H */
