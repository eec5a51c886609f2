// SPDX-License-Identifier: BSD-2-Clause
/* Whether to keep stacks is settled as BPF is loaded, which is before capture reads any file. */
#include "cli/live/probeless.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <tracer/probes.h>

#include "target/command.h"

static int is_own(const struct tracer_probe *probe, void *ctx)
{
	(void)ctx;
	return probe->kind != TRACER_PROBE_USDT;
}

static int file_has_own(int fd, const char *path, void *ctx)
{
	char link[32];
	TRACER_OPTS(tracer_list_opts, opts, .path = link);
	int found;

	(void)path;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	found = tracer_list(&opts, is_own, ctx, NULL) > 0;
	close(fd);
	return found;
}

bool targets_are_probeless(const struct tracer_attach_opts *opts)
{
	if (opts->usdts || opts->spans || opts->funcs ||
	    (opts->profiles && strcmp(*opts->profiles, "none") != 0))
		return false;
	for (size_t i = 0; i < opts->nr_pids; i++) {
		TRACER_OPTS(tracer_list_opts, process, .pid = opts->pids[i]);

		if (tracer_list(&process, is_own, NULL, NULL) > 0)
			return false;
	}
	return opts->nr_pids || !opts->argv ||
	       command_each_file(opts->argv, file_has_own, NULL) <= 0;
}
