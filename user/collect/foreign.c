// SPDX-License-Identifier: BSD-2-Clause
/* Choosing the foreign probes of a file, attaching to them, and telling the user. */
#include <bpf/bpf.h>
#include <stdlib.h>

#include "capture/capture.h"
#include "tracer.skel.h"

int foreign_init(struct capture *capture, const struct tracer_attach_opts *opts,
		 struct tracer_error *error)
{
	capture->coder.foreign = &capture->foreign;
	capture->foreign.budget = &capture->budget;
	return budget_init(&capture->budget, opts, error)
		       ?: rules_read(&capture->foreign.rules, opts, error);
}

static void announce_profiles(struct capture *capture)
{
	struct rules *rules = &capture->foreign.rules;

	rules_for_each(rules, rule) {
		struct profile *profile = rule->profile;

		if (!profile || !rule->matched || profile->announced)
			continue;
		profile->announced = true;
		notify_info(&capture->source.sink->notifier, "profile %s%s%s", profile->name,
			    *profile->about ? ": " : "", profile->about);
	}
}

/* A probe that plays several roles goes with the span that is kept the longest. */
static int join_group(struct budget *budget, const struct foreign_site *site)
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
		span->off |= budget->groups[group].off;
		budget->groups[group].has_any_name |= span->named;
		if (!intern_add(&budget->groups[group].names, span->name, strlen(span->name)))
			return -ENOMEM;
	}
	return group;
}

static int add_site(struct capture *capture, struct foreign_site *site,
		    const struct usdt_site *usdt, uint64_t group)
{
	struct foreign *foreign = &capture->foreign;
	uint32_t index = (uint32_t)foreign->nr_sites;

	if (index == USDT_MAX_SITES)
		return -E2BIG;
	if (array_reserve(foreign->sites, foreign->capacity, foreign->nr_sites + 1) ||
	    bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.usdt_specs), &index, &site->spec,
				BPF_ANY))
		return -ENOMEM;
	site->uprobe = (struct uprobe){ usdt->offset, usdt->semaphore_offset,
					index | group << COOKIE_GROUP_SHIFT };
	site->semaphore = usdt->semaphore;
	foreign->sites[foreign->nr_sites++] = *site;
	return 0;
}

static void report_unreachable(struct capture *capture, const struct usdt_site *probe,
			       const struct foreign_site *site)
{
	notify_warning(
		&capture->source.sink->notifier,
		"%s cannot be armed, so it is marked partial: the kernel cannot find its semaphore, which belongs in the section .probes",
		probe->label);
	for (uint32_t i = 0; i < site->nr_roles; i++)
		transcode_probes_off(&capture->coder, TRACER_UNKNOWN,
				     site->roles[i].span->named ? NULL : site->roles[i].span->name);
}

static int add_probe(struct capture *capture, const struct file_usdts *usdts,
		     const struct usdt_site *probe)
{
	const struct usdt_site *end = probe + usdt_nr_sites(usdts, probe), *widest = probe;
	struct intern_set *labels = &capture->foreign.labels;
	struct foreign_site site = { 0 };
	struct foreign_fields fields;
	int group, err;

	if (labels->size < USDT_MAX_SITES &&
	    !intern_add(labels, probe->label, strlen(probe->label)))
		return -ENOMEM;
	err = foreign_assign_roles(capture, usdts, probe, &site);
	if (err || !site.nr_roles)
		return err;
	for (const struct usdt_site *usdt = probe; usdt < end; usdt++)
		widest = usdt->nr_args > widest->nr_args ? usdt : widest;
	if (probe->semaphore == SEMAPHORE_UNREACHABLE)
		report_unreachable(capture, probe, &site);
	group = join_group(&capture->budget, &site);
	err = group < 0 ? group : foreign_describe(capture, widest, &site, &fields);
	for (const struct usdt_site *usdt = probe; !err && usdt < end; usdt++) {
		foreign_specify(&site, &fields, usdt, capture->coder.no_fields);
		err = add_site(capture, &site, usdt, (uint64_t)group);
	}
	return err;
}

static int imports_dlopen(const char *name, const GElf_Sym *symbol, void *ctx)
{
	(void)ctx;
	return symbol->st_shndx == SHN_UNDEF && !strcmp(name, "dlopen");
}

