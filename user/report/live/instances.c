// SPDX-License-Identifier: BSD-2-Clause
/* An opened row of the live table: its slowest instances, and what is known of their time. */
#include "explain/waits/purpose.h"
#include "report/live/view.h"
#include "report/phrase/phrase.h"
#include "stats/recent.h"

#define INDENT 2
#define FOR_LOCK "waiting for a lock"
/* With fewer lines than this, the row's own figures scroll away too. */
#define MIN_ROWS_TO_PIN 12

static int put_fields(struct buffer *out, const struct kept_instance *instance)
{
	int err = buffer_printf(out, "%s", "");

	for (uint32_t i = 0; i < instance->nr_fields; i++) {
		const struct tracer_field *field = &instance->fields[i];
		const char *quote = field->type == TRACER_FIELD_STR && field->size ? "\"" : "";

		if (field->type == TRACER_FIELD_NULL)
			continue;
		err |= buffer_printf(out, " %s=%s", field->name, quote);
		err |= put_field_value(out, field);
		err |= buffer_printf(out, "%s", quote);
	}
	return err | buffer_printf(out, "%s", instance->fields_cut ? " …" : "");
}

/* The system call does not tell: PostgreSQL waits for a row lock as it does for I/O. */
static bool is_for_lock(const struct instance_part *wait)
{
	return wait->waited_in && names_lock_wait(wait->waited_in);
}

/* The greatest part first, and none below a hundredth. */
static struct phrase phrase_time(const struct kept_instance *instance)
{
	const struct instance_part *wait = &instance->parts[STRETCH_WAIT];
	uint64_t left_ns[NR_TIME_CATEGORIES + 1] = { 0 }; /* the last is for that lock */
	struct phrase phrase = { "" };

	memcpy(left_ns, instance->own_ns, sizeof(instance->own_ns));
	if (is_for_lock(wait)) {
		left_ns[NR_TIME_CATEGORIES] = min_u64(instance->like_waits_ns, left_ns[wait->wait]);
		left_ns[wait->wait] -= left_ns[NR_TIME_CATEGORIES];
	}
	for (;;) {
		size_t most = 0;

		for (size_t each = 0; each < ARRAY_SIZE(left_ns); each++)
			if (left_ns[each] > left_ns[most])
				most = each;
		if (left_ns[most] <= instance->dur_ns / 100)
			return phrase;
		phrase_add(&phrase, "%s%s %s", *phrase.s ? "; " : "",
			   text_duration(left_ns[most]).s,
			   most == NR_TIME_CATEGORIES ? FOR_LOCK : time_categories[most].words ?: time_categories[most].column);
		left_ns[most] = 0;
	}
}

static void put_wait(struct page *page, const struct instance_part *wait)
{
	struct phrase task = phrase_thread(wait->task.name, wait->task.tid);
	const char *words = is_for_lock(wait) ? FOR_LOCK : time_categories[wait->wait].words;
	const char *link =
		wait->wait == TIME_RUN_QUEUE ? ", which was taken by " : ", until woken by ";

	if (wait->while_ready)
		page_say(page, "ready for at least %s while its thread was %s%s%s",
			 text_duration(wait->ns).s, words, wait->task.tid ? link : "",
			 wait->task.tid ? task.s : "");
	else if (wait->task.tid)
		page_say(page, "%s at a stretch %s%s%s", text_duration(wait->ns).s, words, link,
			 task.s);
}

static void put_ahead(struct page *page, const struct instance_part *run)
{
	struct buffer fields = { 0 };

	if (put_fields(&fields, run->of))
		page->failed = true;
	else
		page_say(page, "ready for at least %s while its thread ran %s%s",
			 text_duration(run->ns).s, run->of->name, (const char *)fields.data);
	buffer_release(&fields);
}

static void put_parts(struct page *page, const struct instance_part *parts)
{
	if (parts[STRETCH_RUN].ns)
		put_ahead(page, &parts[STRETCH_RUN]);
	if (parts[STRETCH_WAIT].ns)
		put_wait(page, &parts[STRETCH_WAIT]);
	for (enum stretch_kind kind = STRETCH_SPAN; kind <= STRETCH_CHILD; kind++)
		if (parts[kind].ns)
			page_say(page, "%s in one %s", text_duration(parts[kind].ns).s,
				 parts[kind].name);
}

