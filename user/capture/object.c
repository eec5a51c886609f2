// SPDX-License-Identifier: BSD-2-Clause
/* One object. */
#include "capture/object.h"

#include <stdlib.h>
#include <unistd.h>

int object_add_uprobe(struct object *object, const struct object_uprobe *uprobe)
{
	if (array_reserve(object->uprobes, object->capacity, object->nr_uprobes + 1))
		return -ENOMEM;
	object->uprobes[object->nr_uprobes++] = *uprobe;
	return 0;
}

int object_add_name(struct object *object, const char *name)
{
	return intern_add(&object->names, name, strlen(name)) ? 0 : -ENOMEM;
}

void object_mark_gap(const struct object *object, struct transcoder *coder)
{
	for (size_t i = 0; i < object->names.size; i++)
		transcode_probes_off(coder, TRACER_UNKNOWN, object->names.by_id[i]->text);
}

void object_free(struct object *object)
{
	if (object->fd >= 0)
		close(object->fd);
	links_close(&object->links);
	free(object->uprobes);
	intern_release(&object->names);
	free(object->path);
	free(object);
}
