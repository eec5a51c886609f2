// SPDX-License-Identifier: BSD-2-Clause
/* Listing the functions that --func would choose, each with what would become of it. */
#include "session/list_functions.h"

#include <string.h>

#include "functions/inlined.h"
#include "functions/pattern.h"

struct lister {
	const struct function_listing *listing;
	const char *path;
	struct functions functions;
	struct inlined inlined;
	struct intern_set listed; /* their bare names */
	int result;
};

static struct tracer_probe probe_named(const struct lister *lister, const char *name)
{
	return (struct tracer_probe){ .kind = TRACER_PROBE_FUNCTION,
				      .kind_name = "function",
				      .object = lister->path,
				      .provider = "",
				      .name = name,
				      .file = "" };
}

static void count_sites(struct tracer_probe *probe, const struct function_probes *probes)
{
	probe->counted = true;
	probe->nr_sites = 1 + (uint32_t)probes->nr_exits;
	for (size_t i = 0; i < probes->nr_exits; i++)
		probe->nr_tail_calls += probes->exits[i].kind == EXIT_TAIL_CALL;
}

static int list_function(struct lister *lister, const struct function *function,
			 const struct function_names *names)
{
	const struct function *alias = function_alias(&lister->functions, function);
	struct tracer_probe probe = probe_named(lister, names->full);
	char alias_name[SYMBOL_MAX_BYTES];
	struct function_probes probes;
	struct source_frame source;
	struct tracer_error error;
	struct go_place place;
	int err = functions_probe(&lister->functions, function, &probes, &error);

	if (err)
		probe.refusal = probes.refusal ?: error.cause;
	else
		count_sites(&probe, &probes);
	function_probes_release(&probes);
	if (err == -ENOMEM || !intern_add(&lister->listed, names->bare, strlen(names->bare)))
		return -ENOMEM;
	probe.symbol = function->symbol;
	probe.nr_inlined = inlined_count(&lister->inlined, function, &source);
	/* DWARF may know it by another name. */
	if (source.function &&
	    !intern_add(&lister->listed, source.function, strlen(source.function)))
		return -ENOMEM;
	if (function->is_go && go_table_find(&lister->functions.go, function->code.start, &place)) {
		source.file = place.sources[place.nr_sources - 1].file;
		source.line = place.sources[place.nr_sources - 1].line;
	}
	probe.file = source.file ?: "";
	probe.line = source.line;
	if (alias) {
		demangle(alias->symbol, alias_name);
		probe.alias = alias_name;
	}
	lister->result = lister->listing->fn(&probe, lister->listing->ctx);
	return 0;
}

static void list_only_inlined(struct lister *lister)
{
	const struct inlined *inlined = &lister->inlined;
	struct function_names names;

	for (size_t i = 0; !lister->result && i < inlined->symbols.size; i++) {
		struct tracer_probe probe = probe_named(lister, names.full);

		function_names_of(&names, inlined->symbols.by_id[i]->text);
		if (!pattern_takes_function(lister->listing->pattern, &names) ||
		    intern_find(&lister->listed, names.bare, strlen(names.bare)))
			continue;
		probe.refusal = "it is only inlined";
		probe.nr_inlined = inlined->counts[i];
		lister->result = lister->listing->fn(&probe, lister->listing->ctx);
	}
}

int list_functions(const struct function_listing *listing, const struct elf_file *file,
		   const char *path, int *result)
{
	struct lister lister = { .listing = listing, .path = path };
	struct function_names names;
	int err;

	if (!pattern_takes_object(listing->pattern, path))
		return 0;
	err = functions_open(&lister.functions, file, path, listing->pid);
	inlined_read(&lister.inlined, &lister.functions);
	for_each_function(&lister.functions, function) {
		if (err || lister.result || function_is_cold_part(function))
			continue;
		function_names_of(&names, function->symbol);
		if (pattern_takes_function(listing->pattern, &names))
			err = list_function(&lister, function, &names);
	}
	if (!err)
		list_only_inlined(&lister);
	intern_release(&lister.listed);
	inlined_release(&lister.inlined);
	functions_close(&lister.functions);
	*result = lister.result;
	return err;
}
