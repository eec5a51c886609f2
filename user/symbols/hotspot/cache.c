// SPDX-License-Identifier: BSD-2-Clause
/* Places in code and methods by address, each with the time since when it has been there. */
#include "symbols/hotspot/cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "symbols/binary.h"
#include "symbols/hotspot/scopes.h"

#define MAX_CACHE_BYTES (8 * MIB)
#define LITTLE_BYTES (128 * KIB)
/* About what a map and malloc() keep for each entry. */
#define OVERHEAD_BYTES 64
/*
 * With no earlier count to compare, as for a trace's first stacks, this much is taken to have been
 * quiet. To reuse an address within it takes two sweeps, or a collection, and then new code.
 */
#define ASSUMED_QUIET_NS NS_PER_S

struct cached_method {
	struct lifetime lifetime;
	struct java_method *method;
};

/* Returns false if the process has gone. */
static bool watch_read(struct reuse_watch *watch, const struct vm *vm, enum vm_symbol counter)
{
	uint64_t before_ns = monotonic_ns(), address = vm->symbols[counter], count = 0;

	if (address && !vm_read(vm, address, &count, sizeof(count)))
		return false;
	if (!address || (!watch->read_ns && count))
		watch->quiet_since_ns = sub_or_zero(monotonic_ns(), ASSUMED_QUIET_NS);
	else if (count != watch->count)
		watch->quiet_since_ns = monotonic_ns();
	watch->epoch += !address || count != watch->count;
	watch->count = count;
	watch->read_ns = before_ns;
	return true;
}

/* One reading serves all the stacks that were taken before it. */
static bool watch_covers(struct reuse_watch *watch, const struct vm *vm, enum vm_symbol counter,
			 uint64_t ns)
{
	return ns < watch->read_ns || watch_read(watch, vm, counter);
}

/* For what has just been read. */
static struct lifetime lifetime_new(struct reuse_watch *watch, const struct vm *vm,
				    enum vm_symbol counter)
{
	struct lifetime lifetime = { UINT64_MAX, watch->epoch };

	if (watch_read(watch, vm, counter))
		lifetime.from_ns = watch->quiet_since_ns;
	return lifetime;
}

static void charge(struct jvm_cache *cache, size_t bytes)
{
	cache->bytes += bytes;
	*cache->shared_bytes += bytes;
}

static void make_room(struct jvm_cache *cache)
{
	if (cache->bytes >
	    (*cache->shared_bytes > MAX_RUNTIME_BYTES ? LITTLE_BYTES : MAX_CACHE_BYTES))
		jvm_cache_clear(cache);
}

static void forget_method(struct cached_method *cached)
{
	if (cached)
		free(cached->method);
	free(cached);
}

static struct cached_method *add_method(struct jvm_cache *cache, uint64_t address,
					struct java_method *method)
{
	struct cached_method *cached = method ? malloc(sizeof(*cached)) : NULL;

	if (!cached || map_put(&cache->methods, address, cached)) {
		free(cached);
		free(method);
		return NULL;
	}
	cached->lifetime = lifetime_new(&cache->unloadings, cache->vm, SYMBOL_UNLOADINGS);
	cached->method = method;
	charge(cache, method->bytes + 2 * OVERHEAD_BYTES);
	return cached;
}

/* As of the watch's last reading. */
static struct cached_method *find_method(struct jvm_cache *cache, uint64_t address, bool doubted)
{
	struct cached_method *cached = map_get(&cache->methods, address);
	struct java_method *method;

	if (cached && cached->lifetime.epoch == cache->unloadings.epoch && !doubted)
		return cached;
	method = java_method_read(cache->vm, address);
	if (cached && method && java_method_equal(cached->method, method)) {
		free(method);
		cached->lifetime.epoch = cache->unloadings.epoch;
		return cached;
	}
	forget_method(map_remove(&cache->methods, address));
	return add_method(cache, address, method);
}

const struct java_method *jvm_cache_method(struct jvm_cache *cache, uint64_t address,
					   uint64_t pool_cache, uint64_t ns)
{
	const struct cached_method *cached;

	make_room(cache);
	if (!address || !watch_covers(&cache->unloadings, cache->vm, SYMBOL_UNLOADINGS, ns))
		return NULL;
	cached = find_method(cache, address, false);
	/* Redefining a class frees methods too, and gives it another constant pool. */
	if (cached && pool_cache && cached->method->pool_cache != pool_cache)
		cached = find_method(cache, address, true);
	if (!cached || ns < cached->lifetime.from_ns ||
	    (pool_cache && cached->method->pool_cache != pool_cache))
		return NULL;
	return cached->method;
}

