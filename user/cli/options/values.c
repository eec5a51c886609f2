// SPDX-License-Identifier: BSD-2-Clause
/* Parsing option values. */
#include "cli/options/values.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\n"
#define DIGITS "0123456789"
#define MAX_DECIMALS 18
#define MAX_QUANTITY ((uint64_t)INT64_MAX)

struct unit {
	const char *names; /* separated by spaces; case does not count */
	uint64_t scale;
};

static const struct unit time_units[] = {
	{ "ns nsec nanosecond nanoseconds", 1 },
	/* The micro sign, and the Greek letter that looks the same. */
	{ "us \u00b5s \u03bcs usec microsecond microseconds", NS_PER_US },
	{ "ms msec millisecond milliseconds", NS_PER_MS },
	{ "s sec secs second seconds", NS_PER_S },
	{ "m min mins minute minutes", 60 * NS_PER_S },
	{ "h hr hour hours", 3600 * NS_PER_S },
	{ "d day days", 86400 * NS_PER_S },
	{ 0 },
};

static const struct unit size_units[] = {
	{ "b byte bytes", 1 },	    { "k kb kib", 1ULL << 10 }, { "m mb mib", 1ULL << 20 },
	{ "g gb gib", 1ULL << 30 }, { "t tb tib", 1ULL << 40 }, { 0 },
};

/* Returns 0 if there is no such unit. */
static uint64_t unit_scale(const struct unit *unit, const char *word, size_t size)
{
	for (; unit->names; unit++) {
		for (const char *name = unit->names; *name; name += strspn(name, " ")) {
			size_t length = strcspn(name, " ");

			if (length == size && !strncasecmp(name, word, size))
				return unit->scale;
			name += length;
		}
	}
	return 0;
}

