/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Option values as people type them. Each parser stores into @dest, of the type named above it, and
 * returns 0, or -errno with @error filled in.
 */
#ifndef CLI_OPTIONS_VALUES_H
#define CLI_OPTIONS_VALUES_H

#include "base/array.h"
#include "base/error.h"

/* @items is NULL while the list is empty; otherwise a NULL follows the last one. */
struct string_list {
	const char **items;
	size_t size;
};

struct pid_list {
	pid_t *items;
	size_t size;
};

#define MAX_TRIGGERS 32

struct trigger_list {
	struct {
		char span[256];
		uint64_t slower_than_ns;
	} items[MAX_TRIGGERS];
	size_t size;
};

typedef int (*value_parser)(const char *text, void *dest, struct tracer_error *error);

/* bool */
int parse_flag(const char *text, void *dest, struct tracer_error *error);
/* const char *, which points into @text. It is not empty. */
int parse_string(const char *text, void *dest, struct tracer_error *error);
/* The same, for an option whose second value would be expected to add to the first. */
int parse_sole_string(const char *text, void *dest, struct tracer_error *error);
/* char *, which is allocated. Each further value is added after a comma. */
int parse_comma_list(const char *text, void *dest, struct tracer_error *error);
/* struct string_list, for an option that may repeat */
int parse_list(const char *text, void *dest, struct tracer_error *error);
/* pid_t */
int parse_pid(const char *text, void *dest, struct tracer_error *error);
/* struct pid_list. Commas or white space part several, as pgrep and pidof print them. */
int parse_pids(const char *text, void *dest, struct tracer_error *error);
/* uint64_t nanoseconds: 10 (seconds), 5ms, 5 ms, 0.005s, 5µs, 1m30s */
int parse_time(const char *text, void *dest, struct tracer_error *error);
/* The same, above zero. */
int parse_duration(const char *text, void *dest, struct tracer_error *error);
/* uint64_t, for tracer_attach_opts.sample_hz: "997", "997Hz", or "none" */
int parse_sample_rate(const char *text, void *dest, struct tracer_error *error);
/* uint64_t, for tracer_attach_opts.stacks_above_ns: a time, or "none" */
int parse_stack_threshold(const char *text, void *dest, struct tracer_error *error);
/* uint64_t bytes, above zero: 4096, 64k, 1.5 GiB. Every unit is a power of 1024. */
int parse_size(const char *text, void *dest, struct tracer_error *error);
/* double, as a share of 1: both 5 and 5% give 0.05 */
int parse_percent(const char *text, void *dest, struct tracer_error *error);
/* struct trigger_list: request=5ms */
int parse_trigger(const char *text, void *dest, struct tracer_error *error);

/* Unless it is there. */
int pid_list_add(struct pid_list *list, pid_t pid, struct tracer_error *error);

/* Whether @number is a bare number, and @word a unit that @parse takes after it. */
bool value_takes_unit(value_parser parse, const char *number, const char *word);
/* Whether @word is the next item of the list in @value, as in an unquoted "cycles, branches". */
bool value_goes_on(value_parser parse, const char *value, const char *word);

#endif /* CLI_OPTIONS_VALUES_H */
