// SPDX-License-Identifier: BSD-2-Clause
/* Telling news from more of the same. */
#include "incident/storm.h"

#define MINUTE_NS (60 * NS_PER_S)
/* A storm that lasts gets another incident this often. */
#define REMINDER_NS (15 * MINUTE_NS)
#define MUCH_WORSE 4

struct rate {
	uint64_t burst;
	uint64_t interval_ns;
};

/* Whoever gives a trigger has asked for what it finds. */
static struct rate rate_for(bool learned)
{
	return learned ? (struct rate){ 10, 10 * MINUTE_NS } : (struct rate){ 60, MINUTE_NS };
}

static bool has_passed(const struct storm *storm, const struct moment *moment)
{
	return !storm->last_ns || moment->until_ns > storm->last_ns + STORM_QUIET_NS;
}

static bool knows_name(const struct storm *storm, uint32_t name_id)
{
	for (size_t i = 0; i < storm->nr_names; i++)
		if (storm->names[i] == name_id)
			return true;
	return storm->nr_names == STORM_MAX_NAMES;
}

/* Crashes go by a name that no span has. */
static uint32_t name_of(const struct moment *moment)
{
	return moment->kind == MOMENT_SLOW ? moment->name_id : TRACER_NO_NAME;
}

static uint64_t slowness_ns(const struct moment *moment)
{
	return moment->kind == MOMENT_SLOW ? moment->until_ns - moment->start_ns : 0;
}

bool storm_wants_incident(const struct storm *storm, const struct moment *moment, uint64_t now_ns,
			  bool learned)
{
	struct rate rate = rate_for(learned);

	if (moment->kind == MOMENT_ASKED_FOR || slowness_ns(moment) / MUCH_WORSE > storm->worst_ns)
		return true;
	if (storm->paid_until_ns > now_ns + (rate.burst - 1) * rate.interval_ns)
		return false;
	return has_passed(storm, moment) || !knows_name(storm, name_of(moment)) ||
	       now_ns > storm->incident_ns + REMINDER_NS;
}

void storm_note_incident(struct storm *storm, uint64_t now_ns, bool learned)
{
	struct rate rate = rate_for(learned);

	storm->incident_ns = now_ns;
	storm->paid_until_ns = min_u64(max_u64(storm->paid_until_ns, now_ns) + rate.interval_ns,
				       now_ns + rate.burst * rate.interval_ns);
}

void storm_note_moment(struct storm *storm, const struct moment *moment, uint64_t now_ns,
		       bool recorded)
{
	if (moment->kind == MOMENT_ASKED_FOR)
		return;
	if (has_passed(storm, moment)) {
		storm->nr_names = 0;
		if (recorded && moment->kind == MOMENT_SLOW)
			storm->worst_ns = 0;
	}
	storm->last_ns = max_u64(storm->last_ns, now_ns);
	if (!recorded)
		return;
	storm->worst_ns = max_u64(storm->worst_ns, slowness_ns(moment));
	if (!knows_name(storm, name_of(moment)))
		storm->names[storm->nr_names++] = name_of(moment);
}
