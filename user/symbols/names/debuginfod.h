/* SPDX-License-Identifier: BSD-2-Clause */
/* Debug files from the servers in DEBUGINFOD_URLS, for a user who has asked for that. */
#ifndef SYMBOLS_NAMES_DEBUGINFOD_H
#define SYMBOLS_NAMES_DEBUGINFOD_H

#include <tracer/event.h>

#include "base/error.h"

/* Zeroed is closed. */
struct debuginfod {
	const struct notifier *notifier;
	bool has_warned;
	void *client;
	struct {
		void *(*begin)(void);
		int (*find)(void *client, const uint8_t *build_id, int size, char **path);
		void (*end)(void *client);
	} lib;
};

int debuginfod_open(struct debuginfod *debuginfod, const struct notifier *notifier,
		    struct tracer_error *error);
void debuginfod_close(struct debuginfod *debuginfod);
/* Returns a descriptor or -errno. It warns of the first failure that is not "no such file". */
int debuginfod_fetch(struct debuginfod *debuginfod, const struct tracer_binary *binary);

#endif /* SYMBOLS_NAMES_DEBUGINFOD_H */
