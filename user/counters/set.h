/* SPDX-License-Identifier: BSD-2-Clause */
/* Sets of counters, by perf's names. */
#ifndef COUNTERS_SET_H
#define COUNTERS_SET_H

#include <linux/perf_event.h>

#include "base/error.h"

#define COUNTER_MAX_NAME_BYTES 127

struct counter {
	/* In its usual spelling, with its modifier: "instructions:u". */
	char name[COUNTER_MAX_NAME_BYTES + sizeof(":u")];
	struct perf_event_attr attr;
};

struct counter_set {
	enum tracer_counter_choice choice;
	uint32_t next_default; /* for counter_set_shrink() */
	bool faults_hooked;    /* the caller sees each page fault happen */
	uint32_t size;
	struct counter counters[TRACER_MAX_COUNTERS];
};

/* Reads a list as people type it. "none" gives an empty set, and NULL the fullest default. */
int counter_set_parse(struct counter_set *set, const char *list, struct tracer_error *error);

/*
 * Replaces a default that the machine cannot count by the next, down to one of software counters
 * alone. Returns false if there is no other, or if the user chose the set.
 */
bool counter_set_shrink(struct counter_set *set);

/* Bit i says that the PMU counts counter i, and not the kernel. */
uint32_t counter_set_hardware(const struct counter_set *set);

#endif /* COUNTERS_SET_H */
