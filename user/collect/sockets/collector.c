// SPDX-License-Identifier: BSD-2-Clause
/* The collector of requests on sockets: whether to look for them, and what the user should know. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "capture/budget/budget.h"
#include "capture/object.h"
#include "capture/programs.h"
#include "collect/collectors.h"
#include "collect/sockets/tls_probes.h"
#include "collect/sockets/traffic.h"
#include "collect/usdt/collector.h"
#include "tracer.skel.h"

/* A reply that pauses for longer is taken to be over, unless its protocol says otherwise. */
#define QUIET_NS (5 * NS_PER_S)

struct sockets {
	struct collector collector;
	enum tracer_sockets wanted;
	bool wants_tls;
	bool saw_openssl;
	size_t nr_attached; /* of the hooks, from the first */
	bool refused;
	bool said_io_uring;
	bool has_traffic;     /* other than that of stand-ins */
	uint64_t tls_from_ns; /* a call that began before then may have lost a probe */
	struct traffic traffic;

	/* For TRACER_SOCKETS_AUTO. */
	bool saw_stand_in;
	bool saw_requests;  /* in some object */
	bool scan_has_code; /* the process that was scanned last */
	bool scan_has_requests;
	bool some_lack_requests; /* of those before it */
};

static struct sockets *sockets_of(struct collector *self)
{
	return container_of(self, struct sockets, collector);
}

static int configure(struct collector *self, const struct tracer_attach_opts *opts,
		     struct tracer_error *error)
{
	struct sockets *sockets = sockets_of(self);

	if (opts->sockets > TRACER_SOCKETS_NONE)
		return error_usage(error, "%u is no enum tracer_sockets", opts->sockets);
	if (opts->tls && opts->sockets == TRACER_SOCKETS_NONE)
		return error_usage(
			error,
			"--tls names the requests on sockets, which --sockets none leaves out");
	sockets->wanted = opts->tls ? TRACER_SOCKETS_ALL : opts->sockets;
	sockets->wants_tls = opts->tls;
	self->env->budget->wants_surcharges |= opts->tls;
	if (traffic_init(&sockets->traffic, self->env->coder, opts->traceparent))
		return error_no_memory(error);
	return 0;
}

struct hook {
	struct bpf_program *program;
	struct bpf_link **link;
	bool suits;
};

#define HOOK(name, suits)                                \
	{                                                \
		bpf->progs.name, &bpf->links.name, suits \
	}
#define NR_HOOKS 8
/* Those of reads and writes, which are all that a stand-in needs. */
#define NR_TRANSFER_HOOKS 5

/* In the order in which they are attached: a twin runs after its program. */
static struct hook hook_at(const struct programs *programs, size_t index)
{
	const struct kernel_features *has = &programs->features;
	struct tracer_bpf *bpf = programs->bpf;
	bool needs_twins = has->socket_tracepoints && has->preemptible_tracepoints;
	const struct hook hooks[NR_HOOKS] = {
		HOOK(on_send, has->socket_tracepoints),
		HOOK(on_send_twin, needs_twins),
		HOOK(on_recv, has->socket_tracepoints),
		HOOK(on_recv_twin, needs_twins),
		HOOK(on_syscall_exit, !has->socket_tracepoints),
		HOOK(on_data_ready, has->socket_tracepoints),
		HOOK(on_readable, !has->socket_tracepoints && has->kprobes),
		HOOK(on_socket_state, true),
	};

	return hooks[index];
}

static int prepare(struct collector *self, struct tracer_error *error)
{
	const struct programs *programs = self->env->programs;
	bool wanted = sockets_of(self)->wanted != TRACER_SOCKETS_NONE;

	(void)error;
	for (size_t i = 0; i < NR_HOOKS; i++) {
		struct hook hook = hook_at(programs, i);

		bpf_program__set_autoload(hook.program, wanted && hook.suits);
		bpf_program__set_autoattach(hook.program, false);
	}
	programs->bpf->rodata->tcp_sock_id = programs->features.tcp_sock_id;
	programs->bpf->rodata->unix_sock_id = programs->features.unix_sock_id;
	bpf_program__set_autoload(programs->bpf->progs.on_tls_call, sockets_of(self)->wants_tls);
	bpf_map__set_autocreate(programs->bpf->maps.sockets, wanted);
	bpf_map__set_autocreate(programs->bpf->maps.transfer_drafts, wanted);
	bpf_map__set_max_entries(programs->bpf->maps.transfer_drafts, programs->nr_cpus);
	return 0;
}

static void detach(struct sockets *sockets)
{
	for (size_t i = 0; i < NR_HOOKS; i++) {
		struct hook hook = hook_at(sockets->collector.env->programs, i);

		bpf_link__destroy(*hook.link);
		*hook.link = NULL;
	}
}

