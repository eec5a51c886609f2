/* SPDX-License-Identifier: BSD-2-Clause */
/* Latency histograms. */
#ifndef REPORT_HTML_HISTOGRAM_H
#define REPORT_HTML_HISTOGRAM_H

#include "report/html/markup.h"

void html_histograms(struct html *html, const struct summary *summary);

#endif /* REPORT_HTML_HISTOGRAM_H */
