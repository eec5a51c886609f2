/* SPDX-License-Identifier: BSD-2-Clause */
/* OTLP's KeyValue, and the lists of them that OpenTelemetry's environment variables hold. */
#ifndef EXPORT_OTLP_ATTRIBUTES_H
#define EXPORT_OTLP_ATTRIBUTES_H

#include "base/error.h"
#include "export/details.h"
#include "export/packer.h"

/* The attributes of the message that is being packed. */
struct attributes {
	struct packer *packer;
	uint32_t field;
	/* Keys are unique, so the functions below that take a key leave out one that these have. */
	const struct detail *taken;
	size_t nr_taken;
};

void attribute_text(const struct attributes *to, const char *key, const char *text, size_t size);
/* Leaves out NULL and the empty string. */
void attribute_string(const struct attributes *to, const char *key, const char *text);
void attribute_int(const struct attributes *to, const char *key, int64_t value);
void attribute_flag(const struct attributes *to, const char *key);
void attribute_detail(const struct attributes *to, const char *prefix, const struct detail *detail);
/* The program's fields under their own names, and the rest under "tracer.". */
void attribute_details(const struct attributes *to, const struct details *details);

const struct detail *detail_find(const struct detail *details, size_t count, const char *name);

/* "KEY=VALUE,KEY=VALUE", percent-encoded. Zeroed is empty. */
struct otel_list {
	struct detail *items; /* strings that end in a NUL, each key once */
	size_t size;
	size_t capacity;
	char *text;
};

/* A variable that is not set is an empty list. Release it even on failure. */
int otel_list_from_environment(struct otel_list *list, const char *variable,
			       struct tracer_error *error);
/* It does not copy them. Returns 0 or -ENOMEM. */
int otel_list_set(struct otel_list *list, const char *key, const char *value);
void otel_list_release(struct otel_list *list);

#endif /* EXPORT_OTLP_ATTRIBUTES_H */
