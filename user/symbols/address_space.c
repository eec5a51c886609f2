// SPDX-License-Identifier: BSD-2-Clause
/* Each process's mappings of code, with the times between which each can have been there. */
#include "symbols/address_space.h"

#include <signal.h>
#include <stdlib.h>

#include "abi/ring/stacks.h"
#include "base/array.h"
#include "target/maps.h"
#include "target/proc.h"

#define MAX_REGIONS 131072
#define MAX_REGIONS_IN_SPACE 2048
#define SWEEP_NS (250 * NS_PER_MS)
/* An address outside every file, a JIT's say, has the mappings read no more often than this. */
#define RETRY_NS NS_PER_S
#define STILL_THERE UINT64_MAX

struct region {
	struct proc_mapping mapping; /* its path is the binary's */
	struct binary *binary;
	uint64_t image;
	uint64_t absent_ns; /* it was mapped after this */
	uint64_t seen_ns;
	uint64_t gone_ns; /* it was unmapped before this */
};

struct address_space {
	struct region *regions;
	size_t size;
	size_t capacity;
	uint64_t image;
	uint64_t version;
	uint64_t read_ns;
	uint64_t retry_ns;
	uint64_t dead_ns; /* 0 until it is found dead */
	bool may_overlap; /* some region has gone, and another may have come in its place */
};

struct reading {
	struct address_spaces *spaces;
	struct address_space *space;
	uint64_t image;
	uint64_t ns;
	size_t next; /* where the last reading had the mapping that follows */
};

static struct address_space *space_of(struct address_spaces *spaces, pid_t pid)
{
	struct address_space *space = map_get(&spaces->by_pid, (uint64_t)pid);

	if (space)
		return space;
	space = calloc(1, sizeof(*space));
	if (space && !map_put(&spaces->by_pid, (uint64_t)pid, space))
		return space;
	free(space);
	return NULL;
}

/* Takes over the reference to the binary. */
static void add_region(struct address_spaces *spaces, struct address_space *space,
		       const struct region *region)
{
	if (spaces->nr_regions >= MAX_REGIONS || space->size >= MAX_REGIONS_IN_SPACE ||
	    array_reserve(space->regions, space->capacity, space->size + 1)) {
		binary_put(&spaces->binaries, region->binary);
		return;
	}
	space->regions[space->size++] = *region;
	space->version++;
	spaces->nr_regions++;
}

/* Drops the regions from @first on that had gone by @ns. */
static void drop_regions(struct address_spaces *spaces, struct address_space *space, size_t first,
			 uint64_t ns)
{
	size_t kept = first;

	for (size_t i = first; i < space->size; i++) {
		if (space->regions[i].gone_ns > ns)
			space->regions[kept++] = space->regions[i];
		else
			binary_put(&spaces->binaries, space->regions[i].binary);
	}
	spaces->nr_regions -= space->size - kept;
	space->size = kept;
}

static void space_free(struct address_spaces *spaces, struct address_space *space)
{
	drop_regions(spaces, space, 0, STILL_THERE);
	free(space->regions);
	free(space);
}

static bool same_mapping(const struct proc_mapping *a, const struct proc_mapping *b)
{
	return a->start == b->start && a->end == b->end && a->offset == b->offset &&
	       a->device == b->device && a->inode == b->inode;
}

static int see_mapping(const struct proc_mapping *mapping, void *ctx)
{
	struct reading *reading = ctx;
	struct address_space *space = reading->space;
	struct region fresh = { .mapping = *mapping,
				.image = reading->image,
				.absent_ns = space->read_ns,
				.seen_ns = reading->ns,
				.gone_ns = STILL_THERE };

	for (size_t i = 0; i < space->size; i++) {
		struct region *region = &space->regions[reading->next++ % space->size];

		if (region->gone_ns == STILL_THERE && region->image == reading->image &&
		    same_mapping(&region->mapping, mapping)) {
			region->mapping.tid = mapping->tid;
			region->seen_ns = reading->ns;
			return 0;
		}
	}
	fresh.binary = binary_get(&reading->spaces->binaries, mapping);
	if (fresh.binary) {
		fresh.mapping.path = binary_path(fresh.binary);
		add_region(reading->spaces, space, &fresh);
	}
	return 0;
}

/* 0 for a process that has exited, or is in the middle of an exec. */
static uint64_t read_image(pid_t pid)
{
	uint64_t code, stack;

	return proc_layout(pid, &code, &stack) && code > 1 ? ring_image(code, stack) : 0;
}

void address_spaces_refresh(struct address_spaces *spaces, pid_t pid)
{
	struct address_space *space = space_of(spaces, pid);
	struct reading reading = { .spaces = spaces, .space = space, .ns = monotonic_ns() };
	uint64_t end_ns;
	size_t known;

	if (!space)
		return;
	known = space->size;
	reading.image = read_image(pid);
	if (!reading.image)
		return;
	/* After an exec or an exit meanwhile, there is no telling whose mappings these were. */
	if (proc_each_code(pid, see_mapping, &reading) || read_image(pid) != reading.image) {
		drop_regions(spaces, space, known, STILL_THERE);
		return;
	}
	end_ns = monotonic_ns();
	for (struct region *region = space->regions; region < space->regions + known; region++) {
		if (region->gone_ns == STILL_THERE && region->seen_ns != reading.ns) {
			region->gone_ns = end_ns;
			space->may_overlap = true;
		}
	}
	space->image = reading.image;
	space->read_ns = reading.ns;
	space->dead_ns = 0;
}

