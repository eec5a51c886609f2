/* SPDX-License-Identifier: BSD-2-Clause */
/* The flame graphs. These write their data and controls, and flame.js draws them. */
#ifndef REPORT_HTML_FLAME_H
#define REPORT_HTML_FLAME_H

#include "explain/tail.h"
#include "report/html/markup.h"

/* Wall time by nested span. */
void html_span_flame(struct html *html, const struct summary *summary);
/* These two add nothing without CPU samples, of which a stored summary has none. */
void html_sample_flame(struct html *html, const struct summary *summary);
void html_tail_flame(struct html *html, const struct tail_explanation *explanation);

#endif /* REPORT_HTML_FLAME_H */
