// SPDX-License-Identifier: BSD-2-Clause
/* The tables of threads and of stacks. */
#include "report/thread_tables.h"

#include <string.h>

#define MAX_THREADS 20
#define MAX_STACKS 5
#define MAX_FRAMES 8
#define MIN_SHARE 0.01
#define FUNC_ADVICE \
	"--func GLOB makes a span of each call of a native function; `tracer list PID '*'` names them."

bool threads_are_shown(const struct summary *summary)
{
	const struct thread_overview *overview = &summary->overview;
	uint64_t on_cpu_ns = 0;

	if (summary->nr_spans && !summary->info->sample_period_ns)
		return false;
	for (size_t i = 0; i < overview->nr_rows; i++)
		on_cpu_ns += overview->rows[i].time_ns[TIME_ON_CPU];
	for (size_t i = 0; overview->known && i < summary->nr_spans; i++) {
		struct breakdown span = span_breakdown(summary->info, &summary->spans[i]->figures);

		if (span.ns[TIME_ON_CPU] != TRACER_UNKNOWN && span.ns[TIME_ON_CPU] > on_cpu_ns / 2)
			return false;
	}
	return overview->known;
}

static void put_thread(struct table *table, const struct thread_row *row)
{
	table_cell(table, row->name);
	table_cellf(table, "%.0d", row->tid);
	table_cell(table, text_duration(row->time_ns[TIME_ON_CPU]).s);
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++) {
		const struct time_category_info *info = &time_categories[category];
		double share = (double)row->time_ns[category] / (double)max_u64(row->wall_ns, 1);

		if (info->column)
			table_cell(table,
				   share > 0 || !info->column_rank ? text_percent(share).s : "");
	}
}

void section_threads(struct page *page, const struct summary *summary, size_t max_rows)
{
	static const struct table_column first[] = { { "thread", 0, true },
						     { "tid", 0, false },
						     { "CPU time", 4, false } };
	struct table table = { 0 };

	if (!threads_are_shown(summary))
		return;
	table_columns(&table, first, ARRAY_SIZE(first));
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++) {
		const struct table_column column = { time_categories[category].column,
						     time_categories[category].column_rank, false };

		if (column.title)
			table_columns(&table, &column, 1);
	}
	for (size_t i = 0; i < summary->overview.nr_rows; i++)
		if (table_wants_row(&table,
				    page->columns ? min_u64(max_rows, MAX_THREADS) : max_rows))
			put_thread(&table, &summary->overview.rows[i]);
	page_add_table(page, &table);
}

size_t first_frame_of_block(const struct hot_stack *stack)
{
	size_t first = 0;

	while (first + 2 < stack->nr_frames && !strncmp(stack->frames[first], "__", 2) &&
	       !strncmp(stack->frames[first + 1], "__", 2))
		first++;
	return first;
}

/* As frame_text() writes one that has no name. */
static bool is_address(const char *frame)
{
	return strstr(frame, "+0x");
}

/* In a stripped program the callers' addresses would crowd out the few names. */
static void put_frames(struct table *table, const struct hot_stack *stack, size_t first)
{
	struct buffer text = { 0 };
	int err = buffer_printf(&text, "%s", stack->nr_frames ? stack->frames[first] : "");
	bool left_out = false;

	for (size_t i = first + 1, shown = 1; i < stack->nr_frames; i++) {
		bool shows = shown < MAX_FRAMES && !is_address(stack->frames[i]);

		if (shows || !left_out)
			err |= buffer_printf(&text, " < %s", shows ? stack->frames[i] : "...");
		shown += shows;
		left_out = !shows;
	}
	table->failed |= err != 0;
	table_cell(table, err ? "" : (const char *)text.data);
	buffer_release(&text);
}

double hot_stack_share(const struct hot_stacks *stacks, size_t index)
{
	return (double)stacks->items[index].weight.ns / (double)max_u64(stacks->total_ns, 1);
}

double hot_stack_kernel_share(const struct hot_stack *stack)
{
	return (double)stack->kernel_ns / (double)max_u64(stack->weight.ns, 1);
}

size_t hot_stacks_shown(const struct summary *summary, const struct hot_stacks *stacks,
			size_t max_rows)
{
	size_t count = 0, most = min_u64(min_u64(max_rows, MAX_STACKS), stacks->size);

	while (count < most && (!count || hot_stack_share(stacks, count) >= MIN_SHARE))
		count++;
	return threads_are_shown(summary) ? count : 0;
}

void section_stacks_on_cpu(struct page *page, const struct summary *summary, size_t max_rows)
{
	static const struct table_column columns[] = {
		{ "hottest stacks on a CPU", 0, true },
		{ "samples", 0, false },
		{ "share", 0, false },
		{ "in kernel", 1, false },
	};
	const struct hot_stacks *stacks = &summary->overview.on_cpu;
	struct table table = { 0 };

	table_columns(&table, columns, ARRAY_SIZE(columns));
	for (size_t i = 0, count = hot_stacks_shown(summary, stacks, max_rows); i < count; i++) {
		const struct hot_stack *stack = &stacks->items[i];

		put_frames(&table, stack, 0);
		table_cell(&table, text_count(stack->weight.count).s);
		table_cell(&table, text_percent(hot_stack_share(stacks, i)).s);
		table_cell(&table, text_percent(hot_stack_kernel_share(stack)).s);
	}
	page_add_table(page, &table);
}

void section_stacks_off_cpu(struct page *page, const struct summary *summary, size_t max_rows)
{
	static const struct table_column columns[] = {
		{ "longest blocked in", 0, true },
		{ "blocks", 1, false },
		{ "total", 0, false },
		{ "wait", 0, true },
	};
	const struct hot_stacks *stacks = &summary->overview.off_cpu;
	struct table table = { 0 };

	table_columns(&table, columns, ARRAY_SIZE(columns));
	for (size_t i = 0, count = hot_stacks_shown(summary, stacks, max_rows); i < count; i++) {
		put_frames(&table, &stacks->items[i], first_frame_of_block(&stacks->items[i]));
		table_cell(&table, text_count(stacks->items[i].weight.count).s);
		table_cell(&table, text_duration(stacks->items[i].weight.ns).s);
		table_cell(&table,
			   strcmp(stacks->items[i].under, "io") ? stacks->items[i].under : "I/O");
	}
	page_add_table(page, &table);
}

const char *span_advice(const struct summary *summary)
{
	return summary->nr_spans ? "No span has most of the CPU time. " FUNC_ADVICE
				 : "There are no spans. " FUNC_ADVICE;
}

void put_span_advice(struct page *page, const struct summary *summary)
{
	if (!threads_are_shown(summary))
		return;
	page_gap(page);
	page_say(page, "%s", span_advice(summary));
}
