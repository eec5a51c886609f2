/* SPDX-License-Identifier: BSD-2-Clause */
/* The members of a cause that tell what its wait was for, and who was behind it. */
#ifndef REPORT_EXPLAIN_JSON_WAITS_H
#define REPORT_EXPLAIN_JSON_WAITS_H

#include "base/json.h"
#include "explain/tail.h"

void put_purpose(struct json *json, enum tail_purpose purpose);
/* @span may be NULL. */
void put_party(struct json *json, const char *key, const struct tail_request *span);
void put_wait(struct json *json, const struct tail *tail, const struct tail_cause *cause);

#endif /* REPORT_EXPLAIN_JSON_WAITS_H */
