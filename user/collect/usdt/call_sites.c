// SPDX-License-Identifier: BSD-2-Clause
/* A function's entry and exits are described as USDTs would be, with the ABI for their notes. */
#include "collect/usdt/call_sites.h"

#include <stdlib.h>

#include "collect/counters.h"
#include "collect/usdt/fields.h"

/* Go's scheduler calls it for each change of a goroutine's status. */
#define GO_STATUS_FUNCTION "runtime.casgstatus"
#define GO_STACK_TOP_OFFSET 8 /* in a g */

/* Registers by their places in struct pt_regs. */
struct convention {
	uint8_t nr_args;
	uint8_t args[USDT_MAX_ARGS];
	uint8_t nr_results;
	uint8_t results[USDT_MAX_ARGS];
};

/* clang-format off */
#ifdef __x86_64__
static const struct convention c_convention = { 6, { 14, 13, 12, 11, 9, 8 }, 2, { 10, 12 } };
#define GO_REGISTERS 9, { 10, 5, 11, 14, 13, 9, 8, 7, 6 }
#define GOROUTINE_REGISTER 1
#define STACK_ARGS_OFFSET 8
#else
static const struct convention c_convention = { 8, { 0, 1, 2, 3, 4, 5, 6, 7 }, 2, { 0, 1 } };
#define GO_REGISTERS 12, { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 }
#define GOROUTINE_REGISTER 28
#define STACK_ARGS_OFFSET 0
#endif
static const struct convention go_convention = { GO_REGISTERS, GO_REGISTERS };
/* clang-format on */

struct kept_probes {
	struct function_probes probes;
	const struct object *object;
	struct kept_probes *next;
};

struct site_maker {
	struct foreign_spans *spans;
	struct object *object;
	const struct traced_function *traced;
	const struct function_probes *probes;
	struct foreign_span *span;
};

static struct usdt_arg memory_arg(uint8_t base, int64_t offset)
{
	struct usdt_arg arg = register_arg(base);

	arg.flags = USDT_ARG_MEMORY;
	arg.offset = offset;
	return arg;
}

/* At an exit, the "arguments" are the results. */
static void describe_args(const struct traced_function *traced, bool at_exit,
			  struct usdt_site *place)
{
	const struct convention *convention =
		traced->function->is_go ? &go_convention : &c_convention;
	uint8_t nr_registers = at_exit ? convention->nr_results : convention->nr_args;

	*place =
		(struct usdt_site){ .label = traced->names.full,
				    .nr_args = at_exit || traced->function->is_go ? nr_registers
										  : USDT_MAX_ARGS };
	for (uint32_t i = 0; i < place->nr_args; i++) {
		struct usdt_arg *arg = &place->args[i];

		if (i < nr_registers)
			*arg = register_arg(at_exit ? convention->results[i] : convention->args[i]);
		else
			*arg = memory_arg(USDT_STACK_POINTER,
					  STACK_ARGS_OFFSET + 8 * (i - nr_registers));
		arg->flags |= USDT_ARG_SIGNED;
		arg->unreadable = traced->names.has_other_args ? NULL_CLONE : 0;
	}
}

static void choose_fields(const struct site_maker *maker, bool at_exit,
			  const struct usdt_site *place, struct foreign_fields *fields)
{
	fields->size = 0;
	rules_for_each(&maker->spans->rules, rule) {
		if (rule->kind != RULE_ARG || !rule_applies(rule) || rule->is_result != at_exit ||
		    !pattern_takes_object(rule->probes[0], maker->object->path) ||
		    !pattern_takes_function(rule->probes[0], &maker->traced->names))
			continue;
		if (fields->size < CALL_MAX_FIELDS)
			foreign_add_field(maker->spans, rule, place, fields);
		else
			notify_warning(maker->spans->env->notifier,
				       "--arg '%s' is left out: a function takes %d at most",
				       rule->text, CALL_MAX_FIELDS);
		rule->matched = 1;
	}
}

static void add_value(struct foreign_site *site, struct usdt_arg arg)
{
	site->spec.values[site->spec.nr_values++] = (struct usdt_value){ .arg = arg };
}

/* See call_values_of(). */
static void add_call_values(struct foreign_site *site)
{
	const struct function_exit *exit = site->exit;
	struct usdt_arg bias = register_arg(USDT_NO_REGISTER);

	if (site->roles[0].span->in_goroutines) {
		add_value(site, register_arg(GOROUTINE_REGISTER));
		add_value(site, memory_arg(GOROUTINE_REGISTER, GO_STACK_TOP_OFFSET));
		/* The kernel may be moving that page, as into a huge one. */
		site->may_fault = true;
	}
	if (!exit || exit->test.kind == TEST_ALWAYS)
		return;
	add_value(site, exit->test.operand);
	if (exit->test.kind != TEST_DESTINATION)
		return;
	bias.flags = USDT_ARG_FROM_PROBE;
	bias.offset = -(int64_t)exit->address;
	add_value(site, bias);
	site->may_fault |= usdt_arg_may_fault(&exit->test.operand);
}

