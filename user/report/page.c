// SPDX-License-Identifier: BSD-2-Clause
/* Laying out paragraphs and tables. */
#include "report/page.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GUTTER 2
/* Columns are dropped before names are cut to less than this. */
#define NAME_COLUMNS 18
#define MIN_NAME_COLUMNS 6
/* With no limit on the width, a name longer than this pushes its own row out of line. */
#define MAX_PADDED_COLUMNS 60

size_t page_rows_left(const struct page *page)
{
	return page->rows ? page->rows - page->rows_used : SIZE_MAX;
}

int page_status(const struct page *page)
{
	return page->failed ? -ENOMEM : 0;
}

static void add_line(struct page *page, const char *text, size_t size)
{
	if (!page_rows_left(page))
		return;
	while (size && text[size - 1] == ' ')
		size--;
	if (text_append_safe(page->out, text, size, page->columns ? page->columns : SIZE_MAX) < 0 ||
	    buffer_append(page->out, "\n", 1))
		page->failed = true;
	page->rows_used++;
}

void page_gap(struct page *page)
{
	if (page->rows_used)
		add_line(page, "", 0);
}

/* The bytes of as many words of @text as fit in @columns, and at least of one. */
static size_t words_that_fit(const char *text, size_t columns)
{
	size_t size = strcspn(text, " "), used = text_width(text, size);

	while (text[size]) {
		size_t word = 1 + strcspn(text + size + 1, " ");

		used += text_width(text + size, word);
		if (columns && used > columns)
			break;
		size += word;
	}
	return size;
}

/* For the caller to free. Out of memory, it gives NULL and sets @failed. */
PRINTF_LIKE(2, 0) static char *format(bool *failed, const char *fmt, va_list args)
{
	char *text;

	if (vasprintf(&text, fmt, args) >= 0)
		return text;
	*failed = true;
	return NULL;
}

void page_line(struct page *page, const char *fmt, ...)
{
	va_list args;
	char *text;

	va_start(args, fmt);
	text = format(&page->failed, fmt, args);
	va_end(args);
	if (text)
		add_line(page, text, strlen(text));
	free(text);
}

void page_say(struct page *page, const char *fmt, ...)
{
	va_list args;
	char *text;

	va_start(args, fmt);
	text = format(&page->failed, fmt, args);
	va_end(args);
	for (const char *rest = text; rest && *rest; rest += strspn(rest, " ")) {
		size_t line = words_that_fit(rest, sub_or_zero(page->columns, page->indent));

		page_line(page, "%*s%.*s", (int)page->indent, "", (int)line, rest);
		rest += line;
	}
	free(text);
}

void table_columns(struct table *table, const struct table_column *columns, size_t count)
{
	for (size_t i = 0; i < count && table->nr_columns < TABLE_MAX_COLUMNS; i++)
		table->columns[table->nr_columns++] = columns[i];
}

bool table_wants_row(struct table *table, size_t max_rows)
{
	if (table->nr_cells / table->nr_columns < max_rows)
		return true;
	table->left_out++;
	return false;
}

void table_cell(struct table *table, const char *text)
{
	table->failed |= buffer_append(&table->cells, text, strlen(text) + 1) != 0;
	table->nr_cells++;
}

void table_cellf(struct table *table, const char *fmt, ...)
{
	va_list args;
	char *text;

	va_start(args, fmt);
	text = format(&table->failed, fmt, args);
	va_end(args);
	if (text)
		table_cell(table, text);
	free(text);
}

/* Sets the width that each column needs, or 0 to leave it out. */
static void measure(const struct table *table, size_t *widths)
{
	const char *cell = (const char *)table->cells.data;

	for (size_t i = 0; i < table->nr_cells; i++) {
		size_t size = strlen(cell), *width = &widths[i % table->nr_columns];

		*width = max_u64(*width, text_width(cell, size));
		cell += size + 1;
	}
	for (size_t i = 0; i < table->nr_columns; i++) {
		const char *title = table->columns[i].title;

		if (widths[i] || !i)
			widths[i] = max_u64(widths[i], text_width(title, strlen(title)));
	}
}

static void fit(const struct table *table, size_t *widths, size_t columns)
{
	for (;;) {
		size_t figures = 0, drop = 0;

		for (size_t i = 1; i < table->nr_columns; i++) {
			if (!widths[i])
				continue;
			figures += GUTTER + widths[i];
			if (table->columns[i].rank &&
			    table->columns[i].rank >= table->columns[drop].rank)
				drop = i;
		}
		if (!drop ||
		    figures + min_u64(widths[0], max_u64(table->name_columns, NAME_COLUMNS)) <=
			    columns) {
			widths[0] = min_u64(widths[0], max_u64(columns - min_u64(figures, columns),
							       MIN_NAME_COLUMNS));
			return;
		}
		widths[drop] = 0;
	}
}

static void add_row(struct page *page, const struct table *table, const size_t *widths,
		    const char *const *cells)
{
	struct buffer line = { 0 };
	bool failed = false;

	for (size_t i = 0; i < table->nr_columns; i++) {
		size_t size = strlen(cells[i]), width = widths[i];
		int padding = (int)(width - min_u64(text_width(cells[i], size), width)), used;
		bool left = !i || table->columns[i].left;

		if (!width)
			continue;
		failed |= buffer_printf(&line, "%*s", (i ? GUTTER : 0) + (left ? 0 : padding), "");
		used = text_append_safe(&line, cells[i], size, page->columns ? width : SIZE_MAX);
		if (left && used >= 0 && (size_t)used < width)
			failed |= buffer_printf(&line, "%*s", (int)width - used, "");
		failed |= used < 0;
	}
	if (!failed)
		add_line(page, (const char *)line.data, line.size);
	page->failed |= failed;
	buffer_release(&line);
}

static void add_rows(struct page *page, const struct table *table)
{
	const char *cell = (const char *)table->cells.data, *cells[TABLE_MAX_COLUMNS];
	size_t widths[TABLE_MAX_COLUMNS] = { 0 };

	measure(table, widths);
	if (page->columns)
		fit(table, widths, page->columns);
	else
		widths[0] = min_u64(widths[0], MAX_PADDED_COLUMNS);
	for (size_t i = 0; i < table->nr_columns; i++)
		cells[i] = table->columns[i].title;
	page_gap(page);
	add_row(page, table, widths, cells);
	for (size_t row = 0; row < table->nr_cells / table->nr_columns; row++) {
		for (size_t i = 0; i < table->nr_columns; i++, cell += strlen(cell) + 1)
			cells[i] = cell;
		add_row(page, table, widths, cells);
	}
	if (table->left_out)
		page_say(page, "… and %s more", text_count(table->left_out).s);
}

void page_add_table(struct page *page, struct table *table)
{
	page->failed |= table->failed;
	if (!table->failed && table->nr_cells)
		add_rows(page, table);
	buffer_release(&table->cells);
}
