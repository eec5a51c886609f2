/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A collector gathers one kind of evidence. It has a BPF file, ring records and state of its own,
 * and a row in abi/ring/collectors.h. Capture knows it only by these hooks.
 */
#ifndef CAPTURE_COLLECTOR_H
#define CAPTURE_COLLECTOR_H

#include <tracer/consumer.h>

#include "abi/ring.h"
#include "base/error.h"

struct collector;
struct elf_file;
struct links;
struct object;
struct proc_mapping;
struct sighting;
struct thread_stream;

/* What capture lends to its collectors. */
struct collector_env {
	struct programs *programs;
	const struct ring *ring;
	struct transcoder *coder;
	struct budget *budget;
	struct worker *worker;
	struct linker *linker;
	struct tracer_info *info;
	const struct notifier *notifier;
	bool launched;		/* the target is a command of ours */
	bool endless;		/* targets come and go, so what they leave behind is given back */
	bool wants_unannounced; /* one was asked for probes that do not call the launcher */
	struct collector *collectors[NR_COLLECTORS];
};

static inline bool attach_launches(const struct tracer_attach_opts *opts)
{
	return !opts->nr_pids && !opts->endless;
}

/* Any hook may be NULL. Those that return int give 0 or -errno, and set @error if they have one. */
struct collector_ops {
	size_t size;	      /* of its state, which starts zeroed and with a struct collector */
	const char *evidence; /* in words, for a warning that some was lost */
	/* The least size of each kind of record. Any other record is counted as damage. */
	const size_t *record_bytes;
	size_t nr_kinds;

	/* Before anything is launched or loaded. */
	int (*configure)(struct collector *self, const struct tracer_attach_opts *opts,
			 struct tracer_error *error);
	/* Sets its programs' constants and chooses among them; then they are loaded. */
	int (*prepare)(struct collector *self, struct tracer_error *error);
	int (*start)(struct collector *self, struct tracer_error *error);

	/* A file is mapped as code for the first time. It may call object_add_uprobe(). */
	int (*on_object)(struct collector *self, struct object *object, const struct elf_file *file,
			 struct tracer_error *error);
	/* An object with uprobes is given back. The ring has had time to give their records. */
	void (*on_object_gone)(struct collector *self, const struct object *object);
	/* A process's maps are about to be read, since they may have changed. */
	void (*on_scan)(struct collector *self, pid_t pid);
	/* They show the code of an object, with uprobes or without. */
	void (*on_mapping)(struct collector *self, const struct object *object, pid_t pid,
			   const struct proc_mapping *mapping);
	/* It has an object that is now probed. Returns 1 if none of that code can have run yet. */
	int (*on_attached)(struct collector *self, const struct sighting *sighting);
	/* The overhead budget has turned one of its groups off or on, or changed its stand-in. */
	int (*on_coverage)(struct collector *self, int group);
	/* No object has uprobes. It fails if what was asked for will not come. */
	int (*on_no_objects)(struct collector *self, struct tracer_error *error);
	/* The first targets have their probes, and the trace is about to start. */
	int (*on_ready)(struct collector *self, struct tracer_error *error);
	/* Warns of each of its options that has matched nothing. */
	void (*check_options)(struct collector *self);

	/* For a record that holds earlier events. It comes before those that waited for them. */
	int (*on_arrival)(struct collector *self, struct thread_stream *thread,
			  const struct ring_header *record);
	/* Its records from within the trace, in the thread's order of time. */
	int (*on_record)(struct collector *self, struct thread_stream *thread,
			 const struct ring_header *record);
	/* Likewise the other collectors' records, each before its own collector has it. */
	int (*on_other_record)(struct collector *self, struct thread_stream *thread,
			       const struct ring_header *record);
	void (*on_lifecycle)(struct collector *self, const struct ring_lifecycle *record);
	/* Frees what it kept in the thread's @data. */
	void (*on_thread_exit)(void *data);

	/* After each round of records. If it holds events back, it lowers @watermark_ns to them. */
	int (*flush)(struct collector *self, uint64_t *watermark_ns);
	/* As source.list_blocked. */
	int (*list_blocked)(struct collector *self);
	/* After the last record. */
	int (*finish)(struct collector *self);
	/* Links are slow to close, and quicker all together, so it adds its own to @to_close. */
	void (*release)(struct collector *self, struct links *to_close);
};

struct collector {
	const struct collector_ops *ops;
	struct collector_env *env;
};

/* The body sees each collector that has @hook. */
#define for_each_collector(env, each, hook)                             \
	for (struct collector *const *slot_ = (env)->collectors, *each; \
	     slot_ < (env)->collectors + NR_COLLECTORS; slot_++)        \
		if ((each = *slot_) && each->ops->hook)

/* Makes one of each in @table, which is indexed by enum ring_collector. Returns 0 or -ENOMEM. */
int collectors_new(struct collector_env *env, const struct collector_ops *const *table);
void collectors_free(struct collector_env *env, struct links *to_close);

#endif /* CAPTURE_COLLECTOR_H */
