/* SPDX-License-Identifier: BSD-2-Clause */
/* The explanations in the HTML report. */
#ifndef REPORT_HTML_EXPLAIN_H
#define REPORT_HTML_EXPLAIN_H

#include "explain/tail.h"
#include "report/html/markup.h"

void html_explanations(struct html *html, const struct tail *tail);

#endif /* REPORT_HTML_EXPLAIN_H */
