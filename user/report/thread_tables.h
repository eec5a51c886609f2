/* SPDX-License-Identifier: BSD-2-Clause */
/* What is shown of a program whose spans tell little: its threads' states, and its hottest stacks.
 */
#ifndef REPORT_THREAD_TABLES_H
#define REPORT_THREAD_TABLES_H

#include "report/page.h"
#include "stats/summary.h"

/* Whether there are no spans, or there are samples and no span has half of the time on a CPU. */
bool threads_are_shown(const struct summary *summary);

/* How many of @stacks are worth a line, up to @max_rows. */
size_t hot_stacks_shown(const struct summary *summary, const struct hot_stacks *stacks,
			size_t max_rows);
double hot_stack_share(const struct hot_stacks *stacks, size_t index);
double hot_stack_kernel_share(const struct hot_stack *stack);
/* A block is deep inside libc, whose own names would fill the line. */
size_t first_frame_of_block(const struct hot_stack *stack);
/* What would give it spans. */
const char *span_advice(const struct summary *summary);

void section_threads(struct page *page, const struct summary *summary, size_t max_rows);
void section_stacks_on_cpu(struct page *page, const struct summary *summary, size_t max_rows);
void section_stacks_off_cpu(struct page *page, const struct summary *summary, size_t max_rows);
void put_span_advice(struct page *page, const struct summary *summary);

#endif /* REPORT_THREAD_TABLES_H */
