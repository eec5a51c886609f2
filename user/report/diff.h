/* SPDX-License-Identifier: BSD-2-Clause */
/* A diff for people and for programs. Both append to @out, and return 0 or -ENOMEM. */
#ifndef REPORT_DIFF_H
#define REPORT_DIFF_H

#include "base/array.h"
#include "diff/gate.h"

struct diff_report {
	const char *paths[DIFF_SIDES];
	const struct diff *diff;
	const struct gate_checks *checks;
};

int report_diff_text(const struct diff_report *report, size_t columns, struct buffer *out);
int report_diff_json(const struct diff_report *report, struct buffer *out);

#endif /* REPORT_DIFF_H */
