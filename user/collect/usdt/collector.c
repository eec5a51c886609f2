// SPDX-License-Identifier: BSD-2-Clause
/* The collector of other projects' USDTs and of functions: choosing a file's probes, and telling
 * the user. */
#include "collect/usdt/collector.h"

#include <stdlib.h>

#include "collect/collectors.h"
#include "collect/usdt/calls.h"
#include "collect/usdt/fields.h"
#include "collect/usdt/goroutines.h"
#include "collect/usdt/pairing.h"
#include "collect/usdt/stand_in.h"
#include "rules/check.h"
#include "rules/profile.h"

struct foreign {
	struct collector collector;
	struct foreign_spans spans;
	struct pairing pairing;
	struct calls calls;
	struct goroutines goroutines;
	struct stand_ins stand_ins;
	bool may_stand_in;
	struct intern_set labels; /* of the probes that were met, for suggestions */
	bool loads_libraries;
};

static struct foreign *foreign_of(struct collector *self)
{
	return container_of(self, struct foreign, collector);
}

static int configure(struct collector *self, const struct tracer_attach_opts *opts,
		     struct tracer_error *error)
{
	struct foreign_spans *spans = &foreign_of(self)->spans;
	int err = rules_read(&spans->rules, opts, error);
	bool has_functions = false;

	spans->env = self->env;
	foreign_of(self)->goroutines.spans = spans;
	foreign_of(self)->stand_ins.env = self->env;
	rules_for_each(&spans->rules, rule)
		has_functions |= rule->kind == RULE_FUNC && rule_applies(rule);
	self->env->budget->wants_surcharges |= has_functions;
	/* A call may hold the read or the write, and would not nest with a span between the two. */
	foreign_of(self)->may_stand_in = self->env->budget->limit > 0 && !has_functions &&
					 opts->sockets != TRACER_SOCKETS_NONE;
	self->env->wants_unannounced |= spans->rules.asked && spans->rules.size;
	return err;
}

static void announce_profiles(struct foreign *foreign)
{
	struct rules *rules = &foreign->spans.rules;

	rules_for_each(rules, rule) {
		struct profile *profile = rule->profile;

		if (!profile || !rule->matched || profile->announced)
			continue;
		profile->announced = true;
		notify_info(foreign->collector.env->notifier, "profile %s%s%s", profile->name,
			    *profile->about ? ": " : "", profile->about);
	}
}

static struct object_uprobe uprobe_of(const struct usdt_site *usdt, uint64_t group)
{
	return (struct object_uprobe){
		.uprobe = { usdt->offset, usdt->semaphore_offset, group << COOKIE_GROUP_SHIFT },
		.behind_relro = usdt->semaphore == SEMAPHORE_BEHIND_RELRO,
	};
}

static void report_unreachable(struct foreign *foreign, const struct usdt_site *probe,
			       const struct foreign_site *site)
{
	notify_warning(
		foreign->collector.env->notifier,
		"%s cannot be armed, so it is marked partial: the kernel cannot find its semaphore, which belongs in the section .probes",
		probe->label);
	for (uint32_t i = 0; i < site->nr_roles; i++)
		transcode_probes_off(foreign->collector.env->coder, TRACER_UNKNOWN,
				     site->roles[i].span->named ? NULL : site->roles[i].span->name);
}

static void offer_stand_in(struct foreign *foreign, struct object *object,
			   const struct foreign_site *site, const struct foreign_fields *fields)
{
	struct budget_group *groups = foreign->collector.env->budget->groups;
	const struct foreign_role *role = site->roles;
	struct foreign_span *span = role->span;

	if (!span->protocol || !foreign->may_stand_in || role->kind == ROLE_CONFIRM)
		return;
	if (role->kind != ROLE_STATE || site->nr_roles > 1 || span->named || !fields->size ||
	    !fields->items[0].is_string || strcmp(span->protocol, "postgresql") != 0) {
		if (role->kind != ROLE_END)
			notify_warning(
				foreign->collector.env->notifier,
				"'socket %s' is left out: it needs the protocol postgresql, and a state whose probe is in no other span and has a string first",
				span->name);
		return;
	}
	span->stand_in_sites[0] = role->site;
	span->stand_in_sites[1] = role->end_site;
	groups[span->group].stand_in = span->name;
	object->has_stand_in = true;
	object->data[RING_USDT] = (uintptr_t)span;
}

