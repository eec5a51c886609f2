// SPDX-License-Identifier: BSD-2-Clause
/* When an incident opens, what joins it, and when its recording ends. */
#include "incident/incidents.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cursor/cursor.h"
#include "cursor/decode.h"
#include "cursor/threads.h"
#include "incident/explainer.h"
#include "incident/storm.h"
#include "incident/usual.h"
#include "record/series.h"
#include "target/proc.h"

#define DEFAULT_MAX_BYTES (1024 * MIB)
#define MAX_RECORDING_BYTES (64 * MIB)
#define MARGIN_NS (100 * NS_PER_MS)
/* Of a storm, or of a span that does not end, the recording has this much. */
#define MAX_RECORDING_NS (5 * NS_PER_S)
/* Nor does a storm's go on for more events than this, each million of which takes long to explain.
 */
#define MAX_STORM_EVENTS 2000000
/* Of a longer span the flight recorder leaves the other threads out, but for the ends. */
#define LONG_SPAN_NS NS_PER_S
/* A frequent span still needs this much time for typical instances to have CPU samples. */
#define MIN_ORDINARY_NS NS_PER_S
/* More than this wait only if the disk has stalled. */
#define MAX_UNFINISHED 64
#define SAY_UNRECORDED_NS (60 * NS_PER_S)

struct incidents {
	struct subscriber subscriber;
	struct tracer_cursor *cursor;
	struct folder *folder;
	struct usual usual;
	struct series *series;
	struct explainer *explainer;
	struct storm storm;
	struct incident *open;
	uint64_t max_bytes;
	uint64_t now_ns;      /* as far as events have been delivered */
	uint64_t last_ns;     /* of the open one's latest moment */
	uint64_t listed_ns;   /* when it asked for the threads that are blocked, or 0 */
	uint64_t first_event; /* the cursor's count as it opened */
	uint64_t named_ms;
	size_t nr_unfinished;
	uint64_t
		nr_unrecorded; /* slow instances in no incident, of which the user is yet to hear */
	uint64_t worst_unrecorded_ns;
	uint64_t said_unrecorded_ns;
	bool out_of_memory;
};

static bool is_live(const struct incidents *incidents)
{
	return tracer_cursor_fd(incidents->cursor) >= 0;
}

static bool learns(const struct incidents *incidents)
{
	return !incidents->usual.triggers.size;
}

/* The clock may be set, or the machine suspended, at any time in the weeks since the start. */
static int64_t realtime_offset_ns(const struct incidents *incidents)
{
	const struct tracer_info *info = tracer_cursor_info(incidents->cursor);

	return (int64_t)(is_live(incidents) ? clock_ns(CLOCK_REALTIME) - monotonic_ns()
					    : info->started_at_ns - info->start_ns);
}

/* Several fit under the cap, unless that would leave too little to explain one. */
static uint64_t recording_bytes(uint64_t max_bytes)
{
	return min_u64(max_u64(max_bytes / 4, min_u64(max_bytes / 2, MIB)), MAX_RECORDING_BYTES);
}

/* These two run on the writer's thread. */
static int write_recording(const void *data, size_t size, void *ctx)
{
	struct incident *incident = ctx;

	if (incident->fd < 0 && !incident->err) {
		incident->fd = folder_create_part(incident->folder, incident->name, INCIDENT_TRACE);
		incident->err = incident->fd < 0 ? incident->fd : 0;
	}
	incident->err = incident->err ?: folder_write(incident->fd, data, size);
	return 0;
}

static void recording_done(void *ctx)
{
	struct incident *incident = ctx;

	explainer_add(incident->owner, incident);
}

