/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Whether the cycle counter runs in step on all CPUs. The tracer and the producer both ask here, so
 * it is inline and needs only libc.
 *
 * The kernel decides. It checks the TSC as each CPU comes up, and then against another clock, and
 * offers it as a clocksource only while it passes. Which one it has chosen says less: a guest may
 * prefer kvm-clock to a sound TSC, or have it in place of a broken one.
 */
#ifndef BASE_CLOCKSOURCE_H
#define BASE_CLOCKSOURCE_H

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define CLOCKSOURCES_PATH "/sys/devices/system/clocksource/clocksource0/available_clocksource"

/* The best come first. A kernel with a periodic tick lists an unstable TSC too, after jiffies. */
static inline bool clocksources_offer_tsc(char *list)
{
	for (char *name; (name = strsep(&list, " \n")) && strcmp(name, "jiffies") != 0;)
		if (!strcmp(name, "tsc"))
			return true;
	return false;
}

/* Where the kernel cannot be asked, it is not trusted. */
static inline bool cycle_counter_trusted(void)
{
#ifdef __x86_64__
	int fd = open(CLOCKSOURCES_PATH, O_RDONLY | O_CLOEXEC);
	char list[256] = "";
	ssize_t size;

	if (fd < 0)
		return false;
	size = read(fd, list, sizeof(list) - 1);
	close(fd);
	return size > 0 && clocksources_offer_tsc(list);
#else
	/* The architecture has one counter for all CPUs. */
	return true;
#endif
}

#endif /* BASE_CLOCKSOURCE_H */
