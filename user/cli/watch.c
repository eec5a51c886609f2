// SPDX-License-Identifier: BSD-2-Clause
/* tracer watch: trace for weeks, and keep each slow moment with its explanation. */
#include "cli/commands.h"
#include "cli/watch/loop.h"
#include "cli/watch/settings.h"

static int parse_address(const char *text, void *dest, struct tracer_error *error)
{
	return address_parse(text, dest, error);
}

#define AT(member) offsetof(struct watch_args, member)

/* clang-format off */
static const struct cli_option options[] = {
	{ "dir", 0, "DIR", parse_string, AT(dir), "the folder for incidents" },
	{ "trigger", 0, "SPAN=TIME", parse_trigger, AT(trace.keep.triggers),
	  "what is slow; else learned. May repeat" },
	{ "max-size", 0, "SIZE", parse_size, AT(trace.keep.max_bytes),
	  "of all incidents, beyond which the oldest go; 1G" },
	{ "exec", 0, "PROGRAM", parse_string, AT(exec),
	  "run it for each, with the JSON on standard input" },
	{ "listen", 0, "ADDRESS:PORT", parse_address, AT(telemetry.listen),
	  "serve /metrics; a bare port is on loopback" },
	{ "otlp", 0, "URL", parse_string, AT(telemetry.otlp_url),
	  "send slow requests to this OTLP/HTTP collector" },
	{ "config", 0, "FILE", parse_string, AT(config),
	  "more options, one to a line; SIGHUP rereads it" },
	{ .name = "output" },
	{ 0 },
};
/* clang-format on */

static int run_watch(const struct invocation *call, struct tracer_error *error)
{
	return watch_run(&watch_command, call, error);
}

const struct command watch_command = {
	.name = "watch",
	.operands = "--dir DIR",
	.summary = "keep each slow moment of a service, explained",
	.options = options,
	.shared_options = tracing_options,
	.args_bytes = sizeof(struct watch_args),
	.run = run_watch,
};
