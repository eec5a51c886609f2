/* SPDX-License-Identifier: BSD-2-Clause */
/* An event's details as members of a JSON object. */
#ifndef EXPORT_DETAILS_JSON_H
#define EXPORT_DETAILS_JSON_H

#include "base/json.h"
#include "export/details.h"

void json_details(struct json *json, const struct detail *items, size_t count);

/* The reports write these through the same code, so that all JSON agrees. */
void json_exact_i64(struct json *json, const char *key, int64_t value);
/* The top bucket's max_bytes is null. */
void json_buckets(struct json *json, const char *key, const struct tracer_alloc_bucket *buckets,
		  size_t count);

#endif /* EXPORT_DETAILS_JSON_H */
