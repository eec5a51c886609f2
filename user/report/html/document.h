/* SPDX-License-Identifier: BSD-2-Clause */
/* The report as one HTML file. It needs no network, and a script only to sort and draw flames. */
#ifndef REPORT_HTML_DOCUMENT_H
#define REPORT_HTML_DOCUMENT_H

#include "base/array.h"
#include "explain/tail.h"
#include "stats/summary.h"

/*
 * @tail has timelines. With a stored @summary, @kept is that of the recording's events; or NULL.
 * Appends to @out, and returns 0 or -ENOMEM.
 */
int report_html(const struct summary *summary, const struct summary *kept, const struct tail *tail,
		struct buffer *out);

#endif /* REPORT_HTML_DOCUMENT_H */