static int add_uprobe(const struct site_maker *maker, const struct foreign_site *site,
		      uint64_t address, bool stepped)
{
	struct budget *budget = maker->spans->env->budget;
	uint64_t surcharge = stepped ? budget->stepped_surcharge : budget->emulated_surcharge;
	int group = foreign_join_group(budget, site);
	struct uprobe uprobe = {
		.offset = elf_offset_of(maker->traced->functions->file, address, PF_X),
		.cookie = (uint64_t)group << COOKIE_GROUP_SHIFT | surcharge
									  << COOKIE_SURCHARGE_SHIFT,
	};

	return group < 0 ? group
			 : foreign_add_site(maker->spans, maker->object, site,
					    (struct object_uprobe){ .uprobe = uprobe });
}

static int add_entry(const struct site_maker *maker)
{
	struct foreign_site site = { .roles = { { ROLE_BEGIN, .span = maker->span } },
				     .nr_roles = 1 };
	struct foreign_fields fields;
	struct usdt_site place;
	int err;

	describe_args(maker->traced, false, &place);
	choose_fields(maker, false, &place, &fields);
	err = foreign_describe(maker->spans, &place, &site, &fields);
	foreign_specify(&site, &fields, &place, maker->spans->env->coder->sites.no_fields);
	add_call_values(&site);
	return err ?: add_uprobe(maker, &site, maker->probes->entry, maker->probes->entry_stepped);
}

static int add_exits(const struct site_maker *maker)
{
	struct foreign_site model = { .roles = { { ROLE_END, .span = maker->span } },
				      .nr_roles = 1,
				      .function = maker->probes };
	struct usdt_site at_return, at_jump;
	struct foreign_fields fields;
	int err;

	describe_args(maker->traced, true, &at_return);
	at_jump = at_return;
	for (uint32_t i = 0; i < at_jump.nr_args; i++)
		at_jump.args[i].unreadable = NULL_TAIL_CALL;
	choose_fields(maker, true, &at_return, &fields);
	err = foreign_describe(maker->spans, &at_return, &model, &fields);
	for (size_t i = 0; !err && i < maker->probes->nr_exits; i++) {
		const struct function_exit *exit = &maker->probes->exits[i];
		struct foreign_site site = model;

		site.exit = exit;
		foreign_specify(&site, &fields, exit->kind == EXIT_RETURN ? &at_return : &at_jump,
				maker->spans->env->coder->sites.no_fields);
		site.spec.counted &= exit->kind != EXIT_RESTART;
		add_call_values(&site);
		err = add_uprobe(maker, &site, exit->address, exit->stepped);
	}
	return err;
}

/* Without this probe a goroutine's calls still have their durations, so it is the first to go. */
static int add_go_scheduler(struct site_maker maker, struct tracer_error *error)
{
	struct functions *functions = maker.traced->functions;
	const struct function *function = functions_find(functions, GO_STATUS_FUNCTION);
	struct foreign_site site = { .nr_roles = 1 };
	struct function_probes probes;
	int err;

	if (!function || functions_probe_unchecked(functions, function, &probes, error))
		return 0;
	maker.span = foreign_span_get(maker.spans, "the probe on Go's scheduler",
				      maker.traced->rule, true);
	site.roles[0] = (struct foreign_role){ .kind = ROLE_GO_STATUS, .span = maker.span };
	site.spec.counted = counters_enabled(maker.spans->env);
	add_value(&site, register_arg(go_convention.args[0]));
	add_value(&site, register_arg(go_convention.args[2]));
	err = maker.span ? add_uprobe(&maker, &site, probes.entry, probes.entry_stepped) : -ENOMEM;
	function_probes_release(&probes);
	maker.spans->go_scheduler = maker.span;
	return err;
}

/* Of two probes on one instruction, the kernel runs first the one that was attached last. */
static int add_sites(struct call_sites *sites, struct site_maker *maker, struct tracer_error *error)
{
	bool is_go = maker->traced->function->is_go;
	int err = 0;

	maker->span->is_call = true;
	maker->span->in_goroutines = is_go;
	maker->object->attach_ahead = true;
	if (is_go && !sites->has_go_scheduler) {
		sites->has_go_scheduler = true;
		err = add_go_scheduler(*maker, error);
	}
	err = err ?: object_add_name(maker->object, maker->span->name);
	err = err ?: add_exits(maker);
	return err ?: add_entry(maker);
}

int call_sites_add(struct call_sites *sites, struct foreign_spans *spans, struct object *object,
		   struct traced_function *traced, struct tracer_error *error)
{
	struct kept_probes *kept = malloc(sizeof(*kept));
	struct site_maker maker = { spans, object, traced, NULL, NULL };
	int err;

	if (!kept) {
		function_probes_release(&traced->probes);
		return error_no_memory(error);
	}
	*kept = (struct kept_probes){ traced->probes, object, sites->kept };
	sites->kept = kept;
	maker.probes = &kept->probes;
	maker.span = foreign_span_get(spans, traced->names.full, traced->rule, false);
	err = maker.span ? add_sites(sites, &maker, error) : -ENOMEM;
	if (err != -E2BIG)
		return err ? error_no_memory(error) : 0;
	error_set(error, err, "the chosen functions of %s have too many exits", object->path);
	error_remedy(error, "choose fewer: the limit is %d probes in all", USDT_MAX_SITES);
	return err;
}

size_t call_sites_release(struct call_sites *sites, const struct object *object)
{
	struct kept_probes **slot = &sites->kept, *kept;
	size_t count = 0;

	while ((kept = *slot)) {
		if (object && kept->object != object) {
			slot = &kept->next;
			continue;
		}
		*slot = kept->next;
		function_probes_release(&kept->probes);
		free(kept);
		count++;
	}
	return count;
}