static int add_probe(struct foreign *foreign, struct object *object, const struct file_usdts *usdts,
		     const struct usdt_site *probe)
{
	const struct usdt_site *end = probe + usdt_nr_sites(usdts, probe), *widest = probe;
	const struct collector_env *env = foreign->collector.env;
	struct foreign_site site = { 0 };
	struct foreign_fields fields;
	int group, err;

	if (foreign->labels.size < USDT_MAX_SITES &&
	    !intern_add(&foreign->labels, probe->label, strlen(probe->label)))
		return -ENOMEM;
	err = foreign_assign_roles(&foreign->spans, usdts, probe, &site);
	for (uint32_t i = 0; !err && i < site.nr_roles; i++)
		err = object_add_name(object,
				      site.roles[i].span->named ? "" : site.roles[i].span->name);
	if (err || !site.nr_roles)
		return err;
	for (uint32_t i = 0; i < site.nr_roles; i++)
		object->has_requests |= site.roles[i].span->is_request;
	for (const struct usdt_site *usdt = probe; usdt < end; usdt++)
		widest = usdt->nr_args > widest->nr_args ? usdt : widest;
	if (probe->semaphore == SEMAPHORE_UNREACHABLE)
		report_unreachable(foreign, probe, &site);
	foreign_choose_fields(&foreign->spans, widest, &site, &fields);
	foreign_choose_meaning(&foreign->spans, &site, &fields);
	group = foreign_join_group(env->budget, &site);
	err = group < 0 ? group : foreign_describe(&foreign->spans, widest, &site, &fields);
	for (const struct usdt_site *usdt = probe; !err && usdt < end; usdt++) {
		foreign_specify(&site, &fields, usdt, env->coder->sites.no_fields);
		err = foreign_add_site(&foreign->spans, object, &site,
				       uprobe_of(usdt, (uint64_t)group));
	}
	if (!err)
		offer_stand_in(foreign, object, &site, &fields);
	/* They do not call the launcher as ours do. */
	object->attach_ahead = true;
	return err;
}

static int imports_dlopen(const char *name, const GElf_Sym *symbol, void *ctx)
{
	(void)ctx;
	return symbol->st_shndx == SHN_UNDEF && !strcmp(name, "dlopen");
}

static int on_object(struct collector *self, struct object *object, const struct elf_file *file,
		     struct tracer_error *error)
{
	struct foreign *foreign = foreign_of(self);
	struct rules *rules = &foreign->spans.rules;
	size_t first = object->nr_uprobes;
	struct file_usdts usdts;
	int err;

	if (!rules->size)
		return 0;
	if (rules->asked && !foreign->loads_libraries)
		foreign->loads_libraries = elf_each_symbol(file, imports_dlopen, NULL);
	err = file_usdts_read(&usdts, file);
	usdts_for_each_probe(&usdts, probe)
		rules_detect(rules, probe->label);
	if (!err &&
	    rules_check_file(rules, file, &usdts, object->path, self->env->notifier, error)) {
		file_usdts_release(&usdts);
		return -ENOTSUP;
	}
	usdts_for_each_probe(&usdts, probe)
		err = err ?: add_probe(foreign, object, &usdts, probe);
	file_usdts_release(&usdts);
	if (err == -E2BIG) {
		error_set(error, err, "too many probes of %s are chosen", object->path);
		error_remedy(error, "the limits are %d sites in all, and %d spans for one probe",
			     USDT_MAX_SITES, PROBE_MAX_ROLES);
		return err;
	}
	err = err ? error_no_memory(error)
		  : calls_add_object(&foreign->calls, &foreign->spans, object, file, error);
	if (err)
		return err;
	if (foreign_add_prefaults(&foreign->spans, object, first))
		return error_no_memory(error);
	announce_profiles(foreign);
	return 0;
}