static const char *keep_text(struct jvm_cache *cache, const char *text)
{
	size_t count = cache->texts.size, size = strlen(text);
	const struct interned *kept = intern_add(&cache->texts, text, size);

	charge(cache, (cache->texts.size - count) * (size + OVERHEAD_BYTES));
	return kept ? kept->text : "";
}

static struct code_place *place_new(struct jvm_cache *cache, size_t nr_frames)
{
	size_t bytes = sizeof(struct code_place) + nr_frames * sizeof(struct code_frame);
	struct code_place *place = calloc(1, bytes);

	if (place)
		place->nr_frames = nr_frames;
	charge(cache, bytes + OVERHEAD_BYTES);
	return place;
}

static struct code_place *read_stub(struct jvm_cache *cache, const struct blob *blob, uint64_t pc)
{
	struct code_place *place = place_new(cache, 1);
	char name[VM_NAME_BYTES];

	stub_name(cache->vm, blob, pc, name);
	if (place)
		place->frames[0] = (struct code_frame){ keep_text(cache, name), "", 0 };
	return place;
}

/* The methods of a live nmethod are live, so their own lifetimes do not matter. */
static struct code_frame read_frame(struct jvm_cache *cache, const struct scope *scope)
{
	const struct cached_method *cached = find_method(cache, scope->method, false);

	if (!cached)
		return (struct code_frame){ "", "", 0 };
	return (struct code_frame){ keep_text(cache, cached->method->name),
				    keep_text(cache, cached->method->file),
				    java_method_line(cached->method, scope->bytecode_index) };
}

static struct code_place *read_compiled(struct jvm_cache *cache, const struct blob *blob,
					uint64_t pc)
{
	const struct vm *vm = cache->vm;
	struct code_place *place;
	struct scopes scopes;
	bool is_described;

	if (!watch_read(&cache->unloadings, vm, SYMBOL_UNLOADINGS))
		return NULL;
	/* A native method has no debug information, and nothing inlined. */
	is_described = scopes_read(vm, blob, pc, &scopes) || !blob->code.nr_descs;
	place = place_new(cache, scopes.size);
	if (!place)
		return NULL;
	for (size_t i = 0; i < scopes.size; i++)
		place->frames[i] = read_frame(cache, &scopes.items[i]);
	place->nmethod = blob->address;
	place->nmethod_id = (uint32_t)vm_member(&blob->header, vm->at.nmethod_id, 4);
	place->original_pc = nmethod_original_pc(vm, blob, pc);
	place->hides_inlined = !is_described;
	if (nmethod_id(vm, blob->address) == place->nmethod_id)
		return place;
	free(place);
	return NULL;
}

static struct code_place *read_place(struct jvm_cache *cache, uint64_t pc)
{
	struct code_place *place;
	struct blob blob;

	if (!blob_read(cache->vm, pc, &blob))
		return NULL;
	place = blob.is_nmethod ? read_compiled(cache, &blob, pc) : read_stub(cache, &blob, pc);
	if (place) {
		place->rule = blob_caller_rule(cache->vm, &blob, pc);
		place->is_resumed = place->original_pc.base || blob_is_resumed_at(&blob, pc);
		place->lifetime = lifetime_new(&cache->sweeps, cache->vm, SYMBOL_SWEEPS);
	}
	blob_release(&blob);
	if (place && !map_put(&cache->places, pc, place))
		return place;
	free(place);
	return NULL;
}

static bool is_still_there(const struct jvm_cache *cache, struct code_place *place)
{
	if (place->nmethod && place->lifetime.epoch != cache->sweeps.epoch &&
	    nmethod_id(cache->vm, place->nmethod) != place->nmethod_id)
		return false;
	place->lifetime.epoch = cache->sweeps.epoch;
	return true;
}

const struct code_place *jvm_cache_place(struct jvm_cache *cache, uint64_t pc, uint64_t ns)
{
	struct code_place *place;

	make_room(cache);
	if (!watch_covers(&cache->sweeps, cache->vm, SYMBOL_SWEEPS, ns))
		return NULL;
	place = map_get(&cache->places, pc);
	if (!place || !is_still_there(cache, place)) {
		free(map_remove(&cache->places, pc));
		place = read_place(cache, pc);
	}
	return place && ns >= place->lifetime.from_ns ? place : NULL;
}

void jvm_cache_clear(struct jvm_cache *cache)
{
	map_for_each(&cache->places, slot)
		free(slot->value);
	map_for_each(&cache->methods, slot)
		forget_method(slot->value);
	map_release(&cache->places);
	map_release(&cache->methods);
	intern_release(&cache->texts);
	*cache->shared_bytes -= cache->bytes;
	cache->bytes = 0;
}
