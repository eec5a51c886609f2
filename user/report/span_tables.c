// SPDX-License-Identifier: BSD-2-Clause
/* The tables that have a row for each span, and under it for each of its groups. */
#include <inttypes.h>
#include <math.h>

#include "report/sections.h"

/* A span with many groups leaves room for the other spans. */
#define MIN_GROUP_ROWS 3

struct row {
	const struct summary *summary;
	const struct span_stats *span;
	const struct span_group *group; /* NULL in the span's own row */
	const struct span_figures *figures;
};

struct span_table {
	struct table table;
	bool (*includes)(const struct row *row); /* NULL for all */
	void (*put_cells)(struct table *table, const struct row *row);
};

int put_field_value(struct buffer *out, const struct tracer_field *value)
{
	int err = 0;

	switch (value->type) {
	case TRACER_FIELD_I64:
		return buffer_printf(out, "%" PRId64, value->i64);
	case TRACER_FIELD_U64:
		return buffer_printf(out, "%" PRIu64, value->u64);
	case TRACER_FIELD_F64:
		return buffer_printf(out, "%.15g", value->f64);
	case TRACER_FIELD_STR:
		/* It may hold a NUL, so it is escaped before it becomes a cell. */
		err = text_append_safe(out, value->data, value->size, SIZE_MAX) < 0;
		break;
	case TRACER_FIELD_BYTES:
		for (size_t i = 0; i < value->size; i++)
			err |= buffer_printf(out, "%02x", (uint8_t)value->data[i]);
		break;
	default:
		return buffer_printf(out, "(none)");
	}
	return err | buffer_printf(out, "%s", value->cut ? "…" : value->size ? "" : "\"\"");
}

void row_name_cell(struct table *table, const struct span_stats *span,
		   const struct span_group *group)
{
	struct buffer value = { 0 };

	if (!group)
		name_cell(table, span->name, span->partial);
	else if (group->overflow)
		table_cell(table, "  (other values)");
	else if (put_field_value(&value, &group->value))
		table->failed = true;
	else
		table_cellf(table, "  %s", (const char *)value.data);
	buffer_release(&value);
}

static void put_row(struct span_table *table, const struct row *row, size_t max_rows)
{
	if ((table->includes && !table->includes(row)) || !table_wants_row(&table->table, max_rows))
		return;
	row_name_cell(&table->table, row->span, row->group);
	table->put_cells(&table->table, row);
}

size_t rows_for_groups(const struct summary *summary, size_t max_rows)
{
	size_t grouped = 0;

	for (size_t i = 0; i < summary->nr_spans; i++)
		grouped += summary->spans[i]->groups.size != 0;
	return max_u64(sub_or_zero(max_rows, summary->nr_spans) / max_u64(grouped, 1),
		       MIN_GROUP_ROWS);
}

static void put_rows(struct page *page, struct span_table *table, const struct summary *summary,
		     size_t max_rows)
{
	size_t group_rows = rows_for_groups(summary, max_rows);

	for (size_t i = 0; i < summary->nr_spans; i++) {
		const struct span_stats *span = summary->spans[i];
		struct row row = { summary, span, NULL, &span->figures };

		put_row(table, &row, max_rows);
		for (size_t g = 0; g < span->groups.size; g++) {
			row.group = span->groups.items[g];
			row.figures = &row.group->figures;
			put_row(table, &row, g < group_rows ? max_rows : 0);
		}
	}
	page_add_table(page, &table->table);
}

static void put_quantile(struct table *table, const struct row *row, double share)
{
	table_cell(table, text_duration(histogram_quantile(&row->figures->wall_ns, share)).s);
}

static void put_sum(struct table *table, const struct row *row, uint64_t ns)
{
	table_cell(table, text_duration(row->figures->wall_ns.count ? ns : TRACER_UNKNOWN).s);
}

static void put_latency(struct table *table, const struct row *row)
{
	const struct span_figures *figures = row->figures;
	uint64_t incomplete = figures->incomplete + (row->group ? 0 : row->span->open);

	table_cell(table, text_count(figures->wall_ns.count).s);
	put_rate(table, row->summary, figures->wall_ns.count,
		 span_coverage(row->summary, row->span));
	put_quantile(table, row, 0.5);
	put_quantile(table, row, 0.9);
	put_quantile(table, row, 0.99);
	put_quantile(table, row, 0.999);
	put_quantile(table, row, 1);
	put_sum(table, row, figures->wall_ns.total);
	put_sum(table, row, figures->self_ns);
	table_cell(table, incomplete ? text_count(incomplete).s : "");
}

