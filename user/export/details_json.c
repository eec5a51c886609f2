// SPDX-License-Identifier: BSD-2-Clause
/* Details as JSON. What a reader that keeps numbers in doubles would change is a string. */
#include "export/details_json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define MAX_EXACT (1LL << 53)

void json_buckets(struct json *json, const char *key, const struct tracer_alloc_bucket *buckets,
		  size_t count)
{
	json_array_begin(json, key);
	for (size_t i = 0; i < count; i++) {
		json_object_begin(json, NULL);
		json_u64(json, "min_bytes", buckets[i].min_bytes);
		json_measured(json, "max_bytes", buckets[i].max_bytes);
		json_u64(json, "count", buckets[i].count);
		json_object_end(json);
	}
	json_array_end(json);
}

void json_exact_i64(struct json *json, const char *key, int64_t value)
{
	char digits[24];

	if (value >= -MAX_EXACT && value <= MAX_EXACT) {
		json_i64(json, key, value);
		return;
	}
	snprintf(digits, sizeof(digits), "%" PRId64, value);
	json_str(json, key, digits);
}

static void put_f64(struct json *json, const char *key, double value)
{
	if (isfinite(value))
		json_double(json, key, value);
	else
		json_str(json, key, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

void json_details(struct json *json, const struct detail *items, size_t count)
{
	for (const struct detail *detail = items; detail < items + count; detail++) {
		switch (detail->type) {
		case DETAIL_NULL:
			json_absent(json, detail->name);
			break;
		case DETAIL_I64:
			json_exact_i64(json, detail->name, detail->i64);
			break;
		case DETAIL_U64:
		case DETAIL_ID:
			if (detail->type == DETAIL_U64 && detail->u64 <= MAX_EXACT)
				json_u64(json, detail->name, detail->u64);
			else
				json_id(json, detail->name, detail->u64);
			break;
		case DETAIL_F64:
			put_f64(json, detail->name, detail->f64);
			break;
		case DETAIL_TRUE:
			json_bool(json, detail->name, true);
			break;
		case DETAIL_STR:
			json_strn(json, detail->name, detail->data, detail->size);
			break;
		case DETAIL_BYTES:
			json_hex(json, detail->name, detail->data, detail->size);
			break;
		case DETAIL_BUCKETS:
			json_buckets(json, detail->name, detail->buckets, detail->size);
			break;
		}
	}
}
