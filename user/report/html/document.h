/* SPDX-License-Identifier: BSD-2-Clause */
/* The report as one HTML file that needs no network, and no script but to sort and to zoom. */
#ifndef REPORT_HTML_DOCUMENT_H
#define REPORT_HTML_DOCUMENT_H

#include "base/array.h"
#include "explain/tail.h"
#include "stats/summary.h"

/* @tail has timelines. Appends to @out, and returns 0 or -ENOMEM. */
int report_html(const struct summary *summary, const struct tail *tail, struct buffer *out);

#endif /* REPORT_HTML_DOCUMENT_H */
