// SPDX-License-Identifier: BSD-2-Clause
/*
 * Counters on CPUs that no guest has. This file stands in for counters/perf.c, and replies as
 * Linux does in perf_init_event(), x86_pmu_event_init() and armpmu_event_init().
 */
#include <fcntl.h>
#include <string.h>

#include <tracer/counters.h>

#include "counters/cpus.h"
#include "counters/perf.h"
#include "lib/test.h"

#define NR_CPUS 4
#define MAX_FDS 256
#define BIT(n) (1U << (n))
#define CACHE_MISSES BIT(PERF_COUNT_HW_CACHE_MISSES)

struct pmu {
	uint32_t type;
	uint32_t cpus;
	int size;	 /* how many counters it has */
	int taken;	 /* by others' pinned events */
	int cache_reply; /* to a PERF_TYPE_HW_CACHE event */
	uint64_t per_ns; /* what each event counts */
};

struct machine {
	struct pmu pmus[2];
	uint32_t offline;
	uint32_t filtered;     /* generic events, by their bits */
	bool no_extended_type; /* as on Arm before Linux 6.6 */
};

struct event {
	bool open, enabled, filtered;
	int cpu, leader;
	const struct pmu *pmu; /* NULL for a software event */
	uint64_t count, enabled_ns, running_ns;
};

static const struct machine plain = { .pmus[0] = { PERF_TYPE_RAW, 0xf, 4, .per_ns = 3 } };
static const struct machine intel_hybrid = {
	.pmus[0] = { PERF_TYPE_RAW, 0x3, 8, .per_ns = 3 },
	.pmus[1] = { 10, 0xc, 6, .cache_reply = -EINVAL, .per_ns = 1 },
};
static const struct machine big_little = {
	.pmus[0] = { 8, 0x3, 6, .per_ns = 3 },
	.pmus[1] = { 9, 0xc, 6, .per_ns = 1 },
};

static struct machine machine;
static struct event events[MAX_FDS];
static char warnings[2048];

static bool is_open(int fd)
{
	return events[fd].open && fcntl(fd, F_GETFD) >= 0;
}

static bool is_member(int fd, int leader)
{
	return is_open(fd) && events[fd].leader == leader;
}

/* How many of the group's events are a PMU's, and which PMU that is. */
static int hardware_in(int leader, const struct pmu **pmu)
{
	int count = 0;

	for (int fd = 0; fd < MAX_FDS; fd++) {
		if (is_member(fd, leader) && events[fd].pmu) {
			*pmu = events[fd].pmu;
			count++;
		}
	}
	return count;
}

static int find_pmu(const struct perf_event_attr *attr, int cpu, const struct pmu **found)
{
	bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	uint32_t type = generic ? attr->config >> PERF_PMU_TYPE_SHIFT : attr->type;
	bool any = !type || (type == PERF_TYPE_RAW && machine.pmus[0].type != type);

	if (generic && type && machine.no_extended_type)
		return -ENOENT;
	for (const struct pmu *pmu = machine.pmus; pmu < machine.pmus + 2 && pmu->type; pmu++) {
		if ((!any && pmu->type != type) || (cpu >= 0 && !(pmu->cpus & BIT(cpu))))
			continue;
		*found = pmu;
		return attr->type == PERF_TYPE_HW_CACHE ? pmu->cache_reply : 0;
	}
	return -ENOENT;
}

int perf_open(struct perf_event_attr *attr, pid_t tid, int cpu, int leader_fd)
{
	const struct pmu *pmu = NULL, *others = NULL;
	int fd = attr->type == PERF_TYPE_SOFTWARE ? 0 : find_pmu(attr, cpu, &pmu);

	if (fd)
		return fd;
	if (pmu && leader_fd >= 0 &&
	    (hardware_in(leader_fd, &others) == pmu->size || (others && others != pmu)))
		return -EINVAL;
	if (cpu >= 0 && machine.offline & BIT(cpu))
		return -ENODEV;
	fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	assert_in_range(fd, 0, MAX_FDS - 1);
	events[fd] = (struct event){
		.open = true,
		.filtered = attr->type == PERF_TYPE_HARDWARE &&
			    machine.filtered & BIT((uint32_t)attr->config),
		.cpu = cpu,
		.leader = leader_fd < 0 ? fd : leader_fd,
		.pmu = pmu,
	};
	return fd;
}

int perf_enable(int fd, bool enable)
{
	events[fd].enabled = enable;
	return 0;
}

static bool has_turn(int leader, int cpu)
{
	const struct pmu *pmu = NULL;
	int needed = hardware_in(leader, &pmu);

	return !pmu || (pmu->cpus & BIT(cpu) && needed + pmu->taken <= pmu->size);
}

