/* SPDX-License-Identifier: BSD-2-Clause */
/* Attaching a program to places in a file, by one uprobe_multi link or a perf event each. */
#ifndef CAPTURE_UPROBE_H
#define CAPTURE_UPROBE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "abi/ring.h"
#include "capture/links.h"

/* BPF_TRACE_UPROBE_MULTI, which the headers of libbpf 1.1 do not have. */
#define UPROBE_MULTI_ATTACH_TYPE 48

struct uprobe {
	uint64_t offset;
	/* Always give it if there is one: the kernel refuses two attachments that differ in it. */
	uint64_t semaphore_offset;
	uint64_t cookie;
};

struct uprobe_request {
	bool multi;
	int program_fd;
	int file_fd;
	pid_t pid;	       /* 0 for every process that maps the file */
	uint64_t cookie_flags; /* added to each probe's */
	const struct uprobe *probes;
	size_t nr_probes;
	struct ring_shared *shared; /* where to note their offsets; may be NULL */
};

/* Adds to @links, on failure too. Returns 0 or -errno. */
int uprobes_attach(struct links *links, const struct uprobe_request *request);

/* Marks the offset of a breakpoint in @probed, which is as ring_shared.probed_offsets. */
void uprobe_note_offset(uint8_t (*probed)[RING_PAGE_BYTES], uint64_t offset, bool for_all);

/* Where a probe can go at the start of the function at @offset. */
uint64_t uprobe_function_entry(int file_fd, uint64_t offset);

/* @program_fd was loaded with UPROBE_MULTI_ATTACH_TYPE. */
bool uprobe_multi_works(int program_fd);

#endif /* CAPTURE_UPROBE_H */
