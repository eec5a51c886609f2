// SPDX-License-Identifier: BSD-2-Clause
/* The words for an incident. docs/watch.md lists the keys of its JSON. */
#include "incident/describe.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "export/details_json.h"
#include "incident/folder.h"
#include "report/explain.h"
#include "report/phrase/phrase.h"

#define MAX_OP_COLUMNS 80

struct timestamp {
	char s[48];
};

static struct timestamp timestamp(const struct incident *incident, uint64_t ts_ns)
{
	uint64_t realtime_ns = ts_ns + (uint64_t)incident->realtime_offset_ns;
	time_t seconds = (time_t)(realtime_ns / NS_PER_S);
	struct timestamp text;
	struct tm utc;
	size_t size =
		strftime(text.s, sizeof(text.s), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));

	snprintf(text.s + size, sizeof(text.s) - size, ".%03uZ",
		 (unsigned int)(realtime_ns / NS_PER_MS % 1000));
	return text;
}

static void add_slowest(struct phrase *phrase, const struct incident *incident)
{
	const struct slowest *slowest = &incident->slowest;
	const char *op = incident_field(incident, "op");
	uint64_t nr_others = incident->nr_slow - (!slowest->open && incident->nr_slow);
	struct buffer shown = { 0 };

	phrase_add(phrase, "%s", text_safe(slowest->span).s);
	if (op && text_append_safe(&shown, op, strlen(op), MAX_OP_COLUMNS) > 0)
		phrase_add(phrase, " (%.*s)", (int)shown.size, (const char *)shown.data);
	buffer_release(&shown);
	phrase_add(phrase, " %s %s, over its %s of %s",
		   slowest->open       ? "was still open after"
		   : slowest->given_up ? "was cut off after"
				       : "took",
		   text_duration(slowest->dur_ns).s,
		   slowest->learned ? "learned threshold" : "trigger",
		   text_duration(slowest->threshold_ns).s);
	if (nr_others)
		phrase_add(phrase, ", with %s more slow %s", text_count(nr_others).s,
			   nr_others == 1 ? "span" : "spans");
}

static struct phrase what_happened(const struct incident *incident)
{
	struct phrase phrase = { "" };

	if (incident->slowest.span)
		add_slowest(&phrase, incident);
	if (incident->crash_signal)
		phrase_add(&phrase, "%spid %d died of signal %d (%s)", *phrase.s ? "; " : "",
			   incident->crashed, incident->crash_signal,
			   strsignal(incident->crash_signal));
	if (incident->asked_for)
		phrase_add(&phrase, "%skept on SIGUSR1", *phrase.s ? "; " : "");
	if (incident->recovered)
		phrase_add(&phrase, "left unfinished by an earlier watch");
	return phrase;
}

/* Its own, since the other slow instances may have had others. */
static const struct tail_cause *main_cause(const struct slowest *slowest, const struct tail *tail)
{
	for (size_t i = 0; slowest->span && tail && i < tail->nr_explanations; i++) {
		const struct tail_explanation *explanation = tail->explanations[i];

		for (uint32_t j = 0; j < explanation->nr_worst; j++)
			if (explanation->worst[j].start_ns == slowest->start_ns &&
			    explanation->worst[j].has_cause)
				return &explanation->worst[j].cause;
	}
	return NULL;
}

/* Where the span that is still open is stuck, if the explanation has it. */
static struct phrase where_stuck(const struct incident *incident, const struct tail *tail)
{
	struct phrase lines[MAX_DETAILS];

	for (size_t i = 0; tail && i < tail->stuck->nr_waiters; i++) {
		const struct waiter *waiter = &tail->stuck->waiters[i];

		/* The first line only says how long it has been open. */
		if (waiter->nr_spans &&
		    (!incident->slowest.tid || waiter->thread.tid == incident->slowest.tid) &&
		    phrase_waiter(tail, waiter, NULL, lines) > 1)
			return lines[1];
	}
	return (struct phrase){ "" };
}

static struct phrase why(const struct incident *incident, const struct findings *findings)
{
	const struct tail_cause *cause = main_cause(&incident->slowest, findings->tail);
	struct phrase phrase = { "" };

	if (incident->slowest.open)
		return where_stuck(incident, findings->tail);
	if (cause)
		phrase_add(&phrase, "%s %s%s", text_percent(cause->share).s,
			   time_categories[cause->category].words, phrase_cause(cause).s);
	return phrase;
}

