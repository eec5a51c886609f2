// SPDX-License-Identifier: BSD-2-Clause
/* Numbering the sites, and handing their specs to BPF. */
#include "collect/usdt/sites.h"

#include <bpf/bpf.h>

#include "capture/programs.h"
#include "tracer.skel.h"

/* A probe that plays several roles goes with the span that is kept the longest. */
int foreign_join_group(struct budget *budget, const struct foreign_site *site)
{
	const struct foreign_span *lead = site->roles[0].span;
	int group;

	for (uint32_t i = 1; i < site->nr_roles; i++)
		if (site->roles[i].span->tier > lead->tier)
			lead = site->roles[i].span;
	group = budget_group_for(budget, lead->name, lead->tier);
	for (uint32_t i = 0; group >= 0 && i < site->nr_roles; i++) {
		struct foreign_span *span = site->roles[i].span;

		if (span == lead)
			span->group = (uint32_t)group;
		span->groups |= 1U << group;
		span->on_from_ns =
			max_u64(span->on_from_ns, budget_on_from_ns(budget, (uint64_t)group));
		budget->groups[group].has_any_name |= span->named;
		if (budget_add_name(budget, group, span->name))
			return -ENOMEM;
	}
	return group;
}

int foreign_add_site(struct foreign_spans *spans, struct object *object,
		     const struct foreign_site *site, struct object_uprobe uprobe)
{
	const struct tracer_bpf *bpf = spans->env->programs->bpf;
	uint32_t index = (uint32_t)spans->first_free;

	while (index < spans->nr_sites && spans->sites[index].nr_roles)
		index++;
	if (index == USDT_MAX_SITES)
		return -E2BIG;
	if (array_reserve(spans->sites, spans->capacity, index + 1) ||
	    bpf_map_update_elem(bpf_map__fd(index < USDT_FIRST_SITES ? bpf->maps.usdt_first_specs
								     : bpf->maps.usdt_specs),
				&index, &site->spec, BPF_ANY))
		return -ENOMEM;
	spans->sites[index] = *site;
	spans->first_free = index + 1;
	spans->nr_sites = max_u64(spans->nr_sites, index + 1);
	uprobe.program_fd = bpf_program__fd(bpf->progs.on_usdt);
	uprobe.uprobe.cookie |= index;
	uprobe.in_budget = true;
	return object_add_uprobe(object, &uprobe);
}

/* The kernel runs the program that was attached last first. */
int foreign_add_prefaults(struct foreign_spans *spans, struct object *object, size_t first)
{
	const struct tracer_bpf *bpf = spans->env->programs->bpf;
	int err = 0;

	for (size_t i = first, end = object->nr_uprobes; !err && i < end; i++) {
		struct object_uprobe twin = object->uprobes[i];

		twin.program_fd = bpf_program__fd(bpf->progs.before_usdt);
		twin.behind_relro = false;
		if (spans->sites[(uint32_t)twin.uprobe.cookie].may_fault)
			err = object_add_uprobe(object, &twin);
	}
	return err;
}

void foreign_free_sites(struct foreign_spans *spans, const struct object *object)
{
	int program_fd = bpf_program__fd(spans->env->programs->bpf->progs.on_usdt);

	for_each_uprobe(object, each)
		if (each->program_fd == program_fd)
			spans->sites[(uint32_t)each->uprobe.cookie].nr_roles = 0;
	spans->first_free = 0;
}