static void on_object_gone(struct collector *self, const struct object *object)
{
	foreign_free_sites(&foreign_of(self)->spans, object);
	calls_forget_object(&foreign_of(self)->calls, object);
}

static void on_scan(struct collector *self, pid_t pid)
{
	foreign_of(self)->calls.pid = pid;
}

static void on_mapping(struct collector *self, const struct object *object, pid_t pid,
		       const struct proc_mapping *mapping)
{
	struct stand_ins *stand_ins = &foreign_of(self)->stand_ins;

	(void)mapping;
	if (object->has_stand_in)
		stand_ins_add_process(stand_ins, pid, (void *)(uintptr_t)object->data[RING_USDT]);
}

static void follow_budget(struct foreign_span *span, const struct budget *budget)
{
	const struct budget_group *own = &budget->groups[span->group];

	span->on_from_ns = 0;
	for (uint32_t group = 0; group < BUDGET_GROUPS; group++)
		if (span->groups >> group & 1)
			span->on_from_ns =
				max_u64(span->on_from_ns, budget_on_from_ns(budget, group));
	if (own->stands_in && span->stand_in_sites[0])
		span->stood_in_until_ns = UINT64_MAX;
	else if (span->stood_in_until_ns == UINT64_MAX)
		span->stood_in_until_ns = own->phase.on ? own->phase.since_ns : 0;
}

static int on_coverage(struct collector *self, int group)
{
	struct foreign *foreign = foreign_of(self);
	const struct foreign_span *scheduler = foreign->spans.go_scheduler;
	struct budget *budget = self->env->budget;

	map_for_each(&foreign->spans.by_name, slot)
		follow_budget(slot->value, budget);
	if (stand_ins_follow_budget(&foreign->stand_ins))
		return -ENOMEM;
	if (group >= BUDGET_GROUPS || !budget_is_off(budget, (uint64_t)group))
		return 0;
	if (scheduler && scheduler->groups >> group & 1) {
		/* Calls that began without Go's scheduler cannot go on with it. */
		budget->groups[group].stays_off = true;
		if (goroutines_lose_scheduler(&foreign->goroutines))
			return -ENOMEM;
	}
	return pairing_abandon_off(&foreign->pairing, self->env->coder);
}

int usdt_take_socket_record(const struct collector_env *env, struct thread_stream *thread,
			    const struct ring_header *record)
{
	struct stand_ins *stand_ins = &foreign_of(env->collectors[RING_USDT])->stand_ins;

	return stand_ins->spans.size ? stand_ins_take(stand_ins, thread, record) : 0;
}

/* Returns whether what the rule lacks is unlikely to come with a library. */
static bool explain_unmatched(const struct foreign *foreign, const struct rule *rule,
			      const char *glob, struct tracer_error *error)
{
	if (rule->kind == RULE_FUNC)
		return !calls_explain_unmatched(&foreign->calls, &foreign->spans.rules, rule,
						error);
	if (rule->kind != RULE_ARG || !foreign->calls.nr_functions)
		return rule_explain_unmatched(rule, glob, &foreign->labels, error);
	error_set(error, ENOENT, "--arg: no traced function or probe matches '%s'", glob);
	error_remedy(error, "begin it with a name that --func has chosen, as in 'parse:size=arg1'");
	return true;
}

/* What the options ask for may be in a library that is yet to be loaded. */
static int on_no_objects(struct collector *self, struct tracer_error *error)
{
	const struct foreign *foreign = foreign_of(self);

	if (!foreign->spans.rules.asked)
		return 0;
	rules_for_each(&foreign->spans.rules, rule) {
		const char *glob = rule_unmatched_probe(rule);

		if (glob &&
		    (explain_unmatched(foreign, rule, glob, error) || !foreign->loads_libraries))
			return -ENOENT;
	}
	return 0;
}

