// SPDX-License-Identifier: BSD-2-Clause
/* tracer check: what works on this machine and target, and how to mend what does not. */
#include <tracer/probes.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/messages/message.h"
#include "cli/output/output.h"

#define JSON_VERSION 1

struct check_args {
	bool json;
};

/* clang-format off */
static const struct cli_option options[] = {
	{ "json", 0, NULL, parse_flag, offsetof(struct check_args, json), "the findings as JSON" },
	{ 0 },
};
/* clang-format on */

struct findings {
	struct buffer text;
	struct json json;
	bool as_json;
	bool any_failed;
	bool out_of_memory;
};

static int on_finding(const struct tracer_finding *finding, void *ctx)
{
	static const char *const statuses[] = {
		[TRACER_FINDING_OK] = "ok",
		[TRACER_FINDING_LIMITED] = "limited",
		[TRACER_FINDING_FAILED] = "failed",
		[TRACER_FINDING_UNKNOWN] = "unknown",
	};
	struct findings *findings = ctx;
	struct json *json = &findings->json;

	findings->any_failed |= finding->status == TRACER_FINDING_FAILED;
	if (findings->as_json) {
		json_object_begin(json, NULL);
		json_str(json, "name", finding->topic);
		json_str(json, "status", statuses[finding->status]);
		json_str(json, "detail", finding->detail);
		json_str(json, "remedy", *finding->remedy ? finding->remedy : NULL);
		json_object_end(json);
	} else if (buffer_printf(&findings->text, "%-8s %-13s %s\n", statuses[finding->status],
				 finding->topic, text_safe(finding->detail).s) ||
		   (*finding->remedy && buffer_printf(&findings->text, "%22s -> %s\n", "",
						      text_safe(finding->remedy).s))) {
		findings->out_of_memory = true;
	}
	return 0;
}

static int run_check(const struct invocation *call, struct tracer_error *error)
{
	TRACER_OPTS(tracer_check_opts, opts);
	const struct check_args *args = call->args;
	struct findings findings = { .json = { .out = &findings.text, .pretty_depth = 2 },
				     .as_json = args->json };
	int err;

	if (call->nr_operands && parse_pid(call->operands[0], &opts.pid, error))
		return -EINVAL;
	if (args->json) {
		json_object_begin(&findings.json, NULL);
		json_u64(&findings.json, "version", JSON_VERSION);
		json_array_begin(&findings.json, "findings");
	}
	err = tracer_check(&opts, on_finding, &findings, error);
	if (args->json) {
		json_array_end(&findings.json);
		json_bool(&findings.json, "ok", !findings.any_failed);
		json_object_end(&findings.json);
		findings.out_of_memory = json_finish(&findings.json);
	}
	if (!err)
		err = findings.out_of_memory ? error_no_memory(error)
					     : output_print(&findings.text, error);
	buffer_release(&findings.text);
	return err ? err : findings.any_failed ? STATUS_FAILURE : STATUS_OK;
}

const struct command check_command = {
	.name = "check",
	.operands = "[PID]",
	.summary = "say what works here, and how to mend what does not",
	.options = options,
	.args_bytes = sizeof(struct check_args),
	.max_operands = 1,
	.run = run_check,
};