/* Not its command line, which may hold secrets, and to read which takes its mmap lock. */
static void set_process(const struct incidents *incidents, struct incident *incident,
			const struct moment *moment)
{
	const struct batch_header first = { .pid = (uint32_t)moment->pid,
					    .tid = (uint32_t)moment->pid };
	const struct tracer_thread *thread =
		cursor_find_thread(incidents->cursor, batch_thread_key(&first));
	char *command = incident->command;
	ssize_t size;

	if (!moment->pid || moment->pid == incident->pid)
		return;
	incident->pid = moment->pid;
	snprintf(command, sizeof(incident->command), "%s", thread ? thread->name : "");
	if (*command || !is_live(incidents))
		return;
	size = read_text(command, sizeof(incident->command), "/proc/%d/comm", moment->pid);
	command[size > 0 ? size - 1 : 0] = '\0';
}

static void open_incident(struct incidents *incidents, const struct moment *moment)
{
	struct incident *incident = incident_new(incidents->folder);
	struct series_start start = {
		.ordinary_from_ns = sub_or_zero(moment->start_ns, MIN_ORDINARY_NS),
		.needed_from_ns = sub_or_zero(moment->start_ns, MARGIN_NS),
		.realtime_offset_ns = realtime_offset_ns(incidents),
	};
	uint64_t realtime_ns = incidents->now_ns + (uint64_t)start.realtime_offset_ns;

	incidents->out_of_memory |= !incident;
	if (!incident)
		return;
	incidents->named_ms =
		realtime_ns / NS_PER_MS + (realtime_ns / NS_PER_MS == incidents->named_ms);
	incident_set_name(incident, incidents->named_ms * NS_PER_MS);
	incident->realtime_offset_ns = start.realtime_offset_ns;
	incident->at_ns = incidents->now_ns;
	incident->owner = incidents->explainer;
	set_process(incidents, incident, moment);
	start.target = incident->command;
	if (moment->kind == MOMENT_SLOW)
		start.ordinary_from_ns =
			min_u64(start.ordinary_from_ns,
				usual_enough_since_ns(&incidents->usual, moment->name_id));
	series_begin_file(
		incidents->series,
		&(struct writer_file){ { sizeof(struct tracer_sink), write_recording, incident },
				       recording_bytes(incidents->max_bytes),
				       recording_done },
		&start);
	storm_note_incident(&incidents->storm, incidents->now_ns, learns(incidents));
	incidents->open = incident;
	incidents->first_event = tracer_cursor_info(incidents->cursor)->events;
	incidents->nr_unfinished++;
}

/* One that is still open has grown since it was last looked at. */
static uint64_t slowest_so_far_ns(const struct incidents *incidents)
{
	const struct slowest *slowest = &incidents->open->slowest;

	return slowest->open ? sub_or_zero(incidents->now_ns, slowest->start_ns) : slowest->dur_ns;
}

static bool is_slowest(const struct incidents *incidents, const struct moment *moment)
{
	const struct slowest *slowest = &incidents->open->slowest;

	if (slowest->open && !moment->open && moment->start_ns == slowest->start_ns)
		return true;
	return !slowest->span || moment->until_ns - moment->start_ns > slowest_so_far_ns(incidents);
}

static void join(struct incidents *incidents, const struct moment *moment)
{
	struct incident *incident = incidents->open;

	incidents->last_ns = incidents->now_ns;
	incident->asked_for |= moment->kind == MOMENT_ASKED_FOR;
	if (moment->kind == MOMENT_CRASH && !incident->crashed) {
		incident->crashed = moment->pid;
		incident->crash_signal = moment->signal;
	}
	if (moment->kind != MOMENT_SLOW)
		return;
	incident->nr_slow += !moment->open;
	if (!is_slowest(incidents, moment))
		return;
	incidents->out_of_memory |= incident_set_slowest(incident, incidents->cursor, moment) != 0;
	incident->slowest.threshold_ns = usual_limit_ns(&incidents->usual, moment->name_id);
	incident->slowest.learned = learns(incidents);
	set_process(incidents, incident, moment);
}

