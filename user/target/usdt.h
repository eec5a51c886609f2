/* SPDX-License-Identifier: BSD-2-Clause */
/* Other projects' USDTs in a file, from its stapsdt notes. */
#ifndef TARGET_USDT_H
#define TARGET_USDT_H

#include "base/intern.h"
#include "target/elf.h"
#include "target/usdt_arg.h"

/* The kernel looks for a semaphore in the first writable mapping of its page of the file. */
enum usdt_semaphore {
	SEMAPHORE_IN_ORDER,	/* or there is none */
	SEMAPHORE_BEHIND_RELRO, /* that is the wrong one until the loader makes it read-only */
	SEMAPHORE_UNREACHABLE,	/* it always is, or the semaphore is not in the file at all */
};

struct usdt_site {
	const char *label; /* "PROVIDER:NAME"; equal labels in a file are one pointer */
	const char *name;  /* the part after the colon */
	const char *arguments;
	uint64_t offset;	   /* of its NOP in the file */
	uint64_t semaphore_offset; /* 0 if the kernel is to raise none */
	enum usdt_semaphore semaphore;
	uint32_t nr_args;
	struct usdt_arg args[USDT_MAX_ARGS];
};

/* Zeroed is a file with none. */
struct file_usdts {
	struct usdt_site *sites; /* by label, then by offset */
	size_t nr_sites;
	size_t capacity;
	struct intern_set strings;
};

/* Leaves out the producer's own. Returns 0, -ENOMEM, or -E2BIG past FILE_MAX_PROBES. */
int file_usdts_read(struct file_usdts *usdts, const struct elf_file *file);
void file_usdts_release(struct file_usdts *usdts);

/* How many sites from @first on belong to the same probe. */
size_t usdt_nr_sites(const struct file_usdts *usdts, const struct usdt_site *first);

/* The body sees each probe's first site. */
#define usdts_for_each_probe(usdts, site)                       \
	for (const struct usdt_site *site = (usdts)->sites;     \
	     site && site < (usdts)->sites + (usdts)->nr_sites; \
	     site += usdt_nr_sites(usdts, site))

#endif /* TARGET_USDT_H */
