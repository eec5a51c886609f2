/* SPDX-License-Identifier: BSD-2-Clause */
/* Choosing processes by their name, their cgroup or their systemd unit. */
#ifndef TARGET_SELECTOR_H
#define TARGET_SELECTOR_H

#include "base/error.h"
#include "base/text.h"

/* A process is selected if anything in any list names it. Each is NULL, or ends with NULL. */
struct selector {
	const char *const *names;   /* of programs, or their paths */
	const char *const *cgroups; /* folders, or paths as /proc/PID/cgroup gives them */
	const char *const *units;   /* globs; ".service" is understood */
};

static inline bool selector_is_empty(const struct selector *selector)
{
	return !selector->names && !selector->cgroups && !selector->units;
}

/* As in: a process called "nginx", or in the unit "php-fpm" */
struct text_name selector_describe(const struct selector *selector);

/* These call @fn until it returns nonzero, and return that, or 0, or -errno. */
typedef int (*selected_fn)(pid_t pid, void *ctx);

/* Each process that is selected now, perhaps more than once. */
int selector_each(const struct selector *selector, selected_fn fn, void *ctx);

/* The two halves of that, for a caller that keeps looking. A cgroup lists its processes. */
int selector_each_in_cgroups(const struct selector *selector, selected_fn fn, void *ctx);
/* Names and units are found by asking each process. */
bool selector_names(const struct selector *selector, pid_t pid);

/* False for the caller, its descendants, the kernel's threads and zombies. */
bool selector_may_take(pid_t pid);

#endif /* TARGET_SELECTOR_H */
