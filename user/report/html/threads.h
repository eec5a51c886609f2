/* SPDX-License-Identifier: BSD-2-Clause */
/* What the page shows of a program whose spans tell little: its threads and hottest stacks. */
#ifndef REPORT_HTML_THREADS_H
#define REPORT_HTML_THREADS_H

#include "report/html/markup.h"

/* Adds nothing where the text report would not. */
void html_threads(struct html *html, const struct summary *summary);

#endif /* REPORT_HTML_THREADS_H */