static int attach(struct sockets *sockets, size_t nr_hooks)
{
	libbpf_print_fn_t usual = quiet_libbpf();
	int err = requests_add_sites(&sockets->traffic.requests);

	for (size_t i = sockets->nr_attached; !err && i < nr_hooks; i++) {
		struct hook hook = hook_at(sockets->collector.env->programs, i);

		if (hook.suits && !(*hook.link = bpf_program__attach(hook.program)))
			err = -errno;
	}
	libbpf_set_print(usual);
	sockets->nr_attached = nr_hooks;
	return err;
}

static int on_object(struct collector *self, struct object *object, const struct elf_file *file,
		     struct tracer_error *error)
{
	struct sockets *sockets = sockets_of(self);
	int found = sockets->wants_tls ? tls_probes_add(self->env, object, file, error) : 0;

	sockets->saw_requests |= object->has_requests;
	sockets->saw_stand_in |= object->has_stand_in;
	sockets->saw_openssl |= found > 0;
	return found < 0 ? found : 0;
}

static void check_options(struct collector *self)
{
	if (sockets_of(self)->wants_tls && !sockets_of(self)->saw_openssl)
		notify_warning(
			self->env->notifier,
			"--tls found no SSL_read() to probe: requests in a TLS other than OpenSSL, such as Go's or Java's, are timed but have no op");
}

static void end_scan(struct sockets *sockets)
{
	sockets->some_lack_requests |= sockets->scan_has_code && !sockets->scan_has_requests;
	sockets->scan_has_code = sockets->scan_has_requests = false;
}

static void on_scan(struct collector *self, pid_t pid)
{
	(void)pid;
	end_scan(sockets_of(self));
}

static void on_mapping(struct collector *self, const struct object *object, pid_t pid,
		       const struct proc_mapping *mapping)
{
	struct sockets *sockets = sockets_of(self);

	(void)mapping;
	sockets->scan_has_code = true;
	sockets->scan_has_requests |= object->has_requests;
	if (!object->has_requests || object->has_stand_in || sockets->wanted != TRACER_SOCKETS_AUTO)
		return;
	self->env->programs->shared->some_have_requests = 1;
	programs_flag(self->env->programs, pid, PROCESS_HAS_REQUESTS);
}

/* The hooks run for the whole machine, so they wait until some process needs them. */
static size_t nr_hooks_needed(struct sockets *sockets)
{
	const struct collector_env *env = sockets->collector.env;

	end_scan(sockets);
	if (sockets->wanted == TRACER_SOCKETS_NONE || sockets->refused)
		return 0;
	if (sockets->wanted == TRACER_SOCKETS_ALL || sockets->some_lack_requests || env->endless ||
	    (env->launched && !sockets->saw_requests))
		return NR_HOOKS;
	return sockets->saw_stand_in ? NR_TRANSFER_HOOKS : 0;
}

/* Sockets that nobody asked for are no reason to refuse a trace. */
static int attach_if_needed(struct collector *self, struct tracer_error *error)
{
	struct sockets *sockets = sockets_of(self);
	size_t nr_hooks = nr_hooks_needed(sockets);
	int err = nr_hooks > sockets->nr_attached ? attach(sockets, nr_hooks) : 0;

	if (!err)
		return 0;
	detach(sockets);
	sockets->refused = true;
	error_system(error, err, "cannot watch sockets for requests");
	error_remedy(error, "run it with sudo, or give --sockets none");
	if (sockets->wanted == TRACER_SOCKETS_ALL)
		return err;
	notify_warning(self->env->notifier, "%s; %s", error->cause, error->remedy);
	return 0;
}

static int on_coverage(struct collector *self, int group)
{
	const struct budget *budget = self->env->budget;
	struct sockets *sockets = sockets_of(self);

	if (intern_find(&budget->groups[group].names, TLS_PROBES, strlen(TLS_PROBES))) {
		sockets->tls_from_ns = budget_on_from_ns(budget, (uint64_t)group);
		sockets->traffic.tls.nr_gaps++;
	}
	if (group != GROUP_SOCKETS)
		return 0;
	self->env->programs->bpf->bss->sockets_off = budget_is_off(budget, GROUP_SOCKETS);
	/* Each connection has to find its place again. */
	self->env->coder->nr_losses++;
	return 0;
}

static int start_traffic(struct sockets *sockets)
{
	struct budget *budget = sockets->collector.env->budget;

	sockets->has_traffic = true;
	return budget_add_name(budget, GROUP_SOCKETS, "socket:request")
		       ?: budget_add_name(budget, GROUP_SOCKETS, "socket:call");
}

