/* SPDX-License-Identifier: BSD-2-Clause */
/* Laying out paragraphs and tables to fit a terminal. All text may be untrusted. */
#ifndef REPORT_PAGE_H
#define REPORT_PAGE_H

#include "base/text.h"

#define TABLE_MAX_COLUMNS 24

/* Set the first three and zero the rest. A limit of 0 is none. */
struct page {
	struct buffer *out;
	size_t columns;
	size_t rows; /* lines past these are left out */
	size_t rows_used;
	size_t indent; /* of paragraphs */
	bool failed;   /* out of memory */
};

/* Adds a paragraph, wrapped at spaces. */
void page_say(struct page *page, const char *fmt, ...) PRINTF_LIKE(2, 3);
/* Adds one line, which is cut if it does not fit. */
void page_line(struct page *page, const char *fmt, ...) PRINTF_LIKE(2, 3);
/* Adds an empty line, unless the page is empty. */
void page_gap(struct page *page);
size_t page_rows_left(const struct page *page);
/* Returns 0, or -ENOMEM if any call failed. */
int page_status(const struct page *page);

struct table_column {
	const char *title;
	/* Where the table is too wide, the column with the highest rank goes first. 0 stays. */
	unsigned int rank;
	bool left; /* aligned to the left, as the first column always is */
};

/*
 * Zero it, add the columns, then the cells row by row. The first column holds names, which are cut
 * to make room. A column whose cells are all empty is left out.
 */
struct table {
	struct table_column columns[TABLE_MAX_COLUMNS];
	size_t nr_columns;
	struct buffer cells; /* each ends with a NUL */
	size_t nr_cells;
	size_t name_columns; /* if more than usual: columns give way before names are cut to less */
	size_t left_out;     /* rows that were not added, which a last line mentions */
	bool failed;
};

void table_columns(struct table *table, const struct table_column *columns, size_t count);
/* Whether to add a row to a table that shows at most @max_rows. If not, it counts as left out. */
bool table_wants_row(struct table *table, size_t max_rows);
void table_cell(struct table *table, const char *text);
void table_cellf(struct table *table, const char *fmt, ...) PRINTF_LIKE(2, 3);
/* Adds an empty line and the table, if it has any rows, and frees it. */
void page_add_table(struct page *page, struct table *table);

#endif /* REPORT_PAGE_H */
