// SPDX-License-Identifier: BSD-2-Clause
/* Walks the table of time categories: plants time in each, and looks for it in every output. */
#include <stdlib.h>

#include "base/off_cpu.h"
#include "base/time_category.h"
#include "lib/scene.h"
#include "lib/summarize.h"
#include "report/html/document.h"
#include "stats/stored/stored.h"

#define REQUESTS 200
#define SLOW_REQUESTS 10
#define WORK 100
#define EXTRA 3000
#define EXTRA_NS (EXTRA * NS_PER_US)

static void wait_in_a_flow(struct actor *self, struct actor *other)
{
	uint64_t id = flow_send(self, "jobs");

	flow_take(at(other, self->now + EXTRA), "jobs", id);
	run(other, 1);
	id = flow_send(other, "reply");
	block(self, TRACER_WAIT_FUTEX, EXTRA + 2, other, 0);
	flow_take(self, "reply", id);
}

static void flush(struct actor *self)
{
	const struct tracer_lifecycle event = { TRACER_FLUSH, EXTRA_NS };
	struct script *script = self->scene->script;

	batch_add_lifecycle(script_thread(script, self->tid), script_sink(script),
			    (uint64_t)(self->now * NS_PER_US), &event, "");
	self->now += EXTRA;
}

/* It leaves the CPU, and is not seen being woken. */
static void miss_the_wake_up(struct actor *self)
{
	struct script *script = self->scene->script;

	SCRIPT_VARINTS(script, self->tid, self->now * NS_PER_US, EVENT_SWITCH_OUT, 0, 1);
	self->now += EXTRA;
	SCRIPT_VARINTS(script, self->tid, self->now * NS_PER_US, EVENT_SWITCH_IN, 0, 0, 0, 0, 0, 0,
		       0, 0, 0);
}

static void spend(enum time_category category, struct actor *self, struct actor *other)
{
	unsigned int slot = time_categories[category].slot;

	if (slot && slot < OWN_SLOT(0))
		block(self, slot - WAIT_SLOT(0), EXTRA, other, 0);
	else if (category == TIME_BLOCKED)
		block(self, TRACER_WAIT_IO, EXTRA, other, 0);
	else if (category == TIME_ON_CPU)
		run(self, EXTRA);
	else if (category == TIME_RUN_QUEUE)
		preempt(self, EXTRA, other);
	else if (category == TIME_THROTTLED)
		preempt(self, EXTRA, NULL);
	else if (category == TIME_QUEUED)
		wait_in_a_flow(self, other);
	else if (category == TIME_FLUSH)
		flush(self);
	else if (category == TIME_UNKNOWN)
		miss_the_wake_up(self);
	else
		FAIL("spend() cannot plant time in \"%s\"", time_categories[category].key);
}

static bool is_async(enum time_category category)
{
	return category == TIME_READY || category == TIME_WAITING;
}

static bool is_of_peer(enum time_category category)
{
	return category == TIME_UPSTREAM || category == TIME_SLOW_READER ||
	       category == TIME_SLOW_SENDER;
}

static void serve_socket(enum time_category category, struct actor *self, uint64_t id, bool slow)
{
	uint32_t reason =
		category == TIME_SLOW_READER ? ASYNC_FOR_PEER_TO_READ : ASYNC_FOR_PEER_TO_SEND;

	async_steps(self, "request", id, ASYNC_BEGIN | ASYNC_RUN, 0, NULL);
	run(self, WORK);
	if (slow && category == TIME_UPSTREAM) {
		async_steps(self, "socket:call", id + REQUESTS, ASYNC_BEGIN, 0, NULL);
		block(self, TRACER_WAIT_IO, EXTRA, NULL, 0);
		async_steps(self, "socket:call", id + REQUESTS, ASYNC_END, 0, NULL);
	} else if (slow) {
		async_steps(self, "request", id, ASYNC_SUSPEND | reason, 0, NULL);
		run(self, EXTRA);
	}
	async_steps(self, "request", id, ASYNC_END, 0, NULL);
}

static void async_probe(struct actor *self, enum site_kind kind, uint64_t id)
{
	struct script *script = self->scene->script;
	bool named = kind == SITE_ASYNC_BEGIN || kind == SITE_ASYNC_END;

	SCRIPT_VARINTS(script, self->tid, self->now * NS_PER_US,
		       script_site(script, kind, named ? "request" : "", "uid"), VALUE_U64, id);
}

