/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The memory that watch shares with the publisher, its unprivileged process on the network.
 *
 *	watch --writes--> struct board: metrics, a queue of traces --reads--> publisher
 *	watch <--reads--- struct receipts: how far it has sent <-----writes-- publisher
 *
 * Watch takes no lock and sends no message, so nothing that the publisher does can hold it up.
 */
#ifndef TELEMETRY_BOARD_H
#define TELEMETRY_BOARD_H

#include "base/time_category.h"
#include "base/util.h"

#define MAX_SERIES 500
#define MAX_EXEMPLARS 64
/* More than one cursor has, since the settings can change. */
#define MAX_COUNTER_NAMES (2 * TRACER_MAX_COUNTERS)
#define NR_LOSS_CAUSES (TRACER_LOSS_PROBES_OFF + 1)
#define LABEL_BYTES 608
#define QUEUE_BYTES (4 * MIB)

/* The last is +Inf. Each bound is at least twice the one before. */
#define NR_BUCKETS 26

static inline uint64_t bucket_bound_ns(unsigned int bucket)
{
	static const uint64_t tenths[] = { 10, 25, 50 };
	uint64_t ns = NS_PER_US / 10 * tenths[bucket % ARRAY_SIZE(tenths)];

	for (size_t decade = 0; decade < bucket / ARRAY_SIZE(tenths); decade++)
		ns *= 10;
	return bucket == NR_BUCKETS - 1 ? UINT64_MAX : ns;
}

/* Labels are valid UTF-8, with no control character. */
struct series {
	uint64_t buckets[NR_BUCKETS];	      /* not cumulative */
	uint64_t time_ns[NR_TIME_CATEGORIES]; /* as time_split() gives it */
	uint64_t nr_incomplete;
	uint64_t untraced_ns; /* these two are the overhead budget's, in a series with no op */
	uint64_t from_sockets_ns;
	uint64_t counters[MAX_COUNTER_NAMES];
	uint64_t nr_readings[MAX_COUNTER_NAMES];
	uint64_t serial; /* never used again; 0 in a free one */
	char span[LABEL_BYTES];
	char op[LABEL_BYTES];
};

struct exemplar {
	uint64_t series_serial;
	uint64_t dur_ns;
	uint64_t at_ns; /* CLOCK_REALTIME */
	/* OpenMetrics allows its labels 128 characters. */
	char incident[120];
};

/* About watch itself. */
struct health {
	uint64_t started_at_ns; /* CLOCK_REALTIME */
	uint64_t caught_up_ns;	/* events from before this have been counted */
	uint64_t nr_targets;
	uint64_t nr_events;
	uint64_t nr_sched_events;
	uint64_t nr_incidents;
	uint64_t nr_gaps[NR_LOSS_CAUSES];
	uint64_t nr_lost_events[NR_LOSS_CAUSES];
	uint64_t nr_unlabelled; /* spans whose name or op found no room */
	uint64_t cpu_ns;
	uint64_t resident_bytes;
	uint64_t probe_cost_ns; /* or TRACER_UNKNOWN */
};

/* A reader copies it word by word, and again unless @sequence was even and stayed the same. */
struct metrics_board {
	uint64_t sequence;  /* counts go up without it; all else changes while it is odd */
	uint64_t nr_series; /* including free ones */
	struct health health;
	char counter_names[MAX_COUNTER_NAMES][64];
	struct exemplar exemplars[MAX_EXEMPLARS]; /* the next is at health.nr_incidents */
	struct series series[MAX_SERIES];
};

/* In the queue, before the bytes of each trace. */
struct trace_header {
	uint32_t size;
	uint32_t nr_spans;
};

struct trace_queue {
	uint64_t head;	      /* the bytes that were ever put in */
	uint64_t nr_spans;    /* likewise */
	uint64_t nr_shut_out; /* spans that found no room */
	uint8_t bytes[QUEUE_BYTES];
};

struct board {
	bool listens;
	char otlp_url[4096]; /* or empty; in a command line all could read its password */
	struct metrics_board metrics;
	struct trace_queue queue;
};

/* Watch does not trust these. */
struct receipts {
	uint64_t tail;
	uint64_t nr_sent; /* these three count spans */
	uint64_t nr_rejected;
	uint64_t nr_expired;
	uint64_t nr_failed_posts;
};

/* Each word has one writer, so it needs no atomic addition. */
static inline uint64_t shared_get(const uint64_t *word)
{
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static inline void shared_set(uint64_t *word, uint64_t value)
{
	__atomic_store_n(word, value, __ATOMIC_RELEASE);
}

static inline void shared_add(uint64_t *word, uint64_t more)
{
	__atomic_store_n(word, *word + more, __ATOMIC_RELAXED);
}

#endif /* TELEMETRY_BOARD_H */
