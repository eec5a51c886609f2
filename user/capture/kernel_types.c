// SPDX-License-Identifier: BSD-2-Clause
/* Copying types with all that they contain. CO-RE never follows a pointer, so each is to void. */
#include "capture/kernel_types.h"

#include <bpf/btf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/intern.h"

/* What follows this in one of our names tells it from others for the same type of the kernel's. */
#define FLAVOR "___"

struct selection {
	uint32_t *new_ids; /* by the kernel's id; 0 if it is not wanted */
	uint32_t *old_ids; /* the reverse */
	uint32_t size;
};

/* Returns the id that the type will have. */
static uint32_t select_type(struct selection *selection, uint32_t id)
{
	if (id && !selection->new_ids[id]) {
		selection->new_ids[id] = ++selection->size;
		selection->old_ids[selection->size] = id;
	}
	return selection->new_ids[id];
}

/* The name by which CO-RE may look for a type, or an empty one. */
static size_t root_name(const struct btf *btf, uint32_t id, const char **name)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!btf_is_composite(type) && !btf_is_any_enum(type) && !btf_is_typedef(type))
		return 0;
	*name = btf__name_by_offset(btf, type->name_off);
	return (size_t)((strstr(*name, FLAVOR) ?: strchr(*name, '\0')) - *name);
}

static int select_roots(struct selection *selection, const struct btf *kernel,
			const struct btf *ours)
{
	struct intern_set names = { 0 };
	const char *name;
	size_t size;
	int err = 0;

	for (uint32_t id = 1, end = btf__type_cnt(ours); !err && id < end; id++)
		if ((size = root_name(ours, id, &name)) && !intern_add(&names, name, size))
			err = -ENOMEM;
	for (uint32_t id = 1, end = btf__type_cnt(kernel); !err && id < end; id++)
		if ((size = root_name(kernel, id, &name)) && intern_find(&names, name, size))
			select_type(selection, id);
	intern_release(&names);
	return err;
}

static void select_contents(struct selection *selection, struct btf_type *type)
{
	if (btf_is_composite(type)) {
		for (struct btf_member *member = btf_members(type);
		     member < btf_members(type) + btf_vlen(type); member++)
			member->type = select_type(selection, member->type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = select_type(selection, btf_array(type)->type);
		btf_array(type)->index_type = select_type(selection, btf_array(type)->index_type);
	} else if (btf_is_typedef(type) || btf_is_mod(type)) {
		type->type = select_type(selection, type->type);
	} else if (btf_is_func_proto(type)) {
		for (int i = 0; i < btf_vlen(type); i++)
			btf_params(type)[i].type = 0;
		type->type = 0;
	} else if (btf_is_ptr(type)) {
		type->type = 0;
	}
}

static int copy_selected(struct btf *to, const struct btf *kernel, struct selection *selection)
{
	for (uint32_t id = 1; id <= selection->size; id++) {
		int err =
			btf__add_type(to, kernel, btf__type_by_id(kernel, selection->old_ids[id]));

		if (err < 0)
			return err;
		select_contents(selection, (struct btf_type *)btf__type_by_id(to, id));
	}
	return 0;
}

static int write_raw(int fd, const struct btf *btf)
{
	uint32_t size;
	const void *data = btf__raw_data(btf, &size);
	ssize_t written = data ? write(fd, data, size) : -1;

	return written < 0 ? -errno : written == size ? 0 : -ENOSPC;
}

int kernel_types_write(int fd, const struct btf *kernel, const struct btf *ours)
{
	struct selection selection = { calloc(btf__type_cnt(kernel), sizeof(uint32_t)),
				       calloc(btf__type_cnt(kernel), sizeof(uint32_t)), 0 };
	struct btf *few = btf__new_empty();
	int err = few && selection.new_ids && selection.old_ids ? 0 : -ENOMEM;

	err = err ?: select_roots(&selection, kernel, ours);
	err = err ?: copy_selected(few, kernel, &selection);
	err = err ?: write_raw(fd, few);
	btf__free(few);
	free(selection.new_ids);
	free(selection.old_ids);
	return err;
}
