/* SPDX-License-Identifier: BSD-2-Clause */
/* An explanation for people and for programs. These append to @out, and return 0 or -ENOMEM. */
#ifndef REPORT_EXPLAIN_H
#define REPORT_EXPLAIN_H

#include "base/json.h"
#include "explain/tail.h"

/* Text fits in @columns; 0 is no limit. */
int explain_text(const struct tail *tail, size_t columns, struct buffer *out);
int explain_json(const struct tail *tail, struct buffer *out);
/* All of that but its version, for an object that has more. */
void explain_json_members(struct json *json, const struct tail *tail);

#endif /* REPORT_EXPLAIN_H */