ssize_t perf_read(int fd, void *data, size_t size)
{
	struct group_reading reading = { 0, events[fd].enabled_ns, events[fd].running_ns, { 0 } };

	if (events[fd].cpu >= 0) {
		memcpy(data, &events[fd].count, size);
		return has_turn(events[fd].leader, events[fd].cpu) ? (ssize_t)size : 0;
	}
	for (int member = 0; member < MAX_FDS; member++)
		if (is_member(member, fd))
			reading.values[reading.nr_values++] = events[member].count;
	memcpy(data, &reading, size);
	return (ssize_t)((3 + reading.nr_values) * sizeof(uint64_t));
}

uint32_t perf_core_pmus(uint32_t types[PERF_MAX_CORE_PMUS])
{
	types[0] = machine.pmus[0].type;
	types[1] = machine.pmus[1].type;
	return types[1] ? 2 : 0;
}

int perf_paranoid_level(void)
{
	return 0;
}

/* The thread runs on @cpu. A software event counts 1 a nanosecond. */
static void run(int cpu, uint64_t ns)
{
	for (int fd = 0; fd < MAX_FDS; fd++) {
		struct event *event = &events[fd];

		if (!is_open(fd) || !events[event->leader].enabled ||
		    (event->cpu >= 0 && event->cpu != cpu))
			continue;
		event->enabled_ns += ns;
		if (!has_turn(event->leader, cpu))
			continue;
		event->running_ns += ns;
		event->count += event->filtered ? 0 : ns * (event->pmu ? event->pmu->per_ns : 1);
	}
}

void perf_exercise(void)
{
	run(0, 7);
}

static void assert_all_closed(void *unused)
{
	for (int fd = 0; fd < MAX_FDS; fd++)
		assert_false(is_open(fd));
}

static void boot(const struct machine *kind)
{
	machine = *kind;
	memset(events, 0, sizeof(events));
	test_defer(assert_all_closed, NULL);
}

static void take_notice(enum tracer_notice_level level, const char *text, void *ctx)
{
	strncat(warnings, text, sizeof(warnings) - strlen(warnings) - 1);
}

/* The counters' names, and then for each CPU a mask of those that it has; or the refusal. */
static const char *on_cpus(const char *list)
{
	const char *text = "";
	struct cpu_counters *cpus;
	struct tracer_error error;
	struct counter_set set;

	warnings[0] = '\0';
	assert_int_equal(counter_set_parse(&set, list, NULL), 0);
	cpus = cpu_counters_open(&set, NR_CPUS, &error);
	if (!cpus)
		return format("%s", error.cause);
	for (uint32_t i = 0; i < set.size; i++)
		text = format("%s%s%s ", text, set.counters[i].name,
			      cpus->silent & BIT(i) ? "?" : "");
	for (int cpu = 0; cpu < NR_CPUS; cpu++)
		text = format("%s%x", text, cpus->groups[cpu].members);
	cpu_counters_notify(cpus, &set, &(struct notifier){ take_notice, NULL });
	/* What `tracer check` says agrees with the attach. */
	assert_int_equal(!cpu_counters_check(cpus, &set, NULL),
			 !warnings[0] && set.choice != TRACER_COUNTERS_SOFTWARE);
	cpu_counters_close(cpus);
	return text;
}

static void close_group(void *group)
{
	tracer_counters_close(group);
}

static struct tracer_counters *on_thread(const char *list)
{
	TRACER_OPTS(tracer_counters_opts, opts, .enabled = true);
	struct tracer_error error;
	struct tracer_counters *group = tracer_counters_open(list, &opts, &error);

	if (!group)
		FAIL("%s", error.cause);
	return test_defer(close_group, group);
}

/* The values since the last call: "~" marks an estimate, and "?" is unknown. */
static const char *counted(struct tracer_counters *group)
{
	struct tracer_count counts[TRACER_MAX_COUNTERS];
	int size = tracer_counters_read(group, counts, ARRAY_SIZE(counts));
	const char *text = "";

	for (int i = 0; i < size; i++) {
		assert_int_equal(counts[i].value == TRACER_UNKNOWN,
				 counts[i].flags == TRACER_COUNT_NOT_COUNTED);
		text = counts[i].value == TRACER_UNKNOWN
			       ? format("%s ?", text)
			       : format("%s %s%lu", text, counts[i].flags ? "~" : "",
					counts[i].value);
	}
	assert_int_equal(tracer_counters_reset(group), 0);
	return text + (size > 0);
}

static void an_offline_cpu_is_skipped_whatever_the_reply(void **state)
{
	boot(&intel_hybrid);
	machine.offline = BIT(3);
	assert_string_equal(on_cpus(NULL), "cycles instructions cache-misses page-faults fff0");
	/* The PMU has let go of the CPU, or with maxcpus= has never met it: ENOENT. */
	machine.pmus[1].cpus = BIT(2);
	assert_string_equal(on_cpus(NULL), "cycles instructions cache-misses page-faults fff0");
	assert_string_equal(on_cpus("cycles"), "cycles 1110");
	assert_string_equal(warnings, "");
}