/* Whether it is about what is going on at its end. */
static bool may_be_stuck(const struct incident *incident)
{
	return incident->slowest.open || incident->asked_for;
}

static void close_incident(struct incidents *incidents)
{
	struct incident *incident = incidents->open;
	struct slowest *slowest = &incident->slowest;

	slowest->dur_ns = slowest_so_far_ns(incidents);
	if (may_be_stuck(incident) || slowest->dur_ns > LONG_SPAN_NS)
		series_fill_file(incidents->series,
				 slowest->span ? slowest->start_ns : incident->at_ns,
				 incidents->now_ns);
	incidents->open = NULL;
	incidents->listed_ns = 0;
	series_end_file(incidents->series);
}

static bool is_over(const struct incidents *incidents)
{
	const struct incident *incident = incidents->open;
	uint64_t nr_events = tracer_cursor_info(incidents->cursor)->events - incidents->first_event;

	if (incidents->now_ns > incident->at_ns + MAX_RECORDING_NS)
		return true;
	if (incident->slowest.open)
		return false;
	return incidents->now_ns > incidents->last_ns + STORM_QUIET_NS ||
	       (nr_events > MAX_STORM_EVENTS && incidents->now_ns > incident->at_ns + MARGIN_NS);
}

/* A block has its stacks only once it ends, so those that go on are asked for, and waited for. */
static void close_if_over(struct incidents *incidents)
{
	if (!incidents->open || !is_over(incidents))
		return;
	if (may_be_stuck(incidents->open) && is_live(incidents) && !incidents->listed_ns) {
		incidents->out_of_memory |=
			sources_list_blocked(cursor_decoder(incidents->cursor)->sources) != 0;
		incidents->listed_ns = monotonic_ns();
	}
	if (incidents->now_ns > incidents->listed_ns)
		close_incident(incidents);
}

static void on_moment(const struct moment *moment, void *ctx)
{
	struct incidents *incidents = ctx;

	incidents->now_ns = max_u64(incidents->now_ns, moment->until_ns);
	if (incidents->open && !may_be_stuck(incidents->open))
		close_if_over(incidents);
	if (!incidents->open && incidents->nr_unfinished < MAX_UNFINISHED &&
	    storm_wants_incident(&incidents->storm, moment, incidents->now_ns, learns(incidents)))
		open_incident(incidents, moment);
	storm_note_moment(&incidents->storm, moment, incidents->now_ns, incidents->open);
	if (incidents->open) {
		join(incidents, moment);
	} else if (moment->kind == MOMENT_SLOW && !moment->open) {
		incidents->nr_unrecorded++;
		incidents->worst_unrecorded_ns = max_u64(incidents->worst_unrecorded_ns,
							 moment->until_ns - moment->start_ns);
	}
}

static void say_unrecorded(struct incidents *incidents)
{
	if (!incidents->nr_unrecorded)
		return;
	notify_info(&cursor_sink(incidents->cursor)->notifier,
		    "slow spans that came too soon after others to be recorded: %s, of up to %s",
		    text_count(incidents->nr_unrecorded).s,
		    text_duration(incidents->worst_unrecorded_ns).s);
	incidents->nr_unrecorded = incidents->worst_unrecorded_ns = 0;
	incidents->said_unrecorded_ns = incidents->now_ns;
}

static void on_polled(struct subscriber *self, uint64_t delivered_ns)
{
	struct incidents *incidents = container_of(self, struct incidents, subscriber);

	incidents->now_ns = max_u64(incidents->now_ns, delivered_ns);
	series_tick(incidents->series, delivered_ns, tracer_cursor_done(incidents->cursor));
	close_if_over(incidents);
	if (incidents->now_ns > incidents->storm.last_ns + STORM_QUIET_NS &&
	    incidents->now_ns > incidents->said_unrecorded_ns + SAY_UNRECORDED_NS)
		say_unrecorded(incidents);
}

