// SPDX-License-Identifier: BSD-2-Clause
/* libdebuginfod is loaded on request, as libdw loads it: it brings curl and some thirty others. */
#include "symbols/names/debuginfod.h"

#include <stdlib.h>
#include <string.h>

#include "base/library.h"

#define LIBRARY "libdebuginfod.so.1"

int debuginfod_open(struct debuginfod *debuginfod, const struct notifier *notifier,
		    struct tracer_error *error)
{
	static const char *const names[] = { "debuginfod_begin", "debuginfod_find_debuginfo",
					     "debuginfod_end", NULL };
	const struct library library = { LIBRARY, "debuginfod",
					 "libdebuginfod1, or elfutils-debuginfod-client", names };
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!urls || !urls[strspn(urls, " ")]) {
		error_set(error, EINVAL, "there is no debuginfod server to ask");
		error_remedy(error, "set DEBUGINFOD_URLS to the address of your distribution's");
		return -EINVAL;
	}
	if (library_load(&library, &debuginfod->lib, error))
		return -ELIBACC;
	debuginfod->notifier = notifier;
	debuginfod->client = debuginfod->lib.begin();
	return debuginfod->client ? 0 : error_system(error, ELIBBAD, "cannot start " LIBRARY);
}

void debuginfod_close(struct debuginfod *debuginfod)
{
	if (debuginfod->client)
		debuginfod->lib.end(debuginfod->client);
}

int debuginfod_fetch(struct debuginfod *debuginfod, const struct tracer_binary *binary)
{
	int fd = debuginfod->lib.find(debuginfod->client, binary->build_id,
				      (int)binary->build_id_bytes, NULL);

	if (fd < 0 && fd != -ENOENT && !debuginfod->has_warned) {
		notify_warning(
			debuginfod->notifier,
			"debuginfod failed (%s), so some frames may lack names; see DEBUGINFOD_URLS",
			strerror(-fd));
		debuginfod->has_warned = true;
	}
	return fd;
}
