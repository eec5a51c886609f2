// SPDX-License-Identifier: BSD-2-Clause
/* The note is a tag and three blobs: the JSON, the text for a pipe, and the text for 80 columns. */
#include "report/whole_run.h"

#include <errno.h>

#include "base/json.h"
#include "base/json_check.h"
#include "report/page.h"

#define TAG "tracer summary"
#define NARROW_COLUMNS 80

/* Moves what @part holds to the end of @out, as a blob. @err is from making it. */
static int add_part(struct buffer *out, struct buffer *part, int err)
{
	uint8_t *room = err ? NULL : buffer_room(out, VARINT_MAX_BYTES + part->size);

	if (!room)
		return -ENOMEM;
	out->size += (size_t)(blob_put(room, part->data, part->size) - room);
	part->size = 0;
	return 0;
}

int whole_run_store(const struct summary *summary, struct buffer *out)
{
	struct buffer part = { 0 };
	int err = add_part(out, &part, buffer_append(&part, TAG, strlen(TAG)));

	err = err ? err : add_part(out, &part, report_json(summary, &part));
	err = err ? err : add_part(out, &part, report_text(summary, 0, &part));
	err = err ? err : add_part(out, &part, report_text(summary, NARROW_COLUMNS, &part));
	buffer_release(&part);
	return err;
}

static void trim_end(struct bytes *text)
{
	while (bytes_left(text) && (text->end[-1] == '\n' || text->end[-1] == ' '))
		text->end--;
}

bool whole_run_load(struct whole_run *run, const void *note, size_t size)
{
	struct bytes in = bytes_of(note, size), tag = blob_get(&in);

	run->json = blob_get(&in);
	run->wide_text = blob_get(&in);
	run->narrow_text = blob_get(&in);
	if (in.bad || bytes_left(&tag) != strlen(TAG) || memcmp(tag.pos, TAG, strlen(TAG)) != 0 ||
	    !json_is_plain(run->json.pos, bytes_left(&run->json)))
		return false;
	/* The object is left open, for one more member. */
	trim_end(&run->json);
	if (run->json.end[-1] != '}')
		return false;
	run->json.end--;
	trim_end(&run->json);
	return run->json.end[-1] != '{';
}

static struct bytes take_line(struct bytes *text)
{
	const uint8_t *newline = memchr(text->pos, '\n', bytes_left(text));
	struct bytes line = bytes_take(text, (size_t)((newline ? newline : text->end) - text->pos));

	bytes_take(text, newline != NULL);
	return line;
}

static bool fits(struct bytes text, size_t columns)
{
	while (columns && bytes_left(&text)) {
		struct bytes line = take_line(&text);

		if (text_width((const char *)line.pos, bytes_left(&line)) > columns)
			return false;
	}
	return true;
}

int whole_run_text(const struct whole_run *run, const struct summary *kept, size_t columns,
		   struct buffer *out)
{
	struct bytes text = fits(run->wide_text, columns) ? run->wide_text : run->narrow_text;
	struct page page = { .out = out, .columns = columns };

	while (bytes_left(&text)) {
		struct bytes line = take_line(&text);

		if (text_append_safe(out, (const char *)line.pos, bytes_left(&line),
				     columns ? columns : SIZE_MAX) < 0 ||
		    buffer_append(out, "\n", 1))
			return -ENOMEM;
		page.rows_used++;
	}
	page_gap(&page);
	page_say(&page,
		 "These figures cover the whole run, and were stored when it ended. The file keeps "
		 "only %s of its events, and filters, explain, diff and export see only those.",
		 text_count(kept->info->events).s);
	return page_status(&page);
}

int whole_run_json(const struct whole_run *run, const struct summary *kept, struct buffer *out)
{
	struct json json = { .out = out, .pretty_depth = 3, .depth = 1, .comma = true };

	if (buffer_append(out, run->json.pos, bytes_left(&run->json)))
		return -ENOMEM;
	json_object_begin(&json, "kept");
	report_json_members(kept, &json);
	json_object_end(&json);
	json_object_end(&json);
	return json_finish(&json);
}
