// SPDX-License-Identifier: BSD-2-Clause
/* Tells BPF which processes have a JVM, so that their blocks keep more of the stack. */
#include <bpf/libbpf.h>

#include "abi/ring/stacks.h"
#include "capture/programs.h"
#include "collect/collectors.h"
#include "symbols/hotspot/hotspot.h"
#include "target/maps.h"
#include "target/proc.h"
#include "tracer.skel.h"

/* If this fails, the deeper stacks of its blocks are cut. */
static void on_mapping(struct collector *self, const struct object *object, pid_t pid,
		       const struct proc_mapping *mapping)
{
	struct tracer_bpf *bpf = self->env->programs->bpf;
	uint64_t start_code, start_stack, image;

	(void)object;
	if (!hotspot_is_library(mapping->path) || !proc_layout(pid, &start_code, &start_stack))
		return;
	image = ring_image(start_code, start_stack);
	if (!bpf_map__update_elem(bpf->maps.java_images, &image, sizeof(image), &(bool){ true },
				  sizeof(bool), BPF_ANY))
		bpf->bss->java_seen = true;
}

const struct collector_ops java_collector = {
	.size = sizeof(struct collector),
	.on_mapping = on_mapping,
};
