/* SPDX-License-Identifier: BSD-2-Clause */
/* What a file's notes say about its copy of the producer (abi/object.h). */
#ifndef TARGET_SITES_H
#define TARGET_SITES_H

#include "base/intern.h"
#include "target/elf.h"

#define FILE_MAX_PROBES 65536

struct site_probe {
	uint64_t offset; /* of its NOP in the file */
	const struct interned *descriptor;
};

/* Zeroed is a file without the producer. */
struct file_sites {
	uint32_t version; /* its PRODUCER_ABI_VERSION; the rest is set only if that is ours */
	uint64_t head_address;
	uint64_t semaphore_offset;
	uint64_t flush_offset;
	struct site_probe *probes; /* by offset; an inlined site has several */
	size_t nr_probes;
	size_t capacity;
};

/* Adds the valid descriptors to @descriptors. Returns 0, -ENOMEM, or -E2BIG past the limit. */
int file_sites_read(struct file_sites *sites, const struct elf_file *file,
		    struct intern_set *descriptors);
void file_sites_release(struct file_sites *sites);

#endif /* TARGET_SITES_H */