static uint64_t limit_ns(uint32_t name_id, void *ctx)
{
	return usual_limit_ns(&((struct incidents *)ctx)->usual, name_id);
}

static int recover(const char *name, void *ctx)
{
	struct incidents *incidents = ctx;
	struct incident *incident = incident_new(incidents->folder);

	if (!incident)
		return -ENOMEM;
	snprintf(incident->name, sizeof(incident->name), "%s", name);
	incident->recovered = true;
	explainer_add(incidents->explainer, incident);
	return 0;
}

int incidents_configure(struct incidents *incidents, const struct incident_settings *settings,
			struct tracer_error *error)
{
	int err = usual_set_triggers(&incidents->usual, settings->triggers, settings->nr_triggers,
				     error);

	if (err)
		return err;
	incidents->max_bytes = settings->max_bytes ?: DEFAULT_MAX_BYTES;
	explainer_set_cap(incidents->explainer, incidents->max_bytes);
	flight_set_shortest(series_flight(incidents->series), usual_shortest_ns(&incidents->usual));
	return 0;
}

static int start(struct incidents *incidents, int nice, struct tracer_error *error)
{
	static const struct subscriber_ops ops = { .polled = on_polled };
	const struct flight_opts flight = { .limit_ns = limit_ns,
					    .on_moment = on_moment,
					    .ctx = incidents,
					    .margin_ns = MARGIN_NS };
	int err;

	usual_subscribe(&incidents->usual, incidents->cursor);
	incidents->series = series_new(incidents->cursor, &flight);
	incidents->explainer = incidents->series ? explainer_new(nice) : NULL;
	if (!incidents->explainer)
		return error_system(error, errno, "cannot start to record incidents");
	incidents->subscriber.ops = &ops;
	cursor_subscribe(incidents->cursor, &incidents->subscriber);
	err = folder_each_unfinished(incidents->folder, recover, incidents);
	return err ? error_system(error, err, "cannot read %s", incidents->folder->path) : 0;
}

struct incidents *incidents_new(struct tracer_cursor *cursor, struct folder *folder, int nice,
				struct tracer_error *error)
{
	struct incidents *incidents = calloc(1, sizeof(*incidents));

	if (!incidents) {
		error_no_memory(error);
		return NULL;
	}
	incidents->cursor = cursor;
	incidents->folder = folder;
	if (!start(incidents, nice, error))
		return incidents;
	incidents_free(incidents);
	return NULL;
}

void incidents_stop(struct incidents *incidents)
{
	if (incidents->open)
		close_incident(incidents);
	say_unrecorded(incidents);
	subscriber_cancel(&incidents->subscriber);
	series_free(incidents->series);
	incidents->series = NULL;
}

void incidents_finish(struct incidents *incidents)
{
	incidents_stop(incidents);
	if (incidents->explainer)
		explainer_finish(incidents->explainer);
}

void incidents_free(struct incidents *incidents)
{
	if (!incidents)
		return;
	incidents_finish(incidents);
	explainer_free(incidents->explainer);
	usual_release(&incidents->usual);
	free(incidents);
}

struct incident *incidents_take(struct incidents *incidents)
{
	struct incident *incident = explainer_take(incidents->explainer);

	incidents->nr_unfinished -= incident && !incident->recovered;
	return incident;
}

void incidents_keep_now(struct incidents *incidents)
{
	flight_keep_moment(series_flight(incidents->series), incidents->now_ns);
}

uint64_t incidents_threshold_ns(struct incidents *incidents, uint32_t name_id)
{
	uint64_t ns = usual_limit_ns(&incidents->usual, name_id);

	return ns == UNWATCHED ? 0 : ns;
}

int incidents_status(const struct incidents *incidents)
{
	if (incidents->out_of_memory || incidents->usual.out_of_memory)
		return -ENOMEM;
	return incidents->series ? series_status(incidents->series) : 0;
}
