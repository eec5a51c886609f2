// SPDX-License-Identifier: BSD-2-Clause
/* Picks values out of JSON by path. */
#include <stdlib.h>
#include <string.h>

#include "lib/e2e.h"

static void release(void *json)
{
	json_decref(json);
}

json_t *json_parse(const char *text)
{
	json_error_t error;
	json_t *root = json_loads(text, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);

	if (!root)
		FAIL("bad JSON at line %d: %s\n%.4000s", error.line, error.text, text);
	return test_defer(release, root);
}

static json_t *element(json_t *array, const char *step)
{
	unsigned long index;
	char *end;

	for (size_t i = 0; i < json_array_size(array); i++) {
		json_t *value = json_array_get(array, i);
		const char *name = json_string_value(json_object_get(value, "name"));

		if (name && !strcmp(name, step))
			return value;
	}
	index = strtoul(step, &end, 10);
	return *end ? NULL : json_array_get(array, index);
}

json_t *json_find(json_t *root, const char *path)
{
	char *rest = format("%s", path);

	for (const char *step; root && (step = strsep(&rest, "/"));)
		root = json_is_array(root) ? element(root, step) : json_object_get(root, step);
	return root;
}

static _Noreturn void missing(json_t *root, const char *what, const char *path)
{
	char *text = test_defer(free, json_dumps(root, JSON_ENCODE_ANY));

	FAIL("no %s at %s in %.6000s", what, path, text);
}

json_t *json_at(json_t *root, const char *path)
{
	json_t *value = json_find(root, path);

	if (!value)
		missing(root, "value", path);
	return value;
}

int64_t json_int(json_t *root, const char *path)
{
	json_t *value = json_find(root, path);

	if (!json_is_integer(value))
		missing(root, "integer", path);
	return json_integer_value(value);
}

double json_num(json_t *root, const char *path)
{
	json_t *value = json_find(root, path);

	if (!json_is_number(value))
		missing(root, "number", path);
	return json_number_value(value);
}

const char *json_text(json_t *root, const char *path)
{
	const char *text = json_string_value(json_find(root, path));

	if (!text)
		missing(root, "string", path);
	return text;
}