void section_spans(struct page *page, const struct summary *summary, size_t max_rows)
{
	static const struct table_column columns[] = {
		{ "span", 0, true },   { "count", 0, false },	   { "per s", 5, false },
		{ "p50", 0, false },   { "p90", 7, false },	   { "p99", 0, false },
		{ "p99.9", 6, false }, { "max", 1, false },	   { "total", 4, false },
		{ "self", 2, false },  { "incomplete", 3, false },
	};
	struct span_table table = { .put_cells = put_latency };

	table_columns(&table.table, columns, ARRAY_SIZE(columns));
	put_rows(page, &table, summary, max_rows);
}

static bool has_breakdown(const struct row *row)
{
	return row->figures->wall_ns.total &&
	       span_breakdown(row->summary->info, row->figures).ns[TIME_ON_CPU] != TRACER_UNKNOWN;
}

static void put_share(struct table *table, const struct row *row, uint64_t ns, bool if_zero)
{
	if (has_breakdown(row) && (ns || if_zero))
		table_cell(table, text_percent((double)ns / (double)row->figures->wall_ns.total).s);
	else
		table_cell(table, "");
}

static void put_breakdown(struct table *table, const struct row *row)
{
	struct breakdown breakdown = span_breakdown(row->summary->info, row->figures);

	/* The columns that never give way show their zeros. */
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++)
		if (time_categories[category].column)
			put_share(table, row, breakdown.ns[category],
				  !time_categories[category].column_rank);
}

_Static_assert(NR_TIME_CATEGORIES < TABLE_MAX_COLUMNS, "each may have a column");

void section_breakdown(struct page *page, const struct summary *summary, size_t max_rows)
{
	static const struct table_column first = { "time in", 0, true };
	struct span_table table = { .includes = has_breakdown, .put_cells = put_breakdown };

	table_columns(&table.table, &first, 1);
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++) {
		const struct table_column column = { time_categories[category].column,
						     time_categories[category].column_rank, false };

		if (column.title)
			table_columns(&table.table, &column, 1);
	}
	put_rows(page, &table, summary, max_rows);
}

static bool has_states(const struct row *row)
{
	return span_has_states(row->figures);
}

static void put_states(struct table *table, const struct row *row)
{
	const struct span_figures *figures = row->figures;
	const uint64_t parts_ns[] = { figures->running_ns, figures->time_ns[TIME_READY],
				      figures->time_ns[TIME_WAITING] };
	uint64_t rest_ns = figures->wall_ns.total;
	double total_ns = (double)rest_ns;

	for (size_t i = 0; i < ARRAY_SIZE(parts_ns); i++) {
		table_cell(table, text_percent((double)parts_ns[i] / total_ns).s);
		rest_ns = sub_or_zero(rest_ns, parts_ns[i]);
	}
	table_cell(table, rest_ns ? text_percent((double)rest_ns / total_ns).s : "");
	table_cell(table, text_amount((double)figures->nr_runs / (double)figures->nr_async).s);
}

void section_states(struct page *page, const struct summary *summary, size_t max_rows)
{
	static const struct table_column columns[] = {
		{ "async", 0, true },	 { "running", 0, false }, { "ready", 0, false },
		{ "waiting", 0, false }, { "unknown", 1, false }, { "runs each", 2, false },
	};
	struct span_table table = { .includes = has_states, .put_cells = put_states };

	table_columns(&table.table, columns, ARRAY_SIZE(columns));
	put_rows(page, &table, summary, max_rows);
}

static bool has_counters(const struct row *row)
{
	return row->figures->counted && row->summary->info->nr_counters;
}

static void put_counters(struct table *table, const struct row *row)
{
	const struct span_figures *figures = row->figures;
	uint64_t covered = figures->wall_ns.count;
	double ipc = span_ipc(figures);

	for (uint32_t i = 0; i < row->summary->info->nr_counters; i++) {
		table_cell(table, text_amount(span_counter_mean(figures, i)).s);
		if (span_counter_instances(figures, i))
			covered = min_u64(covered, span_counter_instances(figures, i));
	}
	if (isnan(ipc))
		table_cell(table, "");
	else
		table_cellf(table, "%.2f", ipc);
	table_cell(table,
		   covered == figures->wall_ns.count
			   ? ""
			   : text_percent((double)covered / (double)figures->wall_ns.count).s);
}

void section_counters(struct page *page, const struct summary *summary, size_t max_rows)
{
	static const struct table_column first = { "mean for one", 0, true };
	static const struct table_column last[] = { { "IPC", 0, false }, { "measured", 1, false } };
	struct span_table table = { .includes = has_counters, .put_cells = put_counters };

	table_columns(&table.table, &first, 1);
	for (uint32_t i = 0; i < summary->info->nr_counters; i++)
		table_columns(&table.table,
			      &(struct table_column){ summary->info->counters[i], 2 * i, false },
			      1);
	table_columns(&table.table, last, ARRAY_SIZE(last));
	put_rows(page, &table, summary, max_rows);
}