static void an_event_is_opened_on_the_cpus_that_have_it(void **state)
{
	boot(&intel_hybrid);
	assert_string_equal(on_cpus("r01c2,cycles,LLC-loads"), "r01c2 cycles LLC-loads 7722");
	assert_contains(warnings, "only 2 of the 4 CPUs can count \"r01c2\"");
	assert_contains(warnings, "only 2 of the 4 CPUs can count \"LLC-loads\"");
	assert_lacks(warnings, "cycles");
	machine.pmus[0].cache_reply = -ENOENT;
	assert_string_equal(on_cpus("cycles,LLC-loads"), "this machine cannot count \"LLC-loads\"");
}

static void the_default_shrinks_to_the_room_that_there_is(void **state)
{
	boot(&plain);
	machine.pmus[0].taken = 2;
	assert_string_equal(on_cpus(NULL), "cycles instructions page-faults 7777");
	assert_contains(warnings, "a smaller set: the PMU of CPU 0 is taken");
	assert_contains(on_cpus("cycles,instructions,branches"), "is taken");
	machine.pmus[0].taken = 4;
	assert_string_equal(on_cpus(NULL), "page-faults context-switches cpu-migrations 1111");
	assert_contains(warnings, "software ones: the PMU of CPU 0 is taken");

	machine.pmus[0] = (struct pmu){ PERF_TYPE_RAW, 0xf, 1, .per_ns = 1 };
	assert_string_equal(on_cpus(NULL), "instructions page-faults 3333");
	assert_contains(warnings, "a smaller set: the PMU has no room");
	assert_contains(on_cpus("cycles,instructions"), "no room for \"instructions\"");
	assert_string_equal(tracer_counters_name(on_thread(NULL), 0), "instructions");
}

static void having_no_pmu_is_not_news(void **state)
{
	boot(&(struct machine){ 0 });
	assert_string_equal(on_cpus(NULL), "page-faults context-switches cpu-migrations 1111");
	assert_string_equal(warnings, "");
	assert_contains(on_cpus("cycles"), "no PMU");
}

static void a_filtered_counter_is_unknown(void **state)
{
	struct tracer_counters *group;

	boot(&plain);
	machine.filtered = CACHE_MISSES;
	assert_string_equal(on_cpus(NULL), "cycles instructions cache-misses? page-faults ffff");
	assert_contains(warnings, "\"cache-misses\" has counted nothing");
	group = on_thread("cycles,cache-misses");
	run(0, 100);
	assert_string_equal(counted(group), "300 ?");
	/* One that has moved before may stand still. */
	machine.pmus[0].per_ns = 0;
	run(0, 100);
	assert_string_equal(counted(group), "0 ?");

	machine.pmus[0].per_ns = 3;
	machine.filtered = ~0U;
	assert_string_equal(on_cpus(NULL), "page-faults context-switches cpu-migrations 1111");
	assert_contains(warnings, "software ones: the hardware counters open, but count nothing");
	assert_string_equal(tracer_counters_name(on_thread(NULL), 0), "page-faults");
}

static void a_thread_is_counted_on_both_kinds_of_core(void **state)
{
	struct tracer_counters *group;

	boot(&intel_hybrid);
	group = on_thread("r01c2,instructions,page-faults,LLC-loads");
	run(0, 100);
	assert_string_equal(counted(group), "300 300 100 300");
	run(0, 100);
	run(2, 900);
	assert_string_equal(counted(group), "? 1200 1000 ?");
	run(3, 50);
	assert_string_equal(counted(group), "? 50 50 ?");
}

static void arm_counts_raw_codes_on_both_kinds_and_never_extrapolates(void **state)
{
	struct tracer_counters *group, *old;

	boot(&big_little);
	group = on_thread("r8,instructions");
	machine.no_extended_type = true;
	old = on_thread("r8,instructions");
	tracer_counters_reset(group);
	run(0, 100);
	assert_string_equal(counted(old), "300 300");
	run(0, 100);
	run(2, 900);
	assert_string_equal(counted(old), "1200 ?");
	assert_string_equal(counted(group), "1500 1500");
}

static void a_multiplexed_count_is_scaled_and_flagged(void **state)
{
	struct tracer_counters *group;

	boot(&plain);
	group = on_thread("cycles");
	/* The product of a count and a time needs more than 64 bits. */
	run(0, 1ULL << 40);
	machine.pmus[0].taken = 4;
	run(0, 3ULL << 40);
	assert_string_equal(counted(group), format("~%llu", 12ULL << 40));
	run(0, 100);
	assert_string_equal(counted(group), "?");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_offline_cpu_is_skipped_whatever_the_reply),
		TEST(an_event_is_opened_on_the_cpus_that_have_it),
		TEST(the_default_shrinks_to_the_room_that_there_is),
		TEST(having_no_pmu_is_not_news),
		TEST(a_filtered_counter_is_unknown),
		TEST(a_thread_is_counted_on_both_kinds_of_core),
		TEST(arm_counts_raw_codes_on_both_kinds_and_never_extrapolates),
		TEST(a_multiplexed_count_is_scaled_and_flagged),
	};

	return RUN_TESTS(tests);
}
