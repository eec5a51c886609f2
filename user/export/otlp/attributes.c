// SPDX-License-Identifier: BSD-2-Clause
/* Packing attributes, and reading them from the environment. */
#include "export/otlp/attributes.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define OWN_PREFIX "tracer."

/* opentelemetry/proto/common/v1/common.proto */
enum {
	PAIR_KEY = 1,
	PAIR_VALUE = 2,

	ANY_STRING = 1,
	ANY_BOOL = 2,
	ANY_INT = 3,
	ANY_DOUBLE = 4,
	ANY_BYTES = 7,
};

const struct detail *detail_find(const struct detail *details, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(details[i].name, name))
			return &details[i];
	return NULL;
}

/* OTLP has no unsigned integer. */
static void put_unsigned(struct packer *packer, uint64_t value)
{
	char digits[24];

	if (value <= INT64_MAX) {
		proto_uint(packer, ANY_INT, value);
		return;
	}
	snprintf(digits, sizeof(digits), "%lu", value);
	proto_string(packer, ANY_STRING, digits);
}

static void put_value(struct packer *packer, const struct detail *detail)
{
	size_t start;

	switch (detail->type) {
	case DETAIL_I64:
		proto_uint(packer, ANY_INT, detail->u64);
		break;
	case DETAIL_U64:
	case DETAIL_ID:
		put_unsigned(packer, detail->u64);
		break;
	case DETAIL_F64:
		proto_tag(packer, ANY_DOUBLE, PROTO_FIXED64);
		pack_double(packer, detail->f64);
		break;
	case DETAIL_TRUE:
		proto_uint(packer, ANY_BOOL, 1);
		break;
	case DETAIL_STR:
		start = proto_begin(packer, ANY_STRING);
		pack_utf8(packer, detail->data, detail->size);
		proto_end(packer, start);
		break;
	case DETAIL_BYTES:
		start = proto_begin(packer, ANY_BYTES);
		pack_bytes(packer, detail->data, detail->size);
		proto_end(packer, start);
		break;
	case DETAIL_NULL: /* a value with no member set is OTLP's null */
	case DETAIL_BUCKETS:
		break;
	}
}

void attribute_detail(const struct attributes *to, const char *prefix, const struct detail *detail)
{
	struct packer *packer = to->packer;
	size_t pair = proto_begin(packer, to->field), part = proto_begin(packer, PAIR_KEY);

	pack_bytes(packer, prefix, strlen(prefix));
	pack_utf8(packer, detail->name, strlen(detail->name));
	proto_end(packer, part);
	part = proto_begin(packer, PAIR_VALUE);
	put_value(packer, detail);
	proto_end(packer, part);
	proto_end(packer, pair);
}

static bool is_own(const char *key)
{
	return !strncmp(key, OWN_PREFIX, strlen(OWN_PREFIX));
}

void attribute_details(const struct attributes *to, const struct details *details)
{
	size_t first_own = details->nr_fields + details->nr_counters;

	for (size_t i = 0; i < details->size; i++) {
		const struct detail *detail = &details->items[i];

		if (i < details->nr_fields)
			attribute_detail(to, is_own(detail->name) ? "field." : "", detail);
		else if (detail->type != DETAIL_NULL)
			attribute_detail(to, i < first_own ? OWN_PREFIX "counter." : OWN_PREFIX,
					 detail);
	}
}

static void put_unless_taken(const struct attributes *to, const struct detail *detail)
{
	if (is_own(detail->name) || !detail_find(to->taken, to->nr_taken, detail->name))
		attribute_detail(to, "", detail);
}

void attribute_text(const struct attributes *to, const char *key, const char *text, size_t size)
{
	put_unless_taken(to, &(struct detail){ key, DETAIL_STR, .data = text, .size = size });
}

void attribute_string(const struct attributes *to, const char *key, const char *text)
{
	if (text && *text)
		attribute_text(to, key, text, strlen(text));
}

void attribute_int(const struct attributes *to, const char *key, int64_t value)
{
	put_unless_taken(to, &(struct detail){ key, DETAIL_I64, .i64 = value });
}

void attribute_flag(const struct attributes *to, const char *key)
{
	put_unless_taken(to, &(struct detail){ key, .type = DETAIL_TRUE });
}

/* Trims it too. A "%" that starts no escape stands for itself. */
static char *percent_decode(char *text)
{
	char *in = text + strspn(text, " \t"), *end = in + strlen(in), *out = text;

	while (end > in && isspace((unsigned char)end[-1]))
		*--end = 0;
	for (; *in; in++) {
		if (*in == '%' && isxdigit((unsigned char)in[1]) &&
		    isxdigit((unsigned char)in[2])) {
			*out++ = (char)strtoul((char[]){ in[1], in[2], 0 }, NULL, 16);
			in += 2;
		} else {
			*out++ = *in;
		}
	}
	*out = 0;
	return text;
}

int otel_list_set(struct otel_list *list, const char *key, const char *value)
{
	const struct detail *earlier = detail_find(list->items, list->size, key);
	size_t index = earlier ? (size_t)(earlier - list->items) : list->size;

	if (array_reserve(list->items, list->capacity, index + 1))
		return -ENOMEM;
	list->items[index] =
		(struct detail){ key, DETAIL_STR, .data = value, .size = strlen(value) };
	list->size += !earlier;
	return 0;
}

int otel_list_from_environment(struct otel_list *list, const char *variable,
			       struct tracer_error *error)
{
	char *rest = list->text = strdup(getenv(variable) ?: "");

	if (!rest)
		return error_no_memory(error);
	for (size_t number = 1; rest; number++) {
		char *value = strsep(&rest, ","), *key = percent_decode(strsep(&value, "="));

		if (!*key && !value)
			continue;
		/* The item is not shown, since it may be a password. */
		if (!*key || !value) {
			error_usage(error, "item %zu of %s is not KEY=VALUE", number, variable);
			error_remedy(error,
				     "separate items by commas, and write one in a value as %%2C");
			return -EINVAL;
		}
		if (otel_list_set(list, key, percent_decode(value)))
			return error_no_memory(error);
	}
	return 0;
}

void otel_list_release(struct otel_list *list)
{
	free(list->items);
	free(list->text);
}
