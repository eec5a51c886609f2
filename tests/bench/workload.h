/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The work that every tracer gets. The file that includes this defines SPAN() and COUNTED_SPAN(),
 * each a span around the statement that it is given, and may add kinds of its own in OWN_KINDS.
 *
 * The program prints "ready", then answers each line "KIND EVENTS [THREADS [EVENTS_A_SECOND]]" with
 * "CPU_NS WALL_NS": what an event took of the threads' own CPU time, and of the wall clock.
 */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <math.h>

#include "base/util.h"
#include "targets/target.h"

#define BARRIER() __asm__ volatile("" ::: "memory")
#define FOUR_TIMES(statement) statement statement statement statement
#define NOINLINE __attribute__((noinline))
/* The events of one burst, in a run at a set rate. */
#define PACED_EVENTS 10000

#ifndef OWN_KINDS
#define OWN_KINDS
#endif

struct kind {
	const char *name;
	void (*run)(uint64_t events);
};

struct job {
	const struct kind *kind;
	uint64_t events; /* for each thread */
	double ns_per_burst;
	uint64_t turns;
	uint64_t cpu_ns;
	pthread_barrier_t all_there;
};

/* Unrolled, since an idle probe costs less than a turn of the loop. */
static NOINLINE void spans(uint64_t events)
{
	for (uint64_t i = 0; i < events; i += 8) {
		FOUR_TIMES({ SPAN(BARRIER()); })
	}
}

static NOINLINE void counted_spans(uint64_t events)
{
	for (uint64_t i = 0; i < events; i += 2) {
		COUNTED_SPAN(BARRIER());
	}
}

/* Exponential gaps, which leave a compressor the least to find. */
static void random_gap(uint64_t *next_ns, unsigned short seed[3])
{
	*next_ns += (uint64_t)(-log(1 - erand48(seed)) * NS_PER_US + 0.5);
	while (monotonic_ns() < *next_ns)
		continue;
}

static void spans_with_gaps(uint64_t events)
{
	unsigned short seed[3] = { 1, 2, 3 };
	uint64_t next_ns = monotonic_ns();

	for (uint64_t i = 0; i < events; i += 2) {
		random_gap(&next_ns, seed);
		SPAN(random_gap(&next_ns, seed));
		/* Catching up after a preemption would make a run of short gaps. */
		next_ns = max_u64(next_ns, monotonic_ns() - NS_PER_US);
	}
}

static const struct kind kinds[] = {
	{ "span", spans }, { "counted", counted_spans }, { "gaps", spans_with_gaps }, OWN_KINDS
};

static void run_timed(struct job *job, uint64_t events)
{
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	job->kind->run(events);
	__atomic_add_fetch(&job->cpu_ns, clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns,
			   __ATOMIC_RELAXED);
}

/* The threads take turns at a burst, and sleep in between. */
static void run_paced(struct job *job)
{
	uint64_t start_ns = monotonic_ns();

	for (uint64_t done = 0; done < job->events; done += PACED_EVENTS) {
		uint64_t turn = __atomic_fetch_add(&job->turns, 1, __ATOMIC_RELAXED);
		uint64_t due_ns = start_ns + (uint64_t)((double)turn * job->ns_per_burst);
		struct timespec due = { (time_t)(due_ns / NS_PER_S), (long)(due_ns % NS_PER_S) };

		if (due_ns > monotonic_ns())
			clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
		run_timed(job, min_u64(PACED_EVENTS, job->events - done));
	}
}

static void *work(void *arg)
{
	struct job *job = (struct job *)arg;

	pthread_barrier_wait(&job->all_there);
	if (job->ns_per_burst > 0)
		run_paced(job);
	else
		run_timed(job, job->events);
	pthread_barrier_wait(&job->all_there);
	return NULL;
}

static void run_job(struct job *job, unsigned long nr_threads)
{
	pthread_t *threads = (pthread_t *)calloc(nr_threads, sizeof(*threads));
	double events = (double)job->events * (double)nr_threads;
	uint64_t start_ns = monotonic_ns();

	must(threads && !pthread_barrier_init(&job->all_there, NULL, (unsigned int)nr_threads));
	for (unsigned long i = 1; i < nr_threads; i++)
		threads[i] = thread_start(work, job);
	work(job);
	for (unsigned long i = 1; i < nr_threads; i++)
		thread_join(threads[i]);
	say("%.5f %.5f", (double)job->cpu_ns / events,
	    (double)(monotonic_ns() - start_ns) / events);
	pthread_barrier_destroy(&job->all_there);
	free(threads);
}

int main(void)
{
	char line[128];

	say("ready");
	while (fgets(line, sizeof(line), stdin)) {
		char *rest = line + strcspn(line, " ");
		unsigned long nr_threads;
		struct job job;
		double rate;

		memset(&job, 0, sizeof(job));
		must(*rest);
		*rest++ = '\0';
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
			job.kind = strcmp(kinds[i].name, line) ? job.kind : &kinds[i];
		job.events = strtoull(rest, &rest, 10);
		nr_threads = max_u64(strtoul(rest, &rest, 10), 1);
		rate = strtod(rest, NULL);
		job.events /= nr_threads;
		job.ns_per_burst = rate > 0 ? 1e9 * PACED_EVENTS / rate : 0;
		must(job.kind && job.events);
		run_job(&job, nr_threads);
	}
	return 0;
}

#endif /* BENCH_WORKLOAD_H */
