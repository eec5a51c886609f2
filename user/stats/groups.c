// SPDX-License-Identifier: BSD-2-Clause
/* Splitting a span's figures by the value of one field. */
#include "stats/groups.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/shape.h"
#include "events/fields.h"
#include "stats/recent.h"

#define MAX_OTHER_FIELDS 256
/* A value's key is its type, whether it was cut, and its bytes. */
#define KEY_HEADER_BYTES 2

static int note_other_fields(struct grouping *grouping, const struct tracer_event *event)
{
	struct intern_set *names = &grouping->other_fields;

	for (uint32_t i = 0; i < event->nr_fields && names->size < MAX_OTHER_FIELDS; i++)
		if (!intern_add(names, event->fields[i].name, strlen(event->fields[i].name)))
			return -ENOMEM;
	return 0;
}

struct span_group *span_groups_add(struct span_groups *groups)
{
	struct span_group *group;

	if (array_reserve(groups->items, groups->capacity, groups->size + 1))
		return NULL;
	group = calloc(1, sizeof(*group));
	if (group)
		groups->items[groups->size++] = group;
	return group;
}

static bool has_data(const struct tracer_field *field)
{
	return field->type == TRACER_FIELD_STR || field->type == TRACER_FIELD_BYTES;
}

static size_t make_key(const struct tracer_field *field, char *key)
{
	size_t size =
		has_data(field) ? min_u64(field->size, GROUPS_MAX_VALUE_BYTES) : sizeof(field->u64);

	key[0] = (char)field->type;
	key[1] = (char)(has_data(field) && (field->cut || field->size > size));
	if (size)
		memcpy(key + KEY_HEADER_BYTES,
		       has_data(field) ? field->data : (const void *)&field->u64, size);
	return KEY_HEADER_BYTES + size;
}

static void show_value(struct span_group *group, const struct interned *key)
{
	group->value.cut = key->text[1];
	group->value.data = key->text + KEY_HEADER_BYTES;
	group->value.size = key->size - KEY_HEADER_BYTES;
}

static struct span_group *overflow_of(struct span_groups *groups)
{
	if (!groups->overflow)
		groups->overflow = span_groups_add(groups);
	if (groups->overflow)
		groups->overflow->overflow = true;
	return groups->overflow;
}

static const struct interned *add_key(struct span_groups *groups, const char *key, size_t size,
				      struct span_group *group)
{
	const struct interned *value = intern_add(&groups->values, key, size);

	return value && !map_put(&groups->by_value_id, value->id, group) ? value : NULL;
}

/* Gives 0 if the value has no shape. */
static size_t make_shape_key(const struct tracer_event *event, const struct tracer_field *field,
			     char *key)
{
	size_t size = 0;

	if (field->type == TRACER_FIELD_STR && !span_has_shapes(event->name))
		size = shape_value(key + KEY_HEADER_BYTES, GROUPS_MAX_VALUE_BYTES, field->data,
				   field->size, field->cut);
	key[0] = (char)field->type;
	key[1] = false;
	return size ? KEY_HEADER_BYTES + size : 0;
}

/* Statements and paths of one shape share a group, which shows its value while it has only one. */
static struct span_group *group_of(struct span_groups *groups, struct grouping *grouping,
				   const struct tracer_event *event,
				   const struct tracer_field *field)
{
	char key[KEY_HEADER_BYTES + GROUPS_MAX_VALUE_BYTES], shape[sizeof(key)];
	size_t size = make_key(field, key), shape_size;
	const struct interned *value = intern_find(&groups->values, key, size);
	struct span_group *group = value ? map_get(&groups->by_value_id, value->id) : NULL;

	if (group && (!has_data(field) || group->value.data == value->text + KEY_HEADER_BYTES))
		return group;
	shape_size = make_shape_key(event, field, shape);
	value = shape_size ? intern_find(&groups->values, shape, shape_size) : NULL;
	if (value) {
		group = map_get(&groups->by_value_id, value->id);
		if (group)
			show_value(group, value);
	}
	if (group)
		return group;
	if (groups->nr_values >= GROUPS_MAX_PER_SPAN || grouping->nr_groups >= GROUPS_MAX)
		return overflow_of(groups);
	group = span_groups_add(groups);
	value = group ? add_key(groups, key, size, group) : NULL;
	if (!value || (shape_size && !add_key(groups, shape, shape_size, group)))
		return NULL;
	groups->nr_values++;
	grouping->nr_groups++;
	group->value = *field;
	group->value.name = grouping->field;
	if (has_data(field))
		show_value(group, value);
	return group;
}