static void put_instance(struct page *page, const struct tracer_info *info,
			 const struct kept_instance *instance)
{
	const struct tail clock = { .start_ns = info->start_ns,
				    .started_at_ns = info->started_at_ns };
	struct buffer fields = { 0 };

	page->indent = INDENT;
	page_say(page, "%s  %s  %s", phrase_clock(&clock, instance->start_ns).s,
		 text_duration(instance->dur_ns).s,
		 instance->thread.tid ? phrase_thread(instance->thread.name, instance->thread.tid).s
				      : "");
	page->indent += INDENT;
	if (put_fields(&fields, instance))
		page->failed = true;
	else if (fields.size)
		page_say(page, "%s", (const char *)fields.data + 1);
	page_say(page, "%s", phrase_time(instance).s);
	put_parts(page, instance->parts);
	page->indent = 0;
	buffer_release(&fields);
}

static void put_slowest(struct page *page, const struct tracer_info *info, const char *period,
			const struct slowest *list)
{
	page_gap(page);
	if (list->incomplete)
		page_say(page, "Some of %s were not kept, for lack of room.", period);
	if (list->items[0])
		page_say(page, "The slowest of %s, and when they began:", period);
	else if (!list->incomplete)
		page_say(page, "None has ended in %s.", period);
	for (size_t i = 0; i < NR_SLOWEST && list->items[i]; i++)
		put_instance(page, info, list->items[i]);
}

/* It may be slower than any that has ended. */
static void put_oldest_open(struct page *page, const struct summary *summary,
			    const struct live_row *row)
{
	for (size_t i = 0; i < summary->nr_open_spans; i++) {
		const struct open_span *oldest = &summary->open_spans[i];

		if (oldest->name != row->span->name)
			continue;
		page_gap(page);
		page_say(page, "Still open%s: %s, the oldest for %s.",
			 row->group ? ", in any group" : "", text_count(row->span->open).s,
			 text_duration(oldest->age_ns).s);
		return;
	}
}

static void put_body(struct page *page, const struct summary *summary, const struct live_row *row)
{
	const struct recent *recent = live_row_figures(row)->last;
	struct slowest latest = recent_slowest(recent);

	put_slowest(page, summary->info, "the last 5 s", &latest);
	put_slowest(page, summary->info, "the whole run", recent ? &recent->ever : &latest);
	put_oldest_open(page, summary, row);
	page_gap(page);
	page_say(page, "`tracer explain` compares slow ones with the others, and names the code.");
}

/* Copies as many lines of @body as fit, above one that says which they are. */
static void put_window(struct page *page, const struct page *body, struct live_view *view)
{
	size_t room = page_rows_left(page), line = 0;
	bool scrolls = body->rows_used > room && room > 1;

	room -= scrolls;
	view->page_rows = room;
	view->opened_top = min_u64(view->opened_top, sub_or_zero(body->rows_used, room));
	for (const char *text = (const char *)body->out->data; line < body->rows_used; line++) {
		int size = (int)((const char *)rawmemchr(text, '\n') - text);

		if (line >= view->opened_top && line - view->opened_top < room)
			page_line(page, "%.*s", size, text);
		text += size + 1;
	}
	if (scrolls)
		page_line(page, "Lines %zu-%zu of %zu.", view->opened_top + 1,
			  view->opened_top + room, body->rows_used);
}

void section_opened_row(struct page *page, const struct summary *summary, struct live_view *view)
{
	struct buffer text = { 0 };
	struct page body = { .out = &text, .columns = page->columns };
	bool pinned = page_rows_left(page) >= MIN_ROWS_TO_PIN;

	section_chosen_row(pinned ? page : &body, summary, view);
	if (pinned)
		page_gap(page);
	put_body(&body, summary, &view->chosen);
	if (body.failed)
		page->failed = true;
	else
		put_window(page, &body, view);
	buffer_release(&text);
}
