// SPDX-License-Identifier: BSD-2-Clause
/* From a list of perf's names to perf_event attributes. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "counters/set.h"
#include "counters/vendor.h"

#define SPACES " \t\r\n"
#define MAX_RAW_DIGITS 16

struct known_counter {
	const char *name;
	const char *alias; /* may be NULL */
	uint32_t type;
	uint64_t config;
};

/* clang-format off */
#define HARDWARE(name, alias, id) { name, alias, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id }
#define SOFTWARE(name, alias, id) { name, alias, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id }
#define CACHE_EVENT(name, id, op, result)						\
	{ name, NULL, PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##id |			\
	  PERF_COUNT_HW_CACHE_OP_##op << 8 | PERF_COUNT_HW_CACHE_RESULT_##result << 16 }
#define CACHE(name, id)							\
	CACHE_EVENT(name "-loads", id, READ, ACCESS),			\
	CACHE_EVENT(name "-load-misses", id, READ, MISS),		\
	CACHE_EVENT(name "-stores", id, WRITE, ACCESS),			\
	CACHE_EVENT(name "-store-misses", id, WRITE, MISS),		\
	CACHE_EVENT(name "-prefetches", id, PREFETCH, ACCESS),		\
	CACHE_EVENT(name "-prefetch-misses", id, PREFETCH, MISS)
/* clang-format on */

static const struct known_counter known_counters[] = {
	HARDWARE("cycles", "cpu-cycles", CPU_CYCLES),
	HARDWARE("instructions", NULL, INSTRUCTIONS),
	HARDWARE("cache-references", NULL, CACHE_REFERENCES),
	HARDWARE("cache-misses", NULL, CACHE_MISSES),
	HARDWARE("branches", "branch-instructions", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", NULL, BRANCH_MISSES),
	HARDWARE("bus-cycles", NULL, BUS_CYCLES),
	HARDWARE("stalled-cycles-frontend", "idle-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", "idle-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("ref-cycles", NULL, REF_CPU_CYCLES),
	SOFTWARE("cpu-clock", NULL, CPU_CLOCK),
	SOFTWARE("task-clock", NULL, TASK_CLOCK),
	SOFTWARE("page-faults", "faults", PAGE_FAULTS),
	SOFTWARE("context-switches", "cs", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", "migrations", CPU_MIGRATIONS),
	SOFTWARE("minor-faults", NULL, PAGE_FAULTS_MIN),
	SOFTWARE("major-faults", NULL, PAGE_FAULTS_MAJ),
	SOFTWARE("alignment-faults", NULL, ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", NULL, EMULATION_FAULTS),
	SOFTWARE("dummy", NULL, DUMMY),
	SOFTWARE("bpf-output", NULL, BPF_OUTPUT),
	SOFTWARE("cgroup-switches", NULL, CGROUP_SWITCHES),
	CACHE("L1-dcache", L1D),
	CACHE("L1-icache", L1I),
	CACHE("LLC", LL),
	CACHE("dTLB", DTLB),
	CACHE("iTLB", ITLB),
	CACHE("branch", BPU),
	CACHE("node", NODE),
};

/* The first of these that the machine can count is the default. */
static const char *const defaults[] = {
	"cycles,instructions,cache-misses,page-faults",
	"cycles,instructions,page-faults",
	"instructions,page-faults",
	"cycles,page-faults",
	"page-faults,context-switches,cpu-migrations",
};

static char *trim(char *text)
{
	size_t size;

	text += strspn(text, SPACES);
	for (size = strlen(text); size && strchr(SPACES, text[size - 1]); size--)
		;
	text[size] = '\0';
	return text;
}

/* "Page Faults" and "page_faults" both spell "page-faults". */
static bool spells(const char *typed, const char *name)
{
	for (; *typed && *name; typed++, name++) {
		int letter = *typed == '_' || *typed == ' ' ? '-' : (unsigned char)*typed;

		if (tolower(letter) != tolower((unsigned char)*name))
			return false;
	}
	return *typed == *name;
}

static bool find_known(const char *typed, struct counter *counter)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_counters); i++) {
		const struct known_counter *known = &known_counters[i];

		if (!spells(typed, known->name) && !(known->alias && spells(typed, known->alias)))
			continue;
		counter->attr.type = known->type;
		counter->attr.config = known->config;
		snprintf(counter->name, sizeof(counter->name), "%s", known->name);
		return true;
	}
	return false;
}

static bool find_raw(const char *typed, struct counter *counter)
{
	const char *digits = typed + 1;
	size_t size;

	if (tolower((unsigned char)*typed) != 'r')
		return false;
	if (!strncasecmp(digits, "0x", 2))
		digits += 2;
	size = strspn(digits, "0123456789abcdefABCDEF");
	if (!size || size > MAX_RAW_DIGITS || digits[size])
		return false;
	counter->attr.type = PERF_TYPE_RAW;
	counter->attr.config = strtoull(digits, NULL, 16);
	snprintf(counter->name, sizeof(counter->name), "r%0*llx", (int)size, counter->attr.config);
	return true;
}

static bool find_vendor(const char *typed, struct counter *counter)
{
	/* libpfm4 would read the first word and ignore the rest. */
	if (strpbrk(typed, SPACES) || !vendor_counter_find(typed, &counter->attr))
		return false;
	for (size_t i = 0; typed[i]; i++)
		counter->name[i] = (char)tolower((unsigned char)typed[i]);
	return true;
}

static int refuse_unknown(char *typed, struct tracer_error *error)
{
	struct suggestion suggestion = { .typed = typed };
	char *colon = strchr(typed, ':');
	struct counter counter;

	error_usage(error, "unknown counter \"%s\"", typed);
	if (colon)
		*colon = '\0';
	if (colon && (find_known(trim(typed), &counter) || find_raw(typed, &counter))) {
		error_remedy(error,
			     "the modifiers are :u (user code only) and :k (the kernel only)");
		return -EINVAL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(known_counters); i++) {
		suggestion_offer(&suggestion, known_counters[i].name);
		if (known_counters[i].alias)
			suggestion_offer(&suggestion, known_counters[i].alias);
	}
	if (suggestion.best)
		error_remedy(error, "did you mean \"%s\"?", suggestion.best);
	else
		error_remedy(error, "use perf's names, separated by commas, as in "
				    "cycles,instructions:u,page-faults,r01c2");
	return -EINVAL;
}

/* Cuts ":u", ":k" or ":uk" off @typed. Returns 'u' or 'k' for one alone, or else 0. */
static int take_modifier(char *typed)
{
	char *colon = strrchr(typed, ':');
	const char *letters = colon ? trim(colon + 1) : "";
	bool user = strpbrk(letters, "uU"), kernel = strpbrk(letters, "kK");

	if (!colon || !*letters || letters[strspn(letters, "ukUK")])
		return 0;
	*colon = '\0';
	if (user == kernel)
		return 0;
	return user ? 'u' : 'k';
}

static int parse_counter(char *typed, struct counter *counter, struct tracer_error *error)
{
	int modifier = take_modifier(typed);
	size_t size;

	*counter = (struct counter){ .attr.size = sizeof(counter->attr) };
	typed = trim(typed);
	if (strlen(typed) > COUNTER_MAX_NAME_BYTES)
		return error_usage(error, "a counter's name is longer than %d bytes",
				   COUNTER_MAX_NAME_BYTES);
	if (!find_known(typed, counter) && !find_raw(typed, counter) &&
	    !find_vendor(typed, counter))
		return refuse_unknown(typed, error);

	/* As perf does. Apple's PMUs count nothing else. */
	counter->attr.exclude_guest = counter->attr.type != PERF_TYPE_SOFTWARE;
	counter->attr.exclude_hv = modifier != 0;
	counter->attr.exclude_kernel = modifier == 'u';
	counter->attr.exclude_user = modifier == 'k';
	size = strlen(counter->name);
	if (modifier)
		snprintf(counter->name + size, sizeof(counter->name) - size, ":%c", modifier);
	return 0;
}

static int add_counter(struct counter_set *set, char *typed, struct tracer_error *error)
{
	struct counter counter;
	int err = parse_counter(typed, &counter, error);

	if (err)
		return err;
	for (uint32_t i = 0; i < set->size; i++)
		if (!strcmp(set->counters[i].name, counter.name))
			return error_usage(error, "the counter \"%s\" is listed twice",
					   counter.name);
	if (set->size == TRACER_MAX_COUNTERS) {
		error_usage(error, "too many counters");
		error_remedy(error, "list at most %d", TRACER_MAX_COUNTERS);
		return -EINVAL;
	}
	set->counters[set->size++] = counter;
	return 0;
}

/* An item is one name, which may have spaces for hyphens, or names with spaces between them. */
static int add_item(struct counter_set *set, char *item, struct tracer_error *error)
{
	char whole[COUNTER_MAX_NAME_BYTES + 1], *rest;
	struct counter counter;
	int err = 0;

	snprintf(whole, sizeof(whole), "%s", item);
	if (strpbrk(item, SPACES) && !parse_counter(whole, &counter, NULL))
		return add_counter(set, item, error);
	for (char *word = strtok_r(item, SPACES, &rest); word && !err;
	     word = strtok_r(NULL, SPACES, &rest))
		err = add_counter(set, word, error);
	return err;
}

static int parse_list(struct counter_set *set, const char *list, struct tracer_error *error)
{
	char *copy = strdup(list), *rest;
	int err = 0;

	*set = (struct counter_set){ .choice = TRACER_COUNTERS_GIVEN,
				     .faults_hooked = set->faults_hooked };
	if (!copy)
		return error_no_memory(error);
	if (!strcasecmp(trim(copy), "none"))
		goto out;
	/* perf writes a group in braces; here every list is one. */
	for (char *item = strtok_r(copy, ",;{}", &rest); item && !err;
	     item = strtok_r(NULL, ",;{}", &rest))
		err = add_item(set, trim(item), error);
	if (!err && !set->size) {
		err = error_usage(error, "the list of counters is empty");
		error_remedy(error, "name some, as in cycles,page-faults, or say \"none\"");
	}
out:
	free(copy);
	return err;
}

uint32_t counter_set_hardware(const struct counter_set *set)
{
	uint32_t mask = 0;

	for (uint32_t i = 0; i < set->size; i++)
		mask |= (uint32_t)(set->counters[i].attr.type != PERF_TYPE_SOFTWARE) << i;
	return mask;
}

static int take_default(struct counter_set *set, uint32_t index, struct tracer_error *error)
{
	int err = parse_list(set, defaults[index], error);

	set->choice =
		counter_set_hardware(set) ? TRACER_COUNTERS_HARDWARE : TRACER_COUNTERS_SOFTWARE;
	set->next_default = index + 1;
	return err;
}

int counter_set_parse(struct counter_set *set, const char *list, struct tracer_error *error)
{
	set->faults_hooked = false;
	return list ? parse_list(set, list, error) : take_default(set, 0, error);
}

bool counter_set_shrink(struct counter_set *set)
{
	return set->choice == TRACER_COUNTERS_HARDWARE &&
	       !take_default(set, set->next_default, NULL);
}