int foreign_read(struct capture *capture, struct object *object, const struct elf_file *file,
		 struct tracer_error *error)
{
	struct foreign *foreign = &capture->foreign;
	size_t first = foreign->nr_sites;
	struct file_usdts usdts;
	int err;

	if (!foreign->rules.size)
		return 0;
	if (foreign->rules.asked && !foreign->loads_libraries)
		foreign->loads_libraries = elf_each_symbol(file, imports_dlopen, NULL);
	err = file_usdts_read(&usdts, file);
	usdts_for_each_probe(&usdts, probe)
		rules_detect(&foreign->rules, probe->label);
	if (!err && rules_check_file(&foreign->rules, file, &usdts, object->path,
				     &capture->source.sink->notifier, error)) {
		file_usdts_release(&usdts);
		return -ENOTSUP;
	}
	usdts_for_each_probe(&usdts, probe)
		err = err ?: add_probe(capture, &usdts, probe);
	file_usdts_release(&usdts);
	if (err == -E2BIG) {
		error_set(error, err, "too many probes of %s are chosen", object->path);
		error_remedy(error, "the limits are %d sites in all, and %d spans for one probe",
			     USDT_MAX_SITES, PROBE_MAX_ROLES);
		return err;
	}
	if (err)
		return error_no_memory(error);
	object->foreign = (struct foreign_range){ first, foreign->nr_sites - first };
	announce_profiles(capture);
	return 0;
}

int foreign_attach(struct capture *capture, const struct object *object,
		   struct uprobe_request request)
{
	/* The kernel runs the one that was attached last first. */
	struct bpf_program *programs[] = { capture->bpf->progs.on_usdt,
					   capture->bpf->progs.before_usdt };
	struct uprobe *probes = calloc(object->foreign.size + 1, sizeof(*probes));
	int err = probes ? 0 : -ENOMEM;

	request.probes = probes;
	for (size_t pass = 0; !err && pass < ARRAY_SIZE(programs); pass++) {
		request.program_fd = bpf_program__fd(programs[pass]);
		request.nr_probes = 0;
		for (size_t i = 0; i < object->foreign.size; i++) {
			const struct foreign_site *site =
				&capture->foreign.sites[object->foreign.first + i];

			if (!pass || site->may_fault)
				probes[request.nr_probes++] = site->uprobe;
		}
		err = budget_attach(&capture->budget, &request);
	}
	free(probes);
	return err;
}

void foreign_each_name(const struct foreign *foreign, struct foreign_range range,
		       void (*fn)(const char *name, void *ctx), void *ctx)
{
	for (size_t i = range.first; i < range.first + range.size; i++) {
		for (uint32_t role = 0; role < foreign->sites[i].nr_roles; role++) {
			const struct foreign_span *span = foreign->sites[i].roles[role].span;

			fn(span->named ? "" : span->name, ctx);
		}
	}
}

int foreign_check_absent(struct capture *capture, struct tracer_error *error)
{
	const struct foreign *foreign = &capture->foreign;

	if (!foreign->rules.asked)
		return 0;
	rules_for_each(&foreign->rules, rule) {
		const char *glob = rule_unmatched_probe(rule);

		if (glob && (rule_explain_unmatched(rule, glob, &foreign->labels, error) ||
			     !foreign->loads_libraries))
			return -ENOENT;
	}
	return foreign->loads_libraries;
}

void foreign_check_rules(struct capture *capture)
{
	const struct foreign *foreign = &capture->foreign;
	struct tracer_error error, said = { 0 };

	rules_for_each(&foreign->rules, rule) {
		const char *glob = rule_unmatched_probe(rule);

		if (glob)
			rule_explain_unmatched(rule, glob, &foreign->labels, &error);
		else if (!rule_explain_unknown_span(&foreign->rules, rule, &error))
			continue;
		if (!strcmp(error.cause, said.cause))
			continue;
		said = error;
		notify_warning(&capture->source.sink->notifier, "%s%s; %s", error.cause,
			       capture->launch.pid ? "" : " so far", error.remedy);
	}
}

void foreign_release(struct foreign *foreign)
{
	map_for_each(&foreign->spans, slot)
		free(slot->value);
	map_release(&foreign->spans);
	map_release(&foreign->begins);
	free(foreign->sites);
	intern_release(&foreign->labels);
	rules_release(&foreign->rules);
}
