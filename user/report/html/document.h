/* SPDX-License-Identifier: BSD-2-Clause */
/* The report as one HTML file that needs no network, and a script only to sort and for flame
 * graphs. */
#ifndef REPORT_HTML_DOCUMENT_H
#define REPORT_HTML_DOCUMENT_H

#include "base/array.h"
#include "explain/tail.h"
#include "stats/summary.h"

/* @tail has timelines. Appends to @out, and returns 0 or -ENOMEM. */
int report_html(const struct summary *summary, const struct tail *tail, struct buffer *out);
/* The same for the stored @summary of a recording, with that of the events which it @kept. */
int report_html_with_kept(const struct summary *summary, const struct summary *kept,
			  const struct tail *tail, struct buffer *out);

#endif /* REPORT_HTML_DOCUMENT_H */