static void check_options(struct collector *self)
{
	const struct foreign *foreign = foreign_of(self);
	struct tracer_error error, said = { 0 };

	rules_for_each(&foreign->spans.rules, rule) {
		const char *glob = rule_unmatched_probe(rule);

		if (glob)
			explain_unmatched(foreign, rule, glob, &error);
		else if (!rule_explain_unknown_span(&foreign->spans.rules, rule, &error))
			continue;
		if (!strcmp(error.cause, said.cause))
			continue;
		said = error;
		notify_warning(foreign->collector.env->notifier, "%s%s; %s", error.cause,
			       foreign->collector.env->launched ? "" : " so far", error.remedy);
	}
}

static int on_record(struct collector *self, struct thread_stream *thread,
		     const struct ring_header *header)
{
	const struct ring_usdt *record = (const struct ring_usdt *)header;
	struct foreign *foreign = foreign_of(self);
	const struct foreign_site *site;

	if (record->reading.site >= foreign->spans.nr_sites ||
	    !foreign->spans.sites[record->reading.site].nr_roles)
		return thread_lose(self->env->coder, thread, TRACER_LOSS_DAMAGE, 1, 0);
	site = &foreign->spans.sites[record->reading.site];
	if (site->roles[0].span->in_goroutines || site->roles[0].kind == ROLE_GO_STATUS)
		return goroutines_take_hit(&foreign->goroutines, thread, site, record);
	if (site->roles[0].span->stand_in_sites[0])
		stand_ins_see_hit(&foreign->stand_ins, site, record);
	return pairing_take_hit(&foreign->pairing, self->env->coder, thread, site, record);
}

static void on_lifecycle(struct collector *self, const struct ring_lifecycle *record)
{
	struct goroutines *goroutines = &foreign_of(self)->goroutines;
	const struct ring_header *header = &record->header;

	stand_ins_see_lifecycle(&foreign_of(self)->stand_ins, record);
	if (header->kind != RING_EXIT && header->kind != RING_EXEC)
		return;
	goroutines_forget_thread(goroutines, (pid_t)header->tid);
	/* Go never ends its first thread by itself. */
	if (header->tid == header->pid)
		goroutines_forget_process(goroutines, (pid_t)header->pid);
}

static int finish(struct collector *self)
{
	int err = 0;

	stand_ins_finish(&foreign_of(self)->stand_ins);
	map_for_each(&foreign_of(self)->spans.by_name, slot)
		err = err ?: pairing_check_ends(self->env->coder, slot->value);
	return err;
}

static void release(struct collector *self, struct links *to_close)
{
	struct foreign *foreign = foreign_of(self);

	(void)to_close;
	stand_ins_release(&foreign->stand_ins);
	map_for_each(&foreign->spans.by_name, slot)
		free(slot->value);
	map_release(&foreign->spans.by_name);
	rules_release(&foreign->spans.rules);
	pairing_release(&foreign->pairing);
	goroutines_release(&foreign->goroutines);
	calls_release(&foreign->calls);
	free(foreign->spans.sites);
	intern_release(&foreign->labels);
}

static const size_t record_bytes[] = { [RING_HIT] = sizeof(struct ring_usdt) };

const struct collector_ops usdt_collector = {
	.size = sizeof(struct foreign),
	.record_bytes = record_bytes,
	.nr_kinds = ARRAY_SIZE(record_bytes),
	.configure = configure,
	.on_object = on_object,
	.on_object_gone = on_object_gone,
	.on_scan = on_scan,
	.on_mapping = on_mapping,
	.on_coverage = on_coverage,
	.on_no_objects = on_no_objects,
	.check_options = check_options,
	.on_record = on_record,
	.on_lifecycle = on_lifecycle,
	.on_thread_exit = pairing_free_thread,
	.finish = finish,
	.release = release,
};
