// SPDX-License-Identifier: BSD-2-Clause
/* Listing the probes of a file or a process. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tracer/probes.h>

#include "abi/thread_buffer.h"
#include "base/array.h"
#include "format/descriptor.h"
#include "session/list_functions.h"
#include "target/maps.h"
#include "target/proc.h"
#include "target/sites.h"
#include "target/usdt.h"

struct listing {
	tracer_probe_fn fn;
	void *ctx;
	struct notifier notifier;
	struct function_listing functions; /* in place of the probes, if it has a pattern */
	struct intern_set seen;		   /* an object can have several executable mappings */
	int result;			   /* of @fn */
};

struct own_site {
	struct descriptor descriptor;
	uint32_t nr_sites;
};

/* False for the end of a scope or of a run, which its begin stands for. */
static bool describe_kind(struct tracer_probe *probe, enum site_kind kind)
{
	static const struct {
		enum site_kind site;
		enum tracer_probe_kind kind;
		const char *name;
	} kinds[] = {
		{ SITE_PARENT_BEGIN, TRACER_PROBE_PARENT_SCOPE, "parent scope" },
		{ SITE_SCOPE_BEGIN, TRACER_PROBE_SCOPE, "scope" },
		{ SITE_NAMED_BEGIN, TRACER_PROBE_NAMED_SCOPE, "named scope" },
		{ SITE_BEGIN, TRACER_PROBE_BEGIN, "begin" },
		{ SITE_END, TRACER_PROBE_END, "end" },
		{ SITE_ANNOTATE, TRACER_PROBE_ANNOTATE, "annotate" },
		{ SITE_MARK, TRACER_PROBE_MARK, "mark" },
		{ SITE_EVENT, TRACER_PROBE_EVENT, "event" },
		{ SITE_COUNTER, TRACER_PROBE_COUNTER, "counter" },
		{ SITE_FLOW_BEGIN, TRACER_PROBE_FLOW_BEGIN, "flow begin" },
		{ SITE_FLOW_END, TRACER_PROBE_FLOW_END, "flow end" },
		{ SITE_ALLOC, TRACER_PROBE_ALLOC, "alloc" },
		{ SITE_ALLOC_FLUSH, TRACER_PROBE_ALLOC_FLUSH, "alloc flush" },
		{ SITE_ASYNC_BEGIN, TRACER_PROBE_ASYNC_BEGIN, "async begin" },
		{ SITE_ASYNC_END, TRACER_PROBE_ASYNC_END, "async end" },
		{ SITE_ASYNC_RUN, TRACER_PROBE_ASYNC_RUN, "async run" },
		{ SITE_ASYNC_READY, TRACER_PROBE_ASYNC_READY, "async ready" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (kinds[i].site != kind)
			continue;
		probe->kind = kinds[i].kind;
		probe->kind_name = kinds[i].name;
		return true;
	}
	return false;
}

static enum tracer_field_type field_type(enum value_tag tag)
{
	switch (tag) {
	case VALUE_I64:
		return TRACER_FIELD_I64;
	case VALUE_U64:
		return TRACER_FIELD_U64;
	case VALUE_F64:
		return TRACER_FIELD_F64;
	case VALUE_STR:
		return TRACER_FIELD_STR;
	case VALUE_BYTES:
		return TRACER_FIELD_BYTES;
	default:
		return TRACER_FIELD_NULL;
	}
}

static void list_own_site(struct listing *listing, const struct own_site *site, const char *path)
{
	const struct descriptor *descriptor = &site->descriptor;
	/* An id is not among the fields of an async span. */
	uint32_t first = descriptor->nr_fields && site_is_async(descriptor->kind);
	struct tracer_probe_field fields[SITE_MAX_FIELDS];
	struct tracer_probe probe = {
		.object = path,
		.provider = "",
		.name = descriptor->name,
		.file = descriptor->file,
		.line = descriptor->line,
		.nr_sites = site->nr_sites,
		.counted = descriptor->kind == SITE_PARENT_BEGIN,
		.nr_fields = descriptor->nr_fields - first,
		.fields = fields + first,
	};

	for (uint32_t i = 0; i < descriptor->nr_fields; i++)
		fields[i] = (struct tracer_probe_field){
			.name = descriptor->fields[i].name,
			.type = field_type(descriptor->fields[i].type),
			.location = "",
		};
	if (site->nr_sites && describe_kind(&probe, descriptor->kind))
		listing->result = listing->fn(&probe, listing->ctx);
}

static int by_place(const void *left, const void *right)
{
	const struct descriptor *a = left, *b = right;
	int order = strcmp(a->file, b->file) ?: (a->line > b->line) - (a->line < b->line);

	return order ?: strcmp(a->name, b->name);
}

static int list_own(struct listing *listing, const struct elf_file *file, const char *path)
{
	struct intern_set texts = { 0 };
	struct own_site *sites = NULL;
	struct file_sites found;
	int err = file_sites_read(&found, file, &texts);

	if (found.version && found.version != PRODUCER_ABI_VERSION)
		notify_warning(&listing->notifier,
			       "%s has the probes of another release of tracer, which are left out",
			       path);
	if (err || !found.nr_probes)
		goto out;
	sites = calloc(texts.size, sizeof(*sites));
	if (!sites) {
		err = -ENOMEM;
		goto out;
	}
	for (size_t i = 0; i < texts.size; i++)
		descriptor_parse(&sites[i].descriptor, texts.by_id[i]->text, texts.by_id[i]->size);
	for (size_t i = 0; i < found.nr_probes; i++)
		sites[found.probes[i].descriptor->id].nr_sites++;
	qsort(sites, texts.size, sizeof(*sites), by_place);
	for (size_t i = 0; i < texts.size && !listing->result; i++)
		list_own_site(listing, &sites[i], path);
out:
	free(sites);
	file_sites_release(&found);
	intern_release(&texts);
	return err;
}

/* Its sites may hold an argument in different places. One where it cannot be read is shown. */
static void describe_argument(struct tracer_probe_field *field, const struct usdt_site *sites,
			      size_t nr_sites, uint32_t index, char *location, size_t room)
{
	const struct usdt_site *shown = sites;
	const struct usdt_arg *arg;
	const char *text;
	size_t size = 0;

	for (const struct usdt_site *site = sites; site < sites + nr_sites; site++)
		if (index < site->nr_args &&
		    (index >= shown->nr_args || site->args[index].unreadable))
			shown = site;
	text = shown->arguments;
	for (uint32_t i = 0; i <= index; i++) {
		text += size;
		size = usdt_arg_next(&text);
	}
	snprintf(location, room, "%.*s", (int)size, text);
	arg = &shown->args[index];
	field->location = location;
	field->type = field_type(usdt_arg_type(arg));
	field->size_bytes = arg->size_bytes;
	field->unreadable = arg->unreadable ? null_reason_words(arg->unreadable) : NULL;
}

static void list_usdt(struct listing *listing, const struct usdt_site *sites, size_t nr_sites,
		      const char *path)
{
	char provider[256], names[USDT_MAX_ARGS][16], locations[USDT_MAX_ARGS][128];
	struct tracer_probe_field fields[USDT_MAX_ARGS];
	struct tracer_probe probe = {
		.kind = TRACER_PROBE_USDT,
		.kind_name = "usdt",
		.object = path,
		.provider = provider,
		.name = sites->name,
		.file = "",
		.nr_sites = (uint32_t)nr_sites,
		.fields = fields,
	};

	snprintf(provider, sizeof(provider), "%.*s", (int)(sites->name - sites->label - 1),
		 sites->label);
	for (size_t i = 0; i < nr_sites; i++)
		probe.nr_fields = (uint32_t)max_u64(probe.nr_fields, sites[i].nr_args);
	for (uint32_t i = 0; i < probe.nr_fields; i++) {
		snprintf(names[i], sizeof(names[i]), "arg%u", i);
		fields[i].name = names[i];
		describe_argument(&fields[i], sites, nr_sites, i, locations[i],
				  sizeof(locations[i]));
	}
	listing->result = listing->fn(&probe, listing->ctx);
}

static int list_object(struct listing *listing, int fd, const char *path)
{
	struct file_usdts usdts = { 0 };
	struct elf_file file;
	int err = elf_open(&file, fd);

	if (err)
		return err;
	if (listing->functions.pattern)
		err = list_functions(&listing->functions, &file, path, &listing->result);
	else
		err = list_own(listing, &file, path) ?: file_usdts_read(&usdts, &file);
	usdts_for_each_probe(&usdts, site)
		if (!listing->result)
			list_usdt(listing, site, usdt_nr_sites(&usdts, site), path);
	file_usdts_release(&usdts);
	elf_close(&file);
	return err;
}

static int list_mapping(const struct proc_mapping *mapping, void *ctx)
{
	struct listing *listing = ctx;
	size_t known = listing->seen.size;
	char key[1024];
	int fd, err;

	snprintf(key, sizeof(key), "%lu %s", mapping->inode, mapping->path);
	if (!intern_add(&listing->seen, key, strlen(key)))
		return -ENOMEM;
	if (listing->seen.size == known)
		return 0;
	fd = proc_open_mapped(mapping);
	err = fd < 0 ? fd : list_object(listing, fd, mapping->path);
	if (fd >= 0)
		close(fd);
	if (err == -ENOMEM)
		return err;
	/* A JIT compiler's code is often a file too. */
	if (err && err != -ENOEXEC && err != -ENOENT)
		notify_warning(&listing->notifier, "%s is left out: %s", mapping->path,
			       err == -E2BIG ? "it has too many probes" : strerror(-err));
	return listing->result != 0;
}

static int list_process(struct listing *listing, pid_t pid, struct tracer_error *error)
{
	int err;

	pid = proc_find(pid, error);
	if (pid < 0)
		return pid;
	if (elf_check_process(pid, error))
		return -ENOEXEC;
	err = proc_each_mapping(pid, list_mapping, listing);
	if (err >= 0)
		return 0;
	error_system(error, err, "cannot read the memory map of process %d", pid);
	if (err == -EACCES || err == -EPERM)
		error_remedy(error, "run it with sudo, or give the path of its executable");
	return err;
}

static int list_file(struct listing *listing, const char *path, struct tracer_error *error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), err = -ENOEXEC;
	struct stat status;

	if (fd < 0)
		return error_system(error, errno, "cannot open %s", path);
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		err = list_object(listing, fd, path);
	close(fd);
	if (err == -E2BIG)
		return error_set(error, err, "%s has more than %d probes", path, FILE_MAX_PROBES);
	if (err != -ENOEXEC)
		return err ? error_system(error, err, "cannot read %s", path) : 0;
	error_set(error, err, "%s is not a 64-bit ELF executable or library", path);
	error_remedy(error, "for a script, give its interpreter, or the id of its process");
	return err;
}

int tracer_list(const struct tracer_list_opts *opts, tracer_probe_fn fn, void *ctx,
		struct tracer_error *error)
{
	struct listing listing = { .fn = fn, .ctx = ctx };
	struct tracer_list_opts ours;
	int err = opts_copy(&ours, sizeof(ours), opts, error);

	if (err)
		return err;
	if (!fn || !ours.pid == !ours.path)
		return error_usage(error, "listing takes a callback, and a process or a file");
	listing.notifier = (struct notifier){ ours.notice, ours.notice_ctx };
	listing.functions = (struct function_listing){ ours.funcs, ours.pid, fn, ctx };
	err = ours.path ? list_file(&listing, ours.path, error)
			: list_process(&listing, ours.pid, error);
	intern_release(&listing.seen);
	return err ?: listing.result;
}
