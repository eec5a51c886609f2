// SPDX-License-Identifier: BSD-2-Clause
/* The small values that recur in an explanation's JSON. */
#include "report/explain_json/parts.h"

#include <limits.h>
#include <stdlib.h>

#include "export/details_json.h"

void put_tid(struct json *json, pid_t tid)
{
	json_measured(json, "tid", tid ? (uint64_t)tid : TRACER_UNKNOWN);
}

void put_text(struct json *json, const char *key, struct phrase phrase)
{
	json_str(json, key, *phrase.s ? phrase.s : NULL);
}

void put_moment(struct json *json, const struct tail *tail, uint64_t ts_ns)
{
	json_u64(json, "ts_ns", ts_ns);
	json_u64(json, "offset_ns", sub_or_zero(ts_ns, tail->start_ns));
	put_text(json, "time", phrase_timestamp(tail, ts_ns));
}

void put_frames(struct json *json, const char *key, const char *frames)
{
	if (!frames) {
		json_absent(json, key);
		return;
	}
	json_array_begin(json, key);
	for (size_t size; *frames; frames += size + (frames[size] != '\0')) {
		size = strcspn(frames, "\n");
		json_strn(json, NULL, frames, size);
	}
	json_array_end(json);
}

void put_value(struct json *json, const char *key, const char *value, bool quoted)
{
	char *end;
	long long number = strtoll(value, &end, 10);

	if (quoted || *end || number == LLONG_MAX)
		json_str(json, key, value);
	else
		json_exact_i64(json, key, number);
}

void put_fields(struct json *json, const struct tail_request *request, const bool *only)
{
	json_object_begin(json, "fields");
	for (uint32_t i = 0; request && i < request->nr_fields; i++)
		if (!only || only[i])
			put_value(json, request->fields[i].name, request->fields[i].value,
				  request->fields[i].quoted);
	json_object_end(json);
}
