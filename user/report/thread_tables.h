/* SPDX-License-Identifier: BSD-2-Clause */
/* What is shown of a program whose spans tell little: its threads' states, and its hottest stacks.
 */
#ifndef REPORT_THREAD_TABLES_H
#define REPORT_THREAD_TABLES_H

#include "report/page.h"
#include "stats/summary.h"

/* Whether there are no spans, or there are samples and no span has half of the time on a CPU. */
bool threads_are_shown(const struct summary *summary);

void section_threads(struct page *page, const struct summary *summary, size_t max_rows);
void section_stacks_on_cpu(struct page *page, const struct summary *summary, size_t max_rows);
void section_stacks_off_cpu(struct page *page, const struct summary *summary, size_t max_rows);
/* What would give it spans. */
void put_span_advice(struct page *page, const struct summary *summary);

#endif /* REPORT_THREAD_TABLES_H */
