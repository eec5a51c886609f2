// SPDX-License-Identifier: BSD-2-Clause
/* Takes lines and frames from pieces, and holds their start where a transfer's end cuts them. */
#include "protocols/reader.h"

#include <stdlib.h>

enum frame_stage {
	FRAME_START,
	FRAME_HEADER,
	FRAME_BODY,
	FRAME_REST,
};

void reader_release(struct conversation *conv, struct side *side)
{
	conv->all->bytes -= side->held_capacity;
	free(side->held);
	side->held = NULL;
	side->held_bytes = side->held_capacity = 0;
}

bool reader_hold(struct conversation *conv, size_t bytes, size_t capacity)
{
	struct side *side = side_of(conv);

	if (!side->held_bytes) {
		reader_release(conv, side);
		if (!memory_charge(conv->all, capacity))
			return false;
		side->held_capacity = (uint16_t)capacity;
		side->held = malloc(capacity);
		if (!side->held) {
			conv->is_out_of_memory = true;
			return false;
		}
	}
	bytes = min_u64(bytes, side->held_capacity - side->held_bytes);
	memcpy(side->held + side->held_bytes, conv->piece.data, bytes);
	side->held_bytes += bytes;
	return true;
}

static struct bytes take_held(struct side *side)
{
	struct bytes held = bytes_of(side->held_bytes ? (void *)side->held : "", side->held_bytes);

	side->held_bytes = 0;
	return held;
}

enum read read_cut_bytes(struct conversation *conv, size_t size, struct bytes *out)
{
	struct side *side = side_of(conv);
	size_t bytes = min_u64(size - side->held_bytes, conv->piece.size);

	if (!bytes)
		return READ_MORE;
	if (!conv->piece.data)
		return READ_FAILED;
	if (!reader_hold(conv, bytes, size))
		return READ_FAILED;
	reader_take(conv, bytes);
	if (side->held_bytes < size)
		return READ_MORE;
	*out = take_held(side);
	return READ_DONE;
}

enum read read_line(struct conversation *conv, size_t max, struct bytes *line)
{
	const uint8_t *start = conv->piece.data;
	const uint8_t *newline = start ? memchr(start, '\n', conv->piece.size) : NULL;
	size_t size = newline ? (size_t)(newline - start) : conv->piece.size;
	bool is_cut = !newline || side_of(conv)->held_bytes;

	/* Two more, for the carriage return and to tell a line that is too long. */
	if (!start || (is_cut && !reader_hold(conv, size, max + 2)))
		return READ_FAILED;
	reader_take(conv, size + !!newline);
	if (!newline)
		return READ_MORE;
	*line = is_cut ? take_held(side_of(conv)) : bytes_of(start, size);
	if (line->pos < line->end && line->end[-1] == '\r')
		line->end--;
	if (size_of(*line) > max) {
		line->end = line->pos + max;
		line->bad = true;
	}
	return READ_DONE;
}

struct bytes next_word(struct bytes *line)
{
	const uint8_t *start;

	while (line->pos < line->end && *line->pos == ' ')
		line->pos++;
	start = line->pos;
	while (line->pos < line->end && *line->pos != ' ')
		line->pos++;
	return bytes_of(start, (size_t)(line->pos - start));
}

static enum step read_header(struct conversation *conv, const struct framing *framing)
{
	struct bytes header;
	enum read read = read_bytes(conv, framing->header_bytes, &header);

	if (read != READ_DONE)
		return step_of(read);
	side_of(conv)->stage = FRAME_BODY;
	return framing->on_header(conv, header.pos);
}

static enum step read_body(struct conversation *conv, const struct framing *framing)
{
	struct side *side = side_of(conv);
	struct bytes body;
	enum read read = read_bytes(conv, side->wanted, &body);

	if (read == READ_MORE)
		return STEP_OK;
	if (read == READ_FAILED) {
		body = take_held(side);
		body.bad = true;
	}
	side->left -= size_of(body);
	side->stage = FRAME_REST;
	return framing->on_body ? framing->on_body(conv, body) : STEP_OK;
}

enum step read_frame(struct conversation *conv, const struct framing *framing)
{
	struct side *side = side_of(conv);
	enum step step = STEP_OK;

	if (side->stage == FRAME_START) {
		if (!conv->piece.data)
			return STEP_LOST;
		side->stage = FRAME_HEADER;
		if (framing->on_start)
			step = framing->on_start(conv, *conv->piece.data);
	}
	if (!step && side->stage == FRAME_HEADER)
		step = read_header(conv, framing);
	if (!step && side->stage == FRAME_BODY)
		step = read_body(conv, framing);
	if (step || side->stage != FRAME_REST || !reader_skip(conv))
		return step;
	side->stage = FRAME_START;
	return framing->on_end(conv);
}