int incident_line(const struct incident *incident, const struct findings *findings,
		  struct buffer *out)
{
	struct phrase cause = why(incident, findings);
	int err = buffer_printf(out, "%s: %s%s%s", incident->name, what_happened(incident).s,
				*cause.s ? ": " : "", cause.s);

	if (incident->err)
		err |= buffer_printf(out, "; cannot write %s: %s",
				     incident->has_recording ? "its explanation" : "it",
				     strerror(-incident->err));
	return err;
}

int incident_text(const struct incident *incident, const struct findings *findings,
		  struct buffer *out)
{
	const struct slowest *slowest = &incident->slowest;
	int err = buffer_printf(out, "%s: %s\n", incident->name, what_happened(incident).s);

	if (slowest->span)
		err |= buffer_printf(out, "it began at %s\n",
				     timestamp(incident, slowest->start_ns).s);
	if (incident->pid)
		err |= buffer_printf(out, "in process %d%s%s\n", incident->pid,
				     *incident->command ? ": " : "",
				     text_safe(incident->command).s);
	err |= buffer_printf(out, "\n");
	if (findings->tail)
		return err | explain_text(findings->tail, 0, out);
	return err | buffer_printf(out, "There is no explanation: %s\n",
				   text_safe(findings->error.cause).s);
}

static const char *reason_of(const struct incident *incident)
{
	if (incident->crash_signal)
		return "crash";
	if (incident->slowest.span)
		return "slow";
	return incident->asked_for ? "signal" : "recovered";
}

static uint64_t known(uint64_t value)
{
	return value ?: TRACER_UNKNOWN;
}

static void put_slowest(struct json *json, const struct incident *incident)
{
	const struct slowest *slowest = &incident->slowest;

	if (!slowest->span) {
		json_absent(json, "slowest");
		return;
	}
	json_object_begin(json, "slowest");
	json_str(json, "span", slowest->span);
	json_str(json, "began", timestamp(incident, slowest->start_ns).s);
	json_u64(json, "dur_ns", slowest->dur_ns);
	json_str(json, "status",
		 slowest->open	     ? "open"
		 : slowest->given_up ? "incomplete"
				     : "complete");
	json_u64(json, "threshold_ns", slowest->threshold_ns);
	json_bool(json, "learned", slowest->learned);
	json_measured(json, "tid", known((uint64_t)slowest->tid));
	json_object_begin(json, "fields");
	json_details(json, slowest->fields, slowest->nr_fields);
	json_object_end(json);
	json_object_end(json);
}

static void put_incident(struct json *json, const struct incident *incident,
			 const struct findings *findings)
{
	char path[PATH_MAX + sizeof(struct file_name)];
	struct buffer line = { 0 };
	struct utsname host;

	snprintf(path, sizeof(path), "%s/%s", incident->folder->path,
		 folder_file_name(incident->name, INCIDENT_TRACE, false).s);
	json->failed |= incident_line(incident, findings, &line) != 0;
	json_object_begin(json, "incident");
	json_str(json, "name", incident->name);
	json_str(json, "summary", (const char *)line.data);
	json_str(json, "reason", reason_of(incident));
	json_str(json, "time", incident->recovered ? NULL : timestamp(incident, incident->at_ns).s);
	json_str(json, "host", uname(&host) ? NULL : host.nodename);
	json_measured(json, "pid", known((uint64_t)incident->pid));
	json_str(json, "command", *incident->command ? incident->command : NULL);
	json_measured(json, "signal", known((uint64_t)incident->crash_signal));
	json_measured(json, "slow_count", incident->recovered ? TRACER_UNKNOWN : incident->nr_slow);
	put_slowest(json, incident);
	json_str(json, "recording", incident->has_recording ? path : NULL);
	json_str(json, "unexplained", findings->tail ? NULL : findings->error.cause);
	json_object_end(json);
	buffer_release(&line);
}

int incident_json(const struct incident *incident, const struct findings *findings,
		  struct buffer *out)
{
	struct json json = { .out = out, .pretty_depth = 3 };

	json_object_begin(&json, NULL);
	json_u64(&json, "version", 1);
	put_incident(&json, incident, findings);
	if (findings->tail)
		explain_json_members(&json, findings->tail);
	json_object_end(&json);
	return json_finish(&json);
}
