// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: hotspots CAUSE REQUESTS
 *
 * A server with no frame pointers, in which one request in a hundred spends 10 ms of CPU time on
 * CAUSE, or waits for a thread that does. With "nothing", all requests are alike. Where it may, it
 * runs in the real-time class, so that the machine's other work delays it as little as possible.
 */
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <time.h>

#include <tracer/probe.h>

#include "targets/target.h"

#define PLANTED_NS 10000000
#define PAGE 4096UL
#define PAGES 512
#define FUNCTION static __attribute__((noinline))

static const char *cause;
static pthread_mutex_t store = PTHREAD_MUTEX_INITIALIZER;
static sem_t wanted, locked;
static char text[1 << 20];
static volatile uint64_t sink;

static bool is(const char *name)
{
	return !strcmp(cause, name);
}

static uint64_t cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

#define for_planted_time() for (uint64_t until = cpu_ns() + PLANTED_NS; cpu_ns() < until;)

#define churn(rounds)                      \
	for (int i = 0; i < (rounds); i++) \
	sink = sink * 31 + i

FUNCTION void parse_header(void)
{
	churn(5000);
}

FUNCTION void fill_template(void)
{
	churn(5000);
}

FUNCTION void match_pattern(void)
{
	churn(100000);
}

FUNCTION void apply_filters(void)
{
	for_planted_time() match_pattern();
}

FUNCTION void find_boundary(void)
{
	memset(text, '-', sizeof(text) - 1);
	for_planted_time() sink += strverscmp(text, text + 1 + sink % 2);
}

FUNCTION void touch_pages(void)
{
	for_planted_time()
	{
		char *pages = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		must(pages != MAP_FAILED);
		madvise(pages, PAGES * PAGE, MADV_NOHUGEPAGE);
		for (size_t i = 0; i < PAGES; i++)
			pages[i * PAGE] = 1;
		munmap(pages, PAGES * PAGE);
	}
}

FUNCTION void make_keys(void)
{
	for_planted_time() must(getrandom(text, sizeof(text) / 8, 0) > 0);
}

FUNCTION void rebuild_index(void)
{
	for_planted_time() churn(100000);
}

static void *compactor(void *unused)
{
	prctl(PR_SET_NAME, "compactor");
	while (!sem_wait(&wanted) || errno == EINTR) {
		TRACER_SCOPE("compact");

		pthread_mutex_lock(&store);
		sem_post(&locked);
		rebuild_index();
		pthread_mutex_unlock(&store);
	}
	return NULL;
}

FUNCTION void serve(bool planted)
{
	TRACER_SCOPE("request");

	parse_header();
	if (planted && is("lock")) {
		sem_post(&wanted);
		must(!sem_wait(&locked));
	}
	pthread_mutex_lock(&store);
	pthread_mutex_unlock(&store);
	if (planted && is("function"))
		apply_filters();
	if (planted && is("library"))
		find_boundary();
	if (planted && is("faults"))
		touch_pages();
	if (planted && is("syscall"))
		make_keys();
	fill_template();
}

int main(int argc, char **argv)
{
	must(argc == 3 && !sem_init(&wanted, 0, 0) && !sem_init(&locked, 0, 0));
	cause = argv[1];
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	thread_start(compactor, NULL);
	/* It outranks the compactor, so that on one CPU too it waits for the lock and not for that.
	 */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 2 });
	ready();
	for (unsigned long id = 0; id < number(argv[2]); id++) {
		serve(id % 100 == 50);
		/* The kernel stops a real-time thread that never rests. */
		if (id % 50 == 0)
			usleep(200);
	}
	done();
	return 0;
}
