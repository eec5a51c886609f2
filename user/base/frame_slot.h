/* SPDX-License-Identifier: BSD-2-Clause */
/* Caches of frames with one slot for each id, which a newer frame takes over. */
#ifndef BASE_FRAME_SLOT_H
#define BASE_FRAME_SLOT_H

#include <stddef.h>
#include <stdint.h>

/* An id counts up in the bits below these, and the frames at one address differ only in these. */
#define FRAME_VARIANT_SHIFT 48
#define FRAME_SLOTS 4096

/* Frames that were first seen together are neighbours, so a stack touches few cache lines. */
static inline size_t frame_slot(uint64_t id)
{
	return (id + (id >> FRAME_VARIANT_SHIFT) % 4093 * 1021) % FRAME_SLOTS;
}

#endif /* BASE_FRAME_SLOT_H */