/* A slow one is ready while its thread does a chore, or waits while that is idle. */
static void serve_async(enum time_category category, struct actor *self, uint64_t id, bool slow)
{
	async_probe(self, SITE_ASYNC_BEGIN, id);
	if (category == TIME_READY)
		async_probe(self, SITE_ASYNC_READY, id);
	if (slow && category == TIME_READY)
		work(self, "chore", EXTRA);
	else if (slow)
		block(self, TRACER_WAIT_IO, EXTRA, NULL, 0);
	async_probe(self, SITE_ASYNC_RUN, id);
	run(self, WORK);
	async_probe(self, SITE_ASYNC_SUSPEND, id);
	async_probe(self, SITE_ASYNC_END, id);
}

static struct scene *plant(enum time_category category)
{
	struct scene *scene =
		scene_new(category == TIME_FLUSH ? TRACER_ORIGIN_SELF : TRACER_ORIGIN_BPF);
	struct actor *self = actor_new(scene, 10, "server"), *other = actor_new(scene, 11, "other");

	/* An export knows that a thread runs once it has seen it get a CPU. */
	if (category != TIME_FLUSH)
		preempt(self, 1, other);
	for (int i = 1; i <= REQUESTS; i++) {
		bool slow = i % (REQUESTS / SLOW_REQUESTS) == 0;

		at(self, i * 2 * EXTRA);
		if (is_async(category) || is_of_peer(category)) {
			(is_async(category) ? serve_async : serve_socket)(category, self,
									  (uint64_t)i, slow);
			continue;
		}
		enter(self, "request");
		run(self, WORK);
		if (slow)
			spend(category, self, other);
		leave(self);
	}
	if (category != TIME_FLUSH)
		preempt(self, 1, other);
	return scene;
}

static uint64_t planted_ns(enum time_category category)
{
	return SLOW_REQUESTS * EXTRA_NS +
	       (category == TIME_ON_CPU ? REQUESTS * WORK * NS_PER_US : 0);
}

static void free_cursor(void *cursor)
{
	tracer_cursor_free(cursor);
}

static void free_summary(void *summary)
{
	summary_free(summary);
}

static struct summary *summary_of(struct scene *scene)
{
	struct tracer_cursor *cursor = test_defer(free_cursor, script_cursor(scene->script, NULL));
	struct summary *summary = test_defer(free_summary, summary_new(cursor, NULL));

	drain_cursor(cursor, summary);
	assert_int_equal(summary_update(summary), 0);
	return summary;
}

static uint64_t json_figure(const struct summary *summary, enum time_category category)
{
	const struct time_category_info *info = &time_categories[category];
	bool wait = info->parent == TIME_BLOCKED && category != TIME_BLOCKED;

	return json_int(
		summary_as_json(summary),
		format(wait ? "spans/request/blocked_by_ns/%s" : "spans/request/%s_ns", info->key));
}

static void each_row_has_a_key_and_a_slot_of_its_own(void **state)
{
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++) {
		const struct time_category_info *info = &time_categories[category];

		assert_non_null(info->key);
		for (enum time_category other = 0; other < category; other++)
			assert_string_not_equal(info->key, time_categories[other].key);
		if (info->slot)
			assert_int_equal(time_category_of_slot(info->slot), category);
		if (info->slot >= OWN_SLOT(0))
			assert_non_null(info->of_span);
		/* Only then do a span's figures still add up. */
		assert_int_equal(time_category_is_root(category),
				 category == TIME_ON_CPU || category == TIME_RUN_QUEUE ||
					 category == TIME_BLOCKED || category == TIME_UNKNOWN);
	}
	for (unsigned int wait = 0; wait < TRACER_MAX_WAITS; wait++)
		assert_int_equal(time_category_of_slot(WAIT_SLOT(wait)) < NR_TIME_CATEGORIES,
				 wait < NR_WAITS);
}

static void each_is_in_the_summary_and_its_stored_copy(void **state)
{
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++) {
		const struct time_category_info *info = &time_categories[category];
		struct summary *summary, *loaded;
		struct buffer note = { 0 };

		if (!time_category_is_measured(category))
			continue;
		summary = summary_of(plant(category));
		assert_int_equal(json_figure(summary, category), planted_ns(category));
		if (!info->rest) {
			assert_non_null(info->column);
			assert_contains(strstr(summary_as_text(summary, 0), "time in"),
					info->column);
		}
		assert_int_equal(summary_store(summary, &note), 0);
		loaded = summary_load(test_defer(free, note.data), note.size);
		assert_int_equal(json_figure(loaded, category), planted_ns(category));
		summary_free(loaded);
	}
}

static int to_buffer(const void *data, size_t size, void *buffer)
{
	return buffer_append(buffer, data, size);
}

static int open_buffer(const char *name, struct tracer_sink *sink, void *buffer)
{
	sink->write = to_buffer;
	sink->ctx = buffer;
	return 0;
}

