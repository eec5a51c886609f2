/* SPDX-License-Identifier: BSD-2-Clause */
/* The worst instance beside a typical one. */
#ifndef REPORT_HTML_TIMELINE_H
#define REPORT_HTML_TIMELINE_H

#include "explain/tail.h"
#include "report/html/markup.h"

void html_timelines(struct html *html, const struct tail *tail,
		    const struct tail_explanation *explanation);

#endif /* REPORT_HTML_TIMELINE_H */
