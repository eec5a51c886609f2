/* SPDX-License-Identifier: BSD-2-Clause */
/* What libplugin.so exports, as "plugin". */
#ifndef TARGETS_PLUGIN_H
#define TARGETS_PLUGIN_H

#include <stdbool.h>

struct plugin {
	/* A span "plugin" around @inside, which may be NULL. */
	void (*call)(const char *who, void (*inside)(void));
	/* Ends the span "handed-over". */
	void (*end_span)(void);
	bool (*traced)(void);
};

#endif /* TARGETS_PLUGIN_H */