int span_groups_find(struct span_groups *groups, struct grouping *grouping,
		     const struct tracer_event *event, const struct span_figures *so_far,
		     struct span_group **group)
{
	const struct tracer_field *field = event_field(event, grouping->field);

	*group = NULL;
	if (!field && !groups->size)
		return grouping->nr_groups ? 0 : note_other_fields(grouping, event);
	/* Groups start at the first instance with the field, so that most spans need none. */
	if (!groups->size && (so_far->wall_ns.count || so_far->incomplete)) {
		groups->missing = span_groups_add(groups);
		if (!groups->missing)
			return -ENOMEM;
		groups->missing->figures = *so_far;
		groups->missing->figures.last = NULL;
		if (histogram_copy(&groups->missing->figures.wall_ns, &so_far->wall_ns) ||
		    recent_copy(&groups->missing->figures.last, so_far->last))
			return -ENOMEM;
	}
	if (!field && !groups->missing)
		groups->missing = span_groups_add(groups);
	*group = field ? group_of(groups, grouping, event, field) : groups->missing;
	return *group ? 0 : -ENOMEM;
}

static int compare_groups(const void *left, const void *right)
{
	const struct span_group *a = *(struct span_group *const *)left;
	const struct span_group *b = *(struct span_group *const *)right;

	if (a->figures.wall_ns.total != b->figures.wall_ns.total)
		return a->figures.wall_ns.total > b->figures.wall_ns.total ? -1 : 1;
	/* Ties go by value, so that the order does not depend on which came first. */
	if (a->value.type != b->value.type)
		return a->value.type < b->value.type ? -1 : 1;
	if (a->overflow != b->overflow)
		return a->overflow - b->overflow;
	if (!has_data(&a->value))
		return (a->value.u64 > b->value.u64) - (a->value.u64 < b->value.u64);
	if (a->value.size != b->value.size)
		return a->value.size < b->value.size ? -1 : 1;
	return memcmp(a->value.data, b->value.data, a->value.size);
}

int span_group_compare_values(const struct span_group *left, const struct span_group *right)
{
	const struct tracer_field *a = &left->value, *b = &right->value;

	if (a->type != b->type)
		return a->type < b->type ? -1 : 1;
	if (has_data(a))
		return memcmp(a->data, b->data, min_u64(a->size, b->size))
			       ?: (a->size > b->size) - (a->size < b->size);
	if (a->type == TRACER_FIELD_I64)
		return (a->i64 > b->i64) - (a->i64 < b->i64);
	if (a->type == TRACER_FIELD_F64 && !isunordered(a->f64, b->f64))
		return (a->f64 > b->f64) - (a->f64 < b->f64);
	return (a->u64 > b->u64) - (a->u64 < b->u64);
}

void span_groups_sort(struct span_groups *groups)
{
	if (groups->size)
		qsort(groups->items, groups->size, sizeof(struct span_group *), compare_groups);
}

void span_groups_release(struct span_groups *groups)
{
	for (size_t i = 0; i < groups->size; i++) {
		histogram_release(&groups->items[i]->figures.wall_ns);
		recent_free(groups->items[i]->figures.last);
		free(groups->items[i]);
	}
	free(groups->items);
	intern_release(&groups->values);
	map_release(&groups->by_value_id);
	*groups = (struct span_groups){ 0 };
}
