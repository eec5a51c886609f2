/* SPDX-License-Identifier: BSD-2-Clause */
/* A chart of a span's latency over time. */
#ifndef REPORT_HTML_COURSE_H
#define REPORT_HTML_COURSE_H

#include "explain/tail.h"
#include "report/html/markup.h"

void html_course(struct html *html, const struct tail *tail,
		 const struct tail_explanation *explanation);

#endif /* REPORT_HTML_COURSE_H */