static int on_record(struct collector *self, struct thread_stream *thread,
		     const struct ring_header *record)
{
	struct sockets *sockets = sockets_of(self);
	int stood_in;

	if (record->ns < budget_on_from_ns(self->env->budget, GROUP_SOCKETS) ||
	    (record->kind >= RING_PLAIN_READ &&
	     ((const struct ring_plain_text *)record)->called_ns < sockets->tls_from_ns))
		return 0;
	stood_in = sockets->saw_stand_in ? usdt_take_socket_record(self->env, thread, record) : 0;
	if (stood_in < 0 || (stood_in && sockets->wanted == TRACER_SOCKETS_AUTO))
		return stood_in < 0 ? stood_in : 0;
	if (!sockets->has_traffic && start_traffic(sockets))
		return -ENOMEM;
	return traffic_take(&sockets->traffic, thread, record);
}

static int on_other_record(struct collector *self, struct thread_stream *thread,
			   const struct ring_header *record)
{
	struct sockets *sockets = sockets_of(self);

	return sockets->has_traffic ? traffic_take(&sockets->traffic, thread, record) : 0;
}

static void on_lifecycle(struct collector *self, const struct ring_lifecycle *record)
{
	if (record->header.kind == RING_EXIT)
		traffic_settle_thread(&sockets_of(self)->traffic, &record->header);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the hook's type */
static int flush(struct collector *self, uint64_t *watermark_ns)
{
	struct sockets *sockets = sockets_of(self);
	struct traffic *traffic = &sockets->traffic;

	attach_if_needed(self, &(struct tracer_error){ 0 });
	if (traffic->counts.io_uring && !sockets->said_io_uring) {
		sockets->said_io_uring = true;
		notify_warning(
			self->env->notifier,
			"the bytes that go through io_uring cannot be read: those requests have no op, and a pipeline or a TLS handshake counts as one");
	}
	if (self->env->coder->stop_ns != UINT64_MAX)
		return 0;
	return traffic_settle(traffic, sub_or_zero(*watermark_ns, QUIET_NS), *watermark_ns)
		       ?: transcode_flush(self->env->coder);
}

static void warn_of_counts(const struct traffic_counts *counts, const struct notifier *notifier)
{
	/* Some always came before the trace did. */
	if (counts->unknown_arrivals > counts->requests / 20 + 10)
		notify_warning(
			notifier,
			"the arrival of %s of %s requests was not seen, so their times start at the read",
			text_count(counts->unknown_arrivals).s, text_count(counts->requests).s);
	if (counts->unsplit)
		notify_warning(
			notifier,
			"%s requests were in pipelines too large to be split, and each may stand for several",
			text_count(counts->unsplit).s);
	if (counts->unseen)
		notify_warning(
			notifier,
			"%s times, a socket's bytes went by unseen, as those of splice() or of another process do; the requests in them are missing or incomplete",
			text_count(counts->unseen).s);
	if (counts->evicted)
		notify_warning(notifier,
			       "%s requests were given up, since there were over %s connections",
			       text_count(counts->evicted).s, text_count(RING_MAX_SOCKETS).s);
}

static int finish(struct collector *self)
{
	struct traffic *traffic = &sockets_of(self)->traffic;

	warn_of_counts(&traffic->counts, self->env->notifier);
	return traffic_settle(traffic, UINT64_MAX, self->env->coder->stop_ns);
}

static void release(struct collector *self, struct links *to_close)
{
	(void)to_close;
	if (sockets_of(self)->traffic.conversations)
		traffic_release(&sockets_of(self)->traffic);
}

static const size_t record_bytes[] = {
	[RING_SOCKET_READ] = sizeof(struct ring_transfer),
	[RING_SOCKET_WRITE] = sizeof(struct ring_transfer),
	[RING_SOCKET_CONNECT] = sizeof(struct ring_socket_change),
	[RING_SOCKET_CLOSE] = sizeof(struct ring_socket_change),
	[RING_PLAIN_READ] = sizeof(struct ring_plain_text),
	[RING_PLAIN_WRITE] = sizeof(struct ring_plain_text),
};

const struct collector_ops sockets_collector = {
	.size = sizeof(struct sockets),
	.record_bytes = record_bytes,
	.nr_kinds = ARRAY_SIZE(record_bytes),
	.configure = configure,
	.prepare = prepare,
	.on_object = on_object,
	.on_scan = on_scan,
	.on_mapping = on_mapping,
	.on_ready = attach_if_needed,
	.check_options = check_options,
	.on_coverage = on_coverage,
	.on_record = on_record,
	.on_other_record = on_other_record,
	.on_lifecycle = on_lifecycle,
	.on_thread_exit = free,
	.flush = flush,
	.finish = finish,
	.release = release,
};
