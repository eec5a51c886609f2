// SPDX-License-Identifier: BSD-2-Clause
/* An addon that gives JavaScript begin() and end(). Node-API is stable, so it needs no headers. */
#include <stddef.h>

#include <tracer/probe.h>

typedef void *(*callback)(void *env, void *info);

int napi_create_function(void *env, const char *name, size_t size, callback fn, void *data,
			 void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
__attribute__((visibility("default"))) void *napi_register_module_v1(void *env, void *exports);

static void *begin(void *env, void *info)
{
	TRACER_BEGIN("request");
	return NULL;
}

static void *end(void *env, void *info)
{
	TRACER_END("request");
	return NULL;
}

static void export(void *env, void *exports, const char *name, callback fn)
{
	void *function;

	if (!napi_create_function(env, NULL, 0, fn, NULL, &function))
		napi_set_named_property(env, exports, name, function);
}

void *napi_register_module_v1(void *env, void *exports)
{
	export(env, exports, "begin", begin);
	export(env, exports, "end", end);
	return exports;
}
