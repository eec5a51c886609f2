/* SPDX-License-Identifier: BSD-2-Clause */
/* An explanation for people and for programs. These append to @out, and return 0 or -ENOMEM. */
#ifndef REPORT_EXPLAIN_H
#define REPORT_EXPLAIN_H

#include "base/array.h"
#include "explain/tail.h"

/* Text fits in @columns; 0 is no limit. */
int explain_text(const struct tail *tail, size_t columns, struct buffer *out);
int explain_json(const struct tail *tail, struct buffer *out);

#endif /* REPORT_EXPLAIN_H */
