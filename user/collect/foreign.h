/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tracing other projects' USDTs. Rules give each probe of a file its roles, such as the begin of a
 * span, and each role gets a descriptor like those of our own sites.
 */
#ifndef COLLECT_FOREIGN_H
#define COLLECT_FOREIGN_H

#include "capture/budget.h"
#include "rules/rules.h"
#include "target/usdt.h"

#define PROBE_MAX_ROLES 8

struct known_site;
struct object;
struct track;
struct transcoder;

/* A span, or the mark of a probe that is in none. */
struct foreign_span {
	const char *name;
	const struct profile *profile; /* NULL if an option made it */
	const char *hint;
	enum budget_tier tier;
	uint32_t group;
	uint32_t groups; /* a bit for each budget group that has one of its probes */
	bool by_suffix;	 /* every end should have had a begin */
	bool counted;
	bool named;	    /* its first field is its name */
	bool needs_confirm; /* its state's probe must fire twice, or another in between */

	/* What its events have shown. */
	bool off;
	bool nests_in_place; /* a begin can be inside another that is no higher up the stack */
	bool ends_elsewhere; /* an end can be in another stack frame than its begin */
	bool ends_in_place;  /* one has been in the same */
	bool ends_afar;	     /* one has been as far from it as another fibre's would be */
	bool crosses;	     /* an end has come on another stack or thread than was in use */
	bool warned;
	uint64_t nr_begins;
	uint64_t nr_lone_ends;
};

/* A probe plays its roles in this order, so that it can end one instance and begin the next. */
enum role_kind {
	ROLE_END,
	/* Its first field's text opens the span, the same again continues it, and NULL ends it. */
	ROLE_STATE,
	ROLE_CONFIRM,
	ROLE_BEGIN,
	ROLE_MARK,
};

struct foreign_role {
	enum role_kind kind;
	struct foreign_span *span;
	struct known_site *site;     /* NULL for ROLE_CONFIRM */
	struct known_site *end_site; /* of ROLE_STATE */
};

struct foreign_site {
	struct foreign_role roles[PROBE_MAX_ROLES];
	uint32_t nr_roles;
	struct usdt_spec spec;
	struct uprobe uprobe;
	enum usdt_semaphore semaphore;
	bool may_fault; /* an argument can lie on a page that is not in memory */
};

/* The sites of one file, as a range of struct foreign's. */
struct foreign_range {
	size_t first;
	size_t size;
};

struct foreign {
	struct rules rules;
	struct budget *budget;
	struct map spans;	    /* by their name and profile */
	struct foreign_site *sites; /* by the index that cookies carry */
	size_t nr_sites;
	size_t capacity;
	struct intern_set labels; /* of the probes that were met, for suggestions */
	bool loads_libraries;

	/* Begins that have had no end, in any thread: an enum begin_state or a tid, by place. */
	struct map begins;
	uint64_t losses_seen; /* when @begins was last emptied */
	bool has_fibres;      /* some span crosses */
};

struct foreign_frame {
	struct foreign_span *span;
	struct known_site *site;
	uint64_t stack_pointer;
	uint64_t key;	/* a hash of its first field, for a state or a named span */
	uint32_t index; /* of the site that began it */
	bool confirmed;
	bool in_doubt;	/* a begin inside it was guessed to have no end */
	bool passed_by; /* an end was guessed to be another fibre's */
};

/* A thread's open foreign spans. Zeroed is empty. */
struct foreign_stack {
	struct foreign_frame *frames;
	size_t depth;
	size_t capacity;
	uint64_t nr_lone_ends;
	const struct foreign_span *guessed; /* the last of which an end was given up */
};

/* foreign.c */
int foreign_init(struct capture *capture, const struct tracer_attach_opts *opts,
		 struct tracer_error *error);
/* Chooses from the file's probes, and sets object->foreign. */
int foreign_read(struct capture *capture, struct object *object, const struct elf_file *file,
		 struct tracer_error *error);
/* @request has all but the program and the probes. Returns 0 or -errno. */
int foreign_attach(struct capture *capture, const struct object *object,
		   struct uprobe_request request);
/* Calls @fn with the names of these sites' spans and marks, with repeats; "" for a named span. */
void foreign_each_name(const struct foreign *foreign, struct foreign_range range,
		       void (*fn)(const char *name, void *ctx), void *ctx);
/*
 * For a target that has nothing to attach to yet. Returns 1 if it may yet load what the options ask
 * for, 0 if they ask for nothing, or -ENOENT.
 */
int foreign_check_absent(struct capture *capture, struct tracer_error *error);
/* Warns of each option and each chosen profile that has matched nothing. */
void foreign_check_rules(struct capture *capture);
void foreign_release(struct foreign *foreign);

/* foreign_roles.c */
/* Fills in the roles of the probe that starts at @probe. Returns 0, -ENOMEM or -E2BIG. */
int foreign_assign_roles(struct capture *capture, const struct file_usdts *usdts,
			 const struct usdt_site *probe, struct foreign_site *site);

/* foreign_fields.c */
struct foreign_field {
	const char *name; /* NULL for one that is called after its argument */
	uint8_t arg;
	uint8_t length_arg;
	bool is_string;
};

struct foreign_fields {
	struct foreign_field items[USDT_MAX_ARGS];
	uint32_t size;
};

/* Chooses the probe's fields, and makes the descriptors of its roles. Returns 0 or -errno. */
int foreign_describe(struct capture *capture, const struct usdt_site *probe,
		     struct foreign_site *site, struct foreign_fields *fields);
/* Works out how @site gets them from @usdt, which is one of the probe's places. */
void foreign_specify(struct foreign_site *site, const struct foreign_fields *fields,
		     const struct usdt_site *usdt, bool no_fields);
/* Writes the values of a record as a payload. Returns its end; @first_end is that of the first. */
uint8_t *foreign_payload(uint8_t *out, const struct usdt_spec *spec, const struct ring_usdt *record,
			 const uint8_t **first_end);

/* foreign_events.c. These return 0 or -ENOMEM. */
int transcode_usdt(struct transcoder *coder, struct track *track, const struct ring_usdt *record);
/* The group's probes are detached, so its spans that are open will get no end. */
int foreign_stop_group(struct transcoder *coder, int group);
/* At the end of the trace, warns of spans that mostly lacked their begins. */
int foreign_check_ends(struct transcoder *coder);

#endif /* COLLECT_FOREIGN_H */
