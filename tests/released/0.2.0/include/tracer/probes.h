/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What can be traced: the probes of a process or a file, and what works on this machine. Link with
 * `pkg-config --libs tracer`.
 *
 * What a callback is given is valid during the call only, and only grows at its end. Names come
 * from the file and may hold any bytes.
 */
#ifndef TRACER_PROBES_H
#define TRACER_PROBES_H

#include <tracer/consumer.h>

#ifdef __cplusplus
extern "C" {
#endif

/** All but a USDT and a function are <tracer/probe.h>'s. */
enum tracer_probe_kind {
	TRACER_PROBE_USDT = 0, /**< another project's */
	TRACER_PROBE_PARENT_SCOPE = 1,
	TRACER_PROBE_SCOPE = 2,
	TRACER_PROBE_NAMED_SCOPE = 3, /**< its name is known only at run time */
	TRACER_PROBE_BEGIN = 4,
	TRACER_PROBE_END = 5,
	TRACER_PROBE_ANNOTATE = 6,
	TRACER_PROBE_MARK = 7,
	TRACER_PROBE_EVENT = 8,
	TRACER_PROBE_COUNTER = 9,
	TRACER_PROBE_FLOW_BEGIN = 10,
	TRACER_PROBE_FLOW_END = 11,
	TRACER_PROBE_ALLOC = 12,
	TRACER_PROBE_ALLOC_FLUSH = 13,
	TRACER_PROBE_FUNCTION = 14,
	TRACER_PROBE_ASYNC_BEGIN = 15,
	TRACER_PROBE_ASYNC_END = 16,
	TRACER_PROBE_ASYNC_RUN = 17,
	TRACER_PROBE_ASYNC_READY = 18,
};

/** A field of one of our sites, or an argument of a USDT. This struct never grows. */
struct tracer_probe_field {
	const char *name; /**< "arg0", "arg1", ... for a USDT */
	enum tracer_field_type type;
	uint32_t size_bytes;  /**< of a USDT's argument; else 0 */
	const char *location; /**< as the USDT's note has it, "-4@8(%rsp)" say; else empty */
	/** Why it will be null, at one of the probe's sites at least. NULL if it can be read. */
	const char *unreadable;
};

struct tracer_probe {
	enum tracer_probe_kind kind;
	const char *kind_name; /**< in words: "usdt", "parent scope", "flow begin" */
	const char *object;    /**< the path of the executable or the library */
	const char *provider;  /**< of a USDT; else empty */
	const char *name;
	const char *file;  /**< in the source; empty for a USDT */
	uint32_t line;	   /**< likewise 0 */
	uint32_t nr_sites; /**< its places in the code, which inlining multiplies */
	bool counted;	   /**< counters are read at it by default */
	uint32_t nr_fields;
	const struct tracer_probe_field *fields;
	/* These five are for a function, whose sites are its entry and its exits. */
	const char *symbol;  /**< its mangled name; NULL for one that was only inlined */
	const char *refusal; /**< why it cannot be traced, or NULL */
	const char *alias;   /**< another function with the same code, or NULL */
	uint64_t nr_inlined; /**< copies of it, whose calls are not seen; or TRACER_UNKNOWN */
	uint32_t nr_tail_calls;
};

/** Returns 0 to go on. Anything else ends the listing, and is its result. */
typedef int (*tracer_probe_fn)(const struct tracer_probe *probe, void *ctx);

/** What to list: @pid or @path. */
struct tracer_list_opts {
	size_t sz;
	pid_t pid; /**< its executable and libraries; it takes the right to read its memory map */
	const char *path;
	/** Hears of objects that were left out, such as one that cannot be read. */
	tracer_notice_fn notice;
	void *notice_ctx;
	const char *funcs; /**< "[OBJECT:]GLOB": list these functions, in place of the probes */
};

/**
 * Calls @fn for each probe, an object at a time: our sites by file and line, with one call for a
 * scope, then the USDTs by provider and name. Returns 0, also if there are none, or -errno.
 */
TRACER_API int tracer_list(const struct tracer_list_opts *opts, tracer_probe_fn fn, void *ctx,
			   struct tracer_error *error);

enum tracer_finding_status {
	TRACER_FINDING_OK = 0,
	TRACER_FINDING_LIMITED = 1, /**< tracing works, but something is missing or slower */
	TRACER_FINDING_FAILED = 2,  /**< attaching will not work */
	TRACER_FINDING_UNKNOWN = 3, /**< it could not be tried, because of an earlier finding */
};

struct tracer_finding {
	/** One word that stays the same across releases: "rights", "btf", "pmu", "probes"... */
	const char *topic;
	enum tracer_finding_status status;
	const char *detail; /**< what was found, in one line */
	const char *remedy; /**< what to do about it; may be empty */
};

/** Returns 0 to go on. Anything else ends the check, and is its result. */
typedef int (*tracer_finding_fn)(const struct tracer_finding *finding, void *ctx);

struct tracer_check_opts {
	size_t sz;
	pid_t pid; /**< a process to look at too, or 0 */
};

/**
 * Tries what tracing needs, without touching the target, and calls @fn with each finding. Returns
 * 0 whatever they are, or -errno if the check itself failed. @opts may be NULL.
 */
TRACER_API int tracer_check(const struct tracer_check_opts *opts, tracer_finding_fn fn, void *ctx,
			    struct tracer_error *error);

#ifdef __cplusplus
}
#endif

#endif /* TRACER_PROBES_H */
