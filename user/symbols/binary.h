/* SPDX-License-Identifier: BSD-2-Clause */
/* What a file of code says about a place in it: the function's name, and how to find its caller. */
#ifndef SYMBOLS_BINARY_H
#define SYMBOLS_BINARY_H

#include <stdbool.h>

#include <tracer/event.h>

#include "base/map.h"
#include "base/util.h"
#include "symbols/frame_rule.h"
#include "symbols/names/names.h"
#include "target/maps.h"

struct place {
	uint64_t id;			    /* which no other place ever has */
	const struct tracer_binary *binary; /* this lasts while the file is in an address space */
	uint64_t address;		    /* at link time; the offset if that is unknown */
	uint64_t function;		    /* its start, or 0 */
	struct frame_rule rule;
	char name[]; /* of the function, or empty */
};

/* One mapping of an ELF file's code. */
struct loaded_binary {
	const struct proc_mapping *mapping;
	const struct elf_file *file;
	uint64_t bias; /* what to add to its link-time addresses */
};

/* Zeroed is empty. Open files and memory are bounded; what is dropped is read again at need. */
struct binaries {
	struct map by_identity;
	size_t nr_open;
	size_t loaded_bytes;
	size_t place_bytes;
	size_t runtime_bytes; /* of the runtimes' caches in all processes, which share the limit */
	uint64_t nr_places_read;
	unsigned int nr_overflows;  /* times that all was unloaded */
	size_t debug_granted_bytes; /* 0 until debug information is wanted */
	size_t debug_room_bytes;    /* what is left of that */
};

/* Once the runtimes have this much between them, each process keeps only a little. */
#define MAX_RUNTIME_BYTES (16 * MIB)

/* Takes a reference, and opens the file now, since it may be out of reach when it is needed. */
struct binary *binary_get(struct binaries *all, const struct proc_mapping *mapping);
struct binary *binary_hold(struct binary *binary);
void binary_put(struct binaries *all, struct binary *binary);
/* As the process that first mapped it saw it. */
const char *binary_path(const struct binary *binary);
/* Whether the process still has this very file there. */
bool binary_is_mapped(const struct binary *binary, const struct proc_mapping *mapping);

/* The place at @address in @mapping, valid until the next call; NULL when out of memory. */
const struct place *binary_place(struct binaries *all, struct binary *binary,
				 const struct proc_mapping *mapping, uint64_t address);

/* What DWARF says of a place, valid until the next call; or NULL. */
const struct sources *binary_sources(struct binaries *all, const struct tracer_binary *public,
				     uint64_t address);

/* Returns false if it cannot be read. @loaded is valid until the next call. */
bool binary_open_elf(struct binaries *all, struct binary *binary,
		     const struct proc_mapping *mapping, struct loaded_binary *loaded);

#endif /* SYMBOLS_BINARY_H */