/* A decimal number, kept exact so that 0.005s is 5,000,000 ns and not one less. */
struct decimal {
	uint64_t whole; /* stops growing past MAX_QUANTITY */
	uint64_t numerator;
	uint64_t denominator;
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* Returns what follows the number and any spaces, or NULL if there is no number. */
static const char *scan_decimal(const char *text, struct decimal *number)
{
	*number = (struct decimal){ .denominator = 1 };
	text += strspn(text, SPACES);
	if (!is_digit(text[text[0] == '.']))
		return NULL;
	for (; is_digit(*text); text++)
		number->whole = number->whole > MAX_QUANTITY / 10
					? MAX_QUANTITY + 1
					: number->whole * 10 + (uint64_t)(*text - '0');
	if (*text == '.') {
		for (int decimals = 0; is_digit(*++text); decimals++) {
			if (decimals < MAX_DECIMALS) {
				number->numerator =
					number->numerator * 10 + (uint64_t)(*text - '0');
				number->denominator *= 10;
			}
		}
	}
	return text + strspn(text, SPACES);
}

/* Sums numbers that each have a unit, or reads one that has none. Gives 0, -EINVAL or -ERANGE. */
static int scan_quantity(const char *text, const struct unit *units, uint64_t default_scale,
			 uint64_t *result)
{
	unsigned __int128 sum = 0;
	uint64_t last_scale = UINT64_MAX;

	do {
		struct decimal number;
		uint64_t scale;
		size_t size;

		text = scan_decimal(text, &number);
		if (!text)
			return -EINVAL;
		size = strcspn(text, DIGITS SPACES ".");
		scale = !*text && last_scale == UINT64_MAX ? default_scale
							   : unit_scale(units, text, size);
		if (!scale || scale >= last_scale)
			return -EINVAL;
		sum += (unsigned __int128)number.whole * scale +
		       ((unsigned __int128)number.numerator * scale + number.denominator / 2) /
			       number.denominator;
		if (sum > MAX_QUANTITY)
			return -ERANGE;
		last_scale = scale;
		text += size + strspn(text + size, SPACES);
	} while (*text);
	*result = (uint64_t)sum;
	return 0;
}

static int bad_value(struct tracer_error *error, const char *text, const char *fault,
		     const char *remedy)
{
	error_usage(error, "\"%s\" %s", text, fault);
	error_remedy(error, "%s", remedy);
	return -EINVAL;
}

int parse_time(const char *text, void *dest, struct tracer_error *error)
{
	int err = scan_quantity(text, time_units, NS_PER_S, dest);

	if (!err)
		return 0;
	return bad_value(error, text, err == -ERANGE ? "is too long a time" : "is not a time",
			 "give a number and one of ns, us, ms, s, m, h, d: 10s, 500ms, 1.5m");
}

int parse_duration(const char *text, void *dest, struct tracer_error *error)
{
	int err = parse_time(text, dest, error);

	if (err || *(uint64_t *)dest)
		return err;
	return bad_value(error, text, "is no time at all", "give a time above zero: 10s, 500ms");
}

int parse_size(const char *text, void *dest, struct tracer_error *error)
{
	int err = scan_quantity(text, size_units, 1, dest);

	if (!err && *(uint64_t *)dest)
		return 0;
	return bad_value(error, text, err == -ERANGE ? "is too large" : "is not a size above zero",
			 "give a number and one of K, M, G, T: 512K, 64M, 1.5G");
}

int parse_percent(const char *text, void *dest, struct tracer_error *error)
{
	struct decimal number;
	const char *rest = scan_decimal(text, &number);

	if (rest && *rest == '%')
		rest += 1 + strspn(rest + 1, SPACES);
	if (!rest || *rest || number.whole > MAX_QUANTITY)
		return bad_value(error, text, "is not a percentage", "give one such as 5% or 0.5%");
	*(double *)dest =
		((double)number.whole + (double)number.numerator / (double)number.denominator) /
		100;
	return 0;
}

int parse_trigger(const char *text, void *dest, struct tracer_error *error)
{
	const char *name = text + strspn(text, " "), *equals = strrchr(text, '=');
	size_t size = equals ? (size_t)(equals - name) : 0;
	struct trigger_list *list = dest;
	int err;

	while (size && name[size - 1] == ' ')
		size--;
	if (!size || size >= sizeof(list->items->span)) {
		error_usage(error, "\"%s\" is not a span's name and a time", text);
		error_remedy(error, "write SPAN=TIME, as in request=5ms");
		return -EINVAL;
	}
	if (list->size == MAX_TRIGGERS) {
		error_usage(error, "there may be %d triggers at most", MAX_TRIGGERS);
		error_remedy(error, "name several spans with one glob, as in 'db-*=5ms'");
		return -EINVAL;
	}
	err = parse_duration(equals + 1, &list->items[list->size].slower_than_ns, error);
	if (!err)
		*(char *)mempcpy(list->items[list->size++].span, name, size) = '\0';
	return err;
}

int parse_stack_threshold(const char *text, void *dest, struct tracer_error *error)
{
	uint64_t *ns = dest;
	int err = 0;

	if (!strcasecmp(text, "none"))
		*ns = TRACER_NO_STACKS;
	else
		err = parse_time(text, ns, error);
	/* To the library, 0 is the default. */
	*ns = max_u64(*ns, 1);
	return err;
}

int parse_sample_rate(const char *text, void *dest, struct tracer_error *error)
{
	uint64_t *hz = dest;
	char *unit;

	if (!strcasecmp(text, "none")) {
		*hz = TRACER_NO_SAMPLES;
		return 0;
	}
	*hz = strtoull(text, &unit, 10);
	unit += strspn(unit, " ");
	if (!is_digit(*text) || (*unit && strcasecmp(unit, "Hz") != 0) || !*hz ||
	    *hz > TRACER_MAX_SAMPLE_HZ)
		return error_usage(error, "\"%s\" is not a whole number from 1 to %d, or none",
				   text, TRACER_MAX_SAMPLE_HZ);
	return 0;
}

bool value_takes_unit(value_parser parse, const char *number, const char *word)
{
	if (parse == parse_trigger && strchr(number, '=')) {
		number = strrchr(number, '=') + 1;
		parse = parse_duration;
	}
	if (!*number || number[strspn(number, DIGITS ".")])
		return false;
	if (parse == parse_time || parse == parse_duration || parse == parse_stack_threshold)
		return unit_scale(time_units, word, strlen(word));
	if (parse == parse_sample_rate)
		return !strcasecmp(word, "Hz");
	return parse == parse_size && unit_scale(size_units, word, strlen(word));
}

static bool ends_in_comma(const char *text)
{
	return *text && text[strlen(text) - 1] == ',';
}

bool value_goes_on(value_parser parse, const char *value, const char *word)
{
	return parse == parse_comma_list && ends_in_comma(value) && *word != '-';
}

int parse_flag(const char *text, void *dest, struct tracer_error *error)
{
	(void)text;
	(void)error;
	*(bool *)dest = true;
	return 0;
}

int parse_string(const char *text, void *dest, struct tracer_error *error)
{
	if (!*text)
		return error_usage(error, "the value is empty");
	*(const char **)dest = text;
	return 0;
}

int parse_sole_string(const char *text, void *dest, struct tracer_error *error)
{
	if (*(const char **)dest)
		return error_usage(error, "it may be given only once");
	return parse_string(text, dest, error);
}

int parse_comma_list(const char *text, void *dest, struct tracer_error *error)
{
	char **list = dest, *longer;
	int err = parse_string(text, &text, error);

	if (err)
		return err;
	if (asprintf(&longer, "%s%s%s", *list ?: "", *list && !ends_in_comma(*list) ? "," : "",
		     text) < 0)
		return error_no_memory(error);
	free(*list);
	*list = longer;
	return 0;
}

int parse_list(const char *text, void *dest, struct tracer_error *error)
{
	struct string_list *list = dest;
	const char **items;
	int err = parse_string(text, &text, error);

	if (err)
		return err;
	items = reallocarray(list->items, list->size + 2, sizeof(*items));
	if (!items)
		return error_no_memory(error);
	items[list->size++] = text;
	items[list->size] = NULL;
	list->items = items;
	return 0;
}

static int scan_pid(const char *text, size_t size, pid_t *pid, struct tracer_error *error)
{
	unsigned long long value =
		size && strspn(text, DIGITS) == size ? strtoull(text, NULL, 10) : 0;

	if (!value || value > INT_MAX) {
		error_usage(error, "\"%.*s\" is not a process or thread id", (int)size, text);
		error_remedy(error, "give a number; pidof NAME prints those of a running program");
		return -EINVAL;
	}
	*pid = (pid_t)value;
	return 0;
}

int parse_pid(const char *text, void *dest, struct tracer_error *error)
{
	return scan_pid(text, strlen(text), dest, error);
}

int pid_list_add(struct pid_list *list, pid_t pid, struct tracer_error *error)
{
	pid_t *items;

	for (size_t i = 0; i < list->size; i++)
		if (list->items[i] == pid)
			return 0;
	items = reallocarray(list->items, list->size + 1, sizeof(*items));
	if (!items)
		return error_no_memory(error);
	items[list->size++] = pid;
	list->items = items;
	return 0;
}

int parse_pids(const char *text, void *dest, struct tracer_error *error)
{
	text += strspn(text, SPACES);
	do {
		size_t size = strcspn(text, SPACES ",");
		pid_t pid = 0;
		int err = scan_pid(text, size, &pid, error);

		if (!err)
			err = pid_list_add(dest, pid, error);
		if (err)
			return err;
		text += size + strspn(text + size, SPACES ",");
	} while (*text);
	return 0;
}
