// SPDX-License-Identifier: BSD-2-Clause
/* The uprobes on OpenSSL's functions: at each entry, and at each return instruction. */
#include "collect/sockets/tls_probes.h"

#include "abi/ring/sockets.h"
#include "capture/budget/budget.h"
#include "capture/object.h"
#include "capture/programs.h"
#include "functions/functions.h"
#include "tracer.skel.h"

static const struct tls_function {
	const char *symbol;
	uint64_t cookie;
} tls_functions[] = {
	{ "SSL_read", 0 },
	{ "SSL_read_ex", TLS_COOKIE_EX },
	{ "SSL_write", TLS_COOKIE_WRITE },
	{ "SSL_write_ex", TLS_COOKIE_WRITE | TLS_COOKIE_EX },
};

struct prober {
	const struct collector_env *env;
	struct object *object;
	struct functions functions;
};

static int add_uprobe(const struct prober *prober, uint64_t address, bool stepped, uint64_t cookie)
{
	struct budget *budget = prober->env->budget;
	uint64_t surcharge = stepped ? budget->stepped_surcharge : budget->emulated_surcharge;
	int group = budget_group_for(budget, TLS_PROBES, TIER_DETAIL);
	const struct object_uprobe uprobe = {
		.program_fd = bpf_program__fd(prober->env->programs->bpf->progs.on_tls_call),
		.uprobe.offset = elf_offset_of(prober->functions.file, address, PF_X),
		.uprobe.cookie = cookie | (uint64_t)group << COOKIE_GROUP_SHIFT |
				 surcharge << COOKIE_SURCHARGE_SHIFT,
		.in_budget = true,
	};

	if (group < 0)
		return group;
	budget->groups[group].when_off = TRACER_COVERAGE_NO_EVIDENCE;
	return object_add_uprobe(prober->object, &uprobe);
}

static bool only_returns(const struct function_probes *probes)
{
	for (size_t i = 0; i < probes->nr_exits; i++)
		if (probes->exits[i].kind != EXIT_RETURN)
			return false;
	return true;
}

static int refuse(const struct prober *prober, const char *symbol, const char *why)
{
	notify_warning(
		prober->env->notifier,
		"%s in %s cannot be probed, so what goes through it gives no op or status: %s",
		symbol, prober->object->path, why);
	return 0;
}

static int probe(struct prober *prober, const struct function *function, uint64_t cookie,
		 struct tracer_error *error)
{
	struct function_probes probes;
	int err = functions_probe(&prober->functions, function, &probes, error);

	if (err)
		return err == -ENOTSUP ? refuse(prober, function->symbol, probes.refusal) : err;
	if (only_returns(&probes)) {
		err = add_uprobe(prober, probes.entry, probes.entry_stepped, cookie);
		for (size_t i = 0; !err && i < probes.nr_exits; i++)
			err = add_uprobe(prober, probes.exits[i].address, probes.exits[i].stepped,
					 cookie | TLS_COOKIE_RETURN);
	} else {
		refuse(prober, function->symbol, "it ends by jumping to another function");
	}
	function_probes_release(&probes);
	return err ? error_no_memory(error) : 0;
}

static int defines_ssl_read(const char *name, const GElf_Sym *symbol, void *ctx)
{
	(void)ctx;
	return symbol->st_shndx != SHN_UNDEF && !strcmp(name, "SSL_read");
}

int tls_probes_add(const struct collector_env *env, struct object *object,
		   const struct elf_file *file, struct tracer_error *error)
{
	struct prober prober = { .env = env, .object = object };
	int nr_found = 0, err = 0;

	if (elf_each_symbol(file, defines_ssl_read, NULL) <= 0)
		return 0;
	object->attach_ahead = true;
	if (functions_open(&prober.functions, file, object->path, 0))
		err = error_no_memory(error);
	for (size_t i = 0; !err && i < ARRAY_SIZE(tls_functions); i++) {
		const struct function *function =
			functions_find(&prober.functions, tls_functions[i].symbol);

		nr_found += !!function;
		if (function)
			err = probe(&prober, function, tls_functions[i].cookie, error);
	}
	functions_close(&prober.functions);
	return err ?: nr_found;
}