void address_spaces_expect_code(struct address_spaces *spaces, pid_t pid)
{
	struct address_space *space = map_get(&spaces->by_pid, (uint64_t)pid);

	if (space)
		space->retry_ns = 0;
}

void address_spaces_fork(struct address_spaces *spaces, pid_t parent, pid_t child, uint64_t ns)
{
	const struct address_space *from = map_get(&spaces->by_pid, (uint64_t)parent);
	struct address_space *space = from ? space_of(spaces, child) : NULL;

	if (!space || space->size)
		return;
	for (size_t i = 0; i < from->size; i++) {
		struct region region = from->regions[i];

		if (ns < region.absent_ns || ns > region.gone_ns)
			continue;
		region.mapping.tid = child;
		region.seen_ns = 0;
		region.gone_ns = STILL_THERE;
		binary_hold(region.binary);
		add_region(spaces, space, &region);
	}
	space->image = from->image;
	space->may_overlap = from->may_overlap;
}

void address_spaces_advance(struct address_spaces *spaces, uint64_t ns)
{
	uint64_t dead[1024];
	size_t nr_dead = 0;

	if (ns < spaces->swept_ns + SWEEP_NS)
		return;
	map_for_each(&spaces->by_pid, slot) {
		struct address_space *space = slot->value;

		drop_regions(spaces, space, 0, spaces->swept_ns);
		if (!space->dead_ns && kill((pid_t)slot->key, 0) && errno == ESRCH)
			space->dead_ns = monotonic_ns();
		else if (space->dead_ns && space->dead_ns < ns && nr_dead < ARRAY_SIZE(dead))
			dead[nr_dead++] = slot->key;
	}
	if (nr_dead < ARRAY_SIZE(dead))
		spaces->swept_ns = ns;
	while (nr_dead--) {
		if (spaces->on_drop)
			spaces->on_drop(spaces, (pid_t)dead[nr_dead]);
		space_free(spaces, map_remove(&spaces->by_pid, dead[nr_dead]));
	}
}

static bool may_be_there(const struct region *region, const struct moment *moment)
{
	return region->image == moment->image && moment->ns >= region->absent_ns &&
	       moment->ns <= region->gone_ns;
}

/* Counts the regions that can have held @address, and gives one of them. */
static size_t find_regions(const struct address_space *space, const struct moment *moment,
			   uint64_t address, struct region **found)
{
	size_t count = 0;

	for (size_t i = 0; i < space->size && (!count || space->may_overlap); i++) {
		struct region *region = &space->regions[i];

		if (address < region->mapping.start || address >= region->mapping.end ||
		    !may_be_there(region, moment))
			continue;
		*found = region;
		count++;
	}
	return count;
}

/* A library may have taken an unloaded one's address. This is far cheaper than a refresh. */
static bool confirm(struct region *region)
{
	uint64_t now_ns = monotonic_ns();

	if (region->mapping.inode && !binary_is_mapped(region->binary, &region->mapping))
		return false;
	region->seen_ns = now_ns;
	return true;
}

static bool is_stale(struct address_space *space, const struct moment *moment,
		     struct region *region)
{
	if (space->read_ns > moment->ns)
		return false;
	if (region)
		return region->seen_ns < moment->ns && !confirm(region);
	if (space->image == moment->image && moment->ns < space->retry_ns)
		return false;
	space->retry_ns = moment->ns + RETRY_NS;
	return true;
}

const struct place *address_spaces_place(struct address_spaces *spaces, const struct moment *moment,
					 uint64_t address)
{
	struct address_space *space = space_of(spaces, moment->pid);
	struct region *region = NULL;
	size_t count;

	if (!space)
		return NULL;
	count = find_regions(space, moment, address, &region);
	if (is_stale(space, moment, region)) {
		address_spaces_refresh(spaces, moment->pid);
		count = find_regions(space, moment, address, &region);
	}
	if (count != 1)
		return NULL;
	return binary_place(&spaces->binaries, region->binary, &region->mapping, address);
}

uint64_t address_spaces_version(const struct address_spaces *spaces, pid_t pid)
{
	const struct address_space *space = map_get(&spaces->by_pid, (uint64_t)pid);

	return space ? space->version : 0;
}

int address_spaces_each_binary(struct address_spaces *spaces, const struct moment *moment,
			       int (*fn)(const struct loaded_binary *loaded, void *ctx), void *ctx)
{
	const struct address_space *space = map_get(&spaces->by_pid, (uint64_t)moment->pid);
	struct loaded_binary loaded;
	int result = 0;

	for (size_t i = 0; space && i < space->size && !result; i++) {
		const struct region *region = &space->regions[i];

		if (may_be_there(region, moment) &&
		    binary_open_elf(&spaces->binaries, region->binary, &region->mapping, &loaded))
			result = fn(&loaded, ctx);
	}
	return result;
}

void address_spaces_release(struct address_spaces *spaces)
{
	map_for_each(&spaces->by_pid, slot)
		space_free(spaces, slot->value);
	map_release(&spaces->by_pid);
	map_release(&spaces->binaries.by_identity);
}
