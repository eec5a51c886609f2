// SPDX-License-Identifier: BSD-2-Clause
/* Moments in a trace, as --from takes them and as logs give them. */
#include <time.h>

#include "report/phrase/phrase.h"

struct phrase phrase_offset(const struct tail *tail, uint64_t ts_ns)
{
	uint64_t us = (ts_ns - min_u64(ts_ns, tail->start_ns)) / NS_PER_US;
	struct phrase phrase = { "" };

	phrase_add(&phrase, "%llu.%06llus", us / 1000000ULL, us % 1000000ULL);
	return phrase;
}

static uint64_t realtime_ns(const struct tail *tail, uint64_t ts_ns)
{
	return tail->started_at_ns + ts_ns - tail->start_ns;
}

static bool local_time(const struct tail *tail, uint64_t ts_ns, struct tm *local)
{
	time_t seconds = (time_t)(realtime_ns(tail, ts_ns) / NS_PER_S);

	return tail->started_at_ns && localtime_r(&seconds, local);
}

struct phrase phrase_clock(const struct tail *tail, uint64_t ts_ns)
{
	struct phrase phrase = { "" };
	struct tm local;

	if (!local_time(tail, ts_ns, &local))
		return phrase_offset(tail, ts_ns);
	strftime(phrase.s, sizeof(phrase.s), "%T", &local);
	phrase_add(&phrase, ".%03u",
		   (unsigned int)(realtime_ns(tail, ts_ns) % NS_PER_S / NS_PER_MS));
	return phrase;
}

struct phrase phrase_date(const struct tail *tail, uint64_t ts_ns)
{
	struct phrase phrase = { "" };
	struct tm local;

	if (local_time(tail, ts_ns, &local))
		strftime(phrase.s, sizeof(phrase.s), "%F %Z", &local);
	return phrase;
}

struct phrase phrase_moment(const struct tail *tail, uint64_t ts_ns)
{
	struct phrase phrase = phrase_clock(tail, ts_ns);

	if (*phrase_date(tail, ts_ns).s)
		phrase_add(&phrase, " (%s into the trace)", phrase_offset(tail, ts_ns).s);
	return phrase;
}

struct phrase phrase_timestamp(const struct tail *tail, uint64_t ts_ns)
{
	struct phrase phrase = { "" };
	struct tm local;
	char zone[16];

	if (!local_time(tail, ts_ns, &local) || !strftime(zone, sizeof(zone), "%z", &local))
		return phrase;
	strftime(phrase.s, sizeof(phrase.s), "%FT%T", &local);
	phrase_add(&phrase, ".%06u%.3s:%.2s",
		   (unsigned int)(realtime_ns(tail, ts_ns) % NS_PER_S / NS_PER_US), zone, zone + 3);
	return phrase;
}

struct phrase phrase_period(const struct tail *tail, const struct tail_explanation *explanation)
{
	const struct tail_period *period = &explanation->period;
	struct phrase from = phrase_moment(tail, period->from_ns);
	struct phrase to = phrase_moment(tail, period->to_ns);
	const char *outside = "at other times";
	struct phrase phrase = { "" };

	if (!period->count || explanation->verdict != TAIL_EXPLAINED)
		return phrase;
	if (period->to_end) {
		phrase_add(&phrase, "From %s on", from.s);
		outside = "before then";
	} else if (period->from_start) {
		phrase_add(&phrase, "Until %s", to.s);
		outside = "after that";
	} else {
		phrase_add(&phrase, "From %s to %s", from.s, to.s);
	}
	phrase_add(&phrase, ", %s of %s ", text_count(period->slow).s, text_count(period->count).s);
	if (period->slow + period->slow_outside == explanation->slow_count)
		phrase_add(&phrase, "were slow");
	else
		phrase_add(&phrase, "took over %s", text_duration(period->above_ns).s);
	phrase_add(&phrase, "; %s, %s of %s.", outside, text_count(period->slow_outside).s,
		   text_count(period->count_outside).s);
	return phrase;
}
