/* SPDX-License-Identifier: BSD-2-Clause */
/* Interns the names and span paths that outlive a pass. */
#ifndef EXPLAIN_STORE_H
#define EXPLAIN_STORE_H

#include "base/array.h"
#include "base/intern.h"
#include "explain/tail.h"

extern const char store_stand_in[];

/* Zeroed is empty. */
struct store {
	struct intern_set texts;
	size_t text_bytes;
	struct map paths;
	struct map requests; /* see async/requests.h */
	struct map purposes; /* of blocks, plus one, by all that tells them */
	/* Set by any part of the analysis, which carries on as best it can until it is seen. */
	bool out_of_memory;
};

/* Never NULL. Once a great deal of text is held, all new texts share one stand-in. */
const char *store_text(struct store *store, const char *text, size_t size);
/* A small number for one of its texts, or for NULL; and the reverse. */
static inline uint32_t store_number(const char *text)
{
	if (!text || text == store_stand_in)
		return !!text;
	return ((const struct interned *)(text - offsetof(struct interned, text)))->id + 2;
}

static inline const char *store_text_of(const struct store *store, uint64_t number)
{
	return number >= 2 ? store->texts.by_id[number - 2]->text : number ? store_stand_in : NULL;
}

/* The field's value as text, or NULL if it is of a type whose values are not told apart. */
const char *store_value(struct store *store, const struct tracer_field *field);
/* Its shape, or NULL if it has none other than itself. @owner names its span or event. */
const char *store_shape(struct store *store, const char *owner, const struct tracer_field *field);
/* Gives @parent when there are too many paths. */
const struct tail_path *store_path(struct store *store, const struct tail_path *parent,
				   const char *name, bool flow);
void store_release(struct store *store);

/* Adds a zeroed item to an array, and gives its address or NULL. */
#define store_push(store, items, count, capacity)                           \
	(array_reserve(items, capacity, (size_t)(count) + 1)                \
		 ? ((store)->out_of_memory = true, (__typeof__(items))NULL) \
		 : &(items)[(count)++])

#endif /* EXPLAIN_STORE_H */