static bool export_has(struct scene *scene, enum tracer_export_format to, const char *text)
{
	struct tracer_cursor *cursor = script_cursor(scene->script, NULL);
	struct buffer out = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = to_buffer, .ctx = &out);
	TRACER_OPTS(tracer_export_opts, opts, .format = to, .sink = &sink, .open = open_buffer,
		    .open_ctx = &out);

	assert_int_equal(tracer_export(cursor, &opts, NULL), 0);
	tracer_cursor_free(cursor);
	return memmem(test_defer(free, out.data), out.size, text, strlen(text));
}

static void each_is_in_every_export(void **state)
{
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++) {
		const struct time_category_info *info = &time_categories[category];
		uint64_t ns = EXTRA_NS + (category == TIME_ON_CPU ? WORK * NS_PER_US : 0);
		const char *member = format("\"%s_ns\":%lu", info->key, ns);
		struct scene *scene = plant(category);

		if (time_category_is_measured(category) && !info->rest) {
			assert_true(export_has(scene, TRACER_EXPORT_NDJSON, member));
			assert_true(export_has(scene, TRACER_EXPORT_CHROME, member));
			assert_true(export_has(scene, TRACER_EXPORT_PERFETTO, info->key_ns));
			assert_true(export_has(scene, TRACER_EXPORT_CTF, info->key_ns));
		}
		if (info->slot && info->slot < OWN_SLOT(0)) {
			assert_true(export_has(scene, TRACER_EXPORT_NDJSON,
					       format("\"wait\":\"%s\"", info->key)));
			assert_non_null(info->slice);
		}
		if (info->slice) {
			/* Chrome's format shows only the time off the CPU. */
			assert_int_equal(export_has(scene, TRACER_EXPORT_CHROME,
						    format("\"%s\"", info->slice)),
					 category != TIME_ON_CPU);
			assert_true(export_has(scene, TRACER_EXPORT_PERFETTO, info->slice));
		}
	}
}

static void each_is_a_cause_that_explain_names(void **state)
{
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++) {
		const struct time_category_info *info = &time_categories[category];
		struct scene *scene = plant(category);
		json_t *json = scene_explain(scene, "request", NULL);
		bool async = is_async(category) || is_of_peer(category);

		if (category == TIME_BLOCKED) {
			assert_string_equal(json_text(json, "causes/0/kind"), info->key);
			continue;
		}
		assert_string_equal(json_text(json, "causes/0/state"), info->key);
		/* Where switches are missed, the work that seemed to run is in doubt too. */
		assert_int_equal(json_int(json, "causes/0/extra_ns"),
				 EXTRA_NS + (category == TIME_UNKNOWN ? WORK * NS_PER_US : 0));
		assert_contains(scene->text, format("%%  %s%s", info->words, async ? "" : ", in "));
		assert_int_equal(!!json_find(json, "causes/0/culprits/0"),
				 info->culprit != CULPRIT_NONE || category == TIME_READY);
		if (info->advice)
			assert_contains(scene->text, info->advice);
	}
}

static struct tracer_cursor *open_script(const struct tracer_cursor_opts *opts, void *script,
					 struct tracer_error *error)
{
	return script_cursor(script, opts);
}

static const char *html_of(struct scene *scene)
{
	const struct tail_opts opts = { .open = open_script,
					.ctx = scene->script,
					.timelines = true };
	struct tail *tail = tail_explain(&opts, NULL);
	struct buffer out = { 0 };

	assert_non_null(tail);
	assert_int_equal(
		report_html(summary_of(scene), NULL, tail, &out) | buffer_append(&out, "", 1), 0);
	tail_free(tail);
	return test_defer(free, out.data);
}

static void each_is_drawn_in_the_html_report(void **state)
{
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++) {
		const struct time_category_info *info = &time_categories[category];
		const char *html, *bar = format("<i class=\"%s\" style=\"width:", info->key);

		if (category == TIME_BLOCKED)
			continue;
		html = html_of(plant(category));
		assert_contains(html, format("\n.%s { background: #", info->key));
		assert_contains(html, format("<span class=\"meter\">%s", bar));
		assert_contains(html, format("<i class=\"%s\" style=\"left:", info->key));
		assert_contains(html, format("<span><i class=\"%s\"></i>", info->key));
		if (time_category_is_measured(category))
			assert_contains(strstr(html, "<span class=\"breakdown\">"), bar);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_row_has_a_key_and_a_slot_of_its_own),
		TEST(each_is_in_the_summary_and_its_stored_copy),
		TEST(each_is_in_every_export),
		TEST(each_is_a_cause_that_explain_names),
		TEST(each_is_drawn_in_the_html_report),
	};

	return RUN_TESTS(tests);
}
