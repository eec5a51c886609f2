/* SPDX-License-Identifier: BSD-2-Clause */
/* The small values that recur in an explanation's JSON. */
#ifndef REPORT_EXPLAIN_JSON_PARTS_H
#define REPORT_EXPLAIN_JSON_PARTS_H

#include "base/json.h"
#include "report/phrase/phrase.h"

void put_tid(struct json *json, pid_t tid);
void put_text(struct json *json, const char *key, struct phrase phrase);
void put_moment(struct json *json, const struct tail *tail, uint64_t ts_ns);
void put_frames(struct json *json, const char *key, const char *frames);
/* An integer is kept as its digits, and is written as an export writes the field. */
void put_value(struct json *json, const char *key, const char *value, bool quoted);
/* @only is NULL for all. */
void put_fields(struct json *json, const struct tail_request *request, const bool *only);

#endif /* REPORT_EXPLAIN_JSON_PARTS_H */
