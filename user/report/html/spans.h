/* SPDX-License-Identifier: BSD-2-Clause */
/* The span table. */
#ifndef REPORT_HTML_SPANS_H
#define REPORT_HTML_SPANS_H

#include "report/html/markup.h"

void html_span_table(struct html *html, const struct summary *summary);

#endif /* REPORT_HTML_SPANS_H */
