// SPDX-License-Identifier: BSD-2-Clause
/* The probe that is measured is on this very file. */
#include "collect/calibrate.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi/ring/counters.h"
#include "capture/budget/budget.h"
#include "target/maps.h"
#include "tracer.skel.h"

#define HITS 65
#define INT3 0xcc

/* A function of a site's NOPs and nothing else. */
extern const volatile uint8_t calibration_code[] __attribute__((visibility("hidden")));
void calibration_site(void) __attribute__((visibility("hidden")));
/* Functions whose first instruction the kernel emulates, and single-steps. */
void calibration_emulated(void) __attribute__((visibility("hidden")));
void calibration_stepped(void) __attribute__((visibility("hidden")));

__asm__(".pushsection .text\n"
	".balign 16\n"
	".type calibration_site, %function\n"
	"calibration_site:\n"
	"calibration_code:\n"
#ifdef __x86_64__
	".byte 0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n"
#else
	"nop\n"
#endif
	"ret\n"
	"calibration_emulated:\n"
#ifdef __x86_64__
	"jmp 1f\n"
	"1: ret\n"
	"calibration_stepped:\n"
#else
	"ret\n"
	"calibration_stepped:\n"
	"mov x0, x0\n"
#endif
	"ret\n"
	".popsection\n");

struct own_code {
	int fd;
	uint64_t offset;
};

/* From one hit to the next is all of one probe, which is also what an empty span has inside it. */
struct steps {
	struct ring_reading last;
	uint64_t ns[HITS];
	uint64_t counts[RING_MAX_COUNTERS][HITS];
	size_t size;
	uint32_t unknown; /* a mask of counters */
};

static int take_step(void *ctx, void *data, size_t size)
{
	const struct ring_reading *reading = data;
	struct steps *steps = ctx;

	if (size != sizeof(*reading) || reading->header.collector != RING_COUNTERS)
		return 0;
	if (steps->last.header.ns && steps->last.epoch == reading->epoch && steps->size < HITS) {
		steps->ns[steps->size] = reading->header.ns - steps->last.header.ns;
		for (size_t i = 0; i < RING_MAX_COUNTERS; i++)
			steps->counts[i][steps->size] = reading->values[i] - steps->last.values[i];
		steps->unknown |= reading->valid ? reading->missing : ~0U;
		steps->size++;
	}
	steps->last = *reading;
	return 0;
}

static int compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static uint64_t median(uint64_t *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare);
	return values[count / 2];
}

static int attach_own(struct calibration *calibration, const struct programs *programs,
		      const struct own_code *code, const struct uprobe *probes, size_t nr_probes)
{
	struct uprobe_request request = {
		.multi = programs->features.uprobe_multi,
		.program_fd = bpf_program__fd(programs->bpf->progs.on_counted),
		.file_fd = code->fd,
		.pid = getpid(),
		.probes = probes,
		.nr_probes = nr_probes,
	};

	return uprobes_attach(&calibration->links, &request);
}

static int attach_at(struct calibration *calibration, const struct programs *programs,
		     const struct own_code *code, uint32_t nop_offset)
{
	calibration->nop_offset = nop_offset;
	return attach_own(calibration, programs, code,
			  &(struct uprobe){ .offset = code->offset + nop_offset }, 1);
}

static void take_steps(struct steps *steps, const struct programs *programs, void (*site)(void))
{
	struct ring_buffer *ring =
		ring_buffer__new(bpf_map__fd(programs->bpf->maps.ring), take_step, steps, NULL);

	if (ring && !programs_trace(programs, getpid())) {
		for (int i = 0; i < HITS; i++)
			site();
		programs_untrace(programs, getpid());
		ring_buffer__consume(ring);
	}
	ring_buffer__free(ring);
}

/* Old kernels refuse the long NOP. One that takes it but leaves a trap would single-step it. */
static int attach_quickest(struct calibration *calibration, const struct programs *programs,
			   const struct own_code *code)
{
#ifdef __x86_64__
	if (!attach_at(calibration, programs, code, 1)) {
		calibration_site();
		if (calibration_code[1] != INT3)
			return 0;
		links_close(&calibration->links);
	}
#endif
	return attach_at(calibration, programs, code, 0);
}

void calibrate(struct calibration *calibration, const struct programs *programs, uint32_t silent,
	       struct tracer_info *info)
{
	struct own_code code;
	struct steps steps = { .unknown = silent };

	code.fd = proc_open_own_code((uintptr_t)calibration_code, &code.offset);
	if (code.fd >= 0 && !attach_quickest(calibration, programs, &code))
		take_steps(&steps, programs, calibration_site);
	if (code.fd >= 0)
		close(code.fd);

	info->probe_cost_ns = steps.size ? median(steps.ns, steps.size) : TRACER_UNKNOWN;
	info->empty_span_ns = info->probe_cost_ns;
	for (uint32_t i = 0; i < info->nr_counters; i++)
		info->empty_span_counters[i] = steps.size && !(steps.unknown >> i & 1)
						       ? median(steps.counts[i], steps.size)
						       : TRACER_UNKNOWN;
}

static uint8_t surcharge_of(const struct collector_env *env, void (*site)(void))
{
	uint64_t usual_ns = max_u64(env->info->probe_cost_ns, 1), extra_ns;
	struct steps steps = { 0 };

	take_steps(&steps, env->programs, site);
	extra_ns = steps.size ? sub_or_zero(median(steps.ns, steps.size), usual_ns) : 0;
	return (uint8_t)min_u64((extra_ns + usual_ns / 2) / usual_ns, COOKIE_MAX_SURCHARGE);
}

void calibrate_surcharges(struct calibration *calibration, const struct collector_env *env)
{
	struct budget *budget = env->budget;
	struct uprobe probes[2] = { 0 };
	struct own_code code;

	if (!budget->wants_surcharges)
		return;
	code.fd = proc_open_own_code((uintptr_t)calibration_emulated, &code.offset);
	if (code.fd < 0)
		return;
	probes[0].offset = code.offset;
	probes[1].offset =
		code.offset + (uintptr_t)calibration_stepped - (uintptr_t)calibration_emulated;
	if (!attach_own(calibration, env->programs, &code, probes, ARRAY_SIZE(probes))) {
		budget->emulated_surcharge = surcharge_of(env, calibration_emulated);
		budget->stepped_surcharge = surcharge_of(env, calibration_stepped);
	}
	close(code.fd);
}
