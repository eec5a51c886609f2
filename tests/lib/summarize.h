/* SPDX-License-Identifier: BSD-2-Clause */
/* Whole spans for a script, and the summary of one. What these return is freed with the test. */
#ifndef LIB_SUMMARIZE_H
#define LIB_SUMMARIZE_H

#include "lib/e2e.h"
#include "lib/script.h"
#include "report/live/view.h"

/* Of a BPF trace that read instructions:u and cycles:u. */
struct script *counting_script(void);
/* These return when the span ends. */
uint64_t add_span(struct script *script, pid_t tid, uint64_t start_ns, uint64_t dur_ns,
		  const char *name);
/* @known has a bit for each of the two counters that could be read. */
uint64_t add_counted_span(struct script *script, uint64_t start_ns, uint64_t dur_ns,
			  const char *name, uint32_t known, uint64_t instructions, uint64_t cycles);

/* Polls a cursor to its end. */
void drain_cursor(struct tracer_cursor *cursor, void *ctx);
/* It frees the script too. @opts may be NULL. */
struct summary *summarize(struct script *script, const struct summary_opts *opts);
json_t *summary_as_json(const struct summary *summary);
const char *summary_as_text(const struct summary *summary, size_t columns);
/* With NULL for @view, as the screen is before any key. */
const char *summary_as_screen(const struct summary *summary, struct live_view *view, size_t columns,
			      size_t rows);

#endif /* LIB_SUMMARIZE_H */
