// SPDX-License-Identifier: BSD-2-Clause
/* The names that a function goes by. */
#include "functions/pattern.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

static const struct clone_suffix {
	const char *text;
	bool has_other_args;
} clone_suffixes[] = {
	{ ".constprop.", true }, { ".isra.", true },	   { ".part.", true },
	{ ".argprom", true },	 { ".specialized", true }, { ".llvm.", false },
	{ ".lto_priv.", false }, { ".localalias", false }, { ".__uniq.", false },
	{ "@", false },
};

static void cut_abi_tags(char *name)
{
	for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']'));)
		memmove(tag, end + 1, strlen(end + 1) + 1);
}

void function_names_of(struct function_names *names, const char *symbol)
{
	names->symbol = symbol;
	names->has_other_args = false;
	demangle(symbol, names->full);
	names->full[strcspn(names->full, "\n")] = '\0';
	demangle_bare(symbol, names->bare);
	cut_abi_tags(names->bare);
	for (size_t i = 0; strpbrk(symbol, ".@") && i < ARRAY_SIZE(clone_suffixes); i++) {
		char *suffix = strstr(names->bare, clone_suffixes[i].text);

		if (strstr(symbol, clone_suffixes[i].text))
			names->has_other_args |= clone_suffixes[i].has_other_args;
		if (suffix)
			*suffix = '\0';
	}
}

/* A name may have colons of its own: "a::b", "f[abi:cxx11]". */
const char *pattern_glob(const char *pattern)
{
	const char *colon = strchr(pattern, ':'), *tag = strstr(pattern, "[abi:");

	return colon && colon[1] != ':' && !(tag && tag < colon) ? colon + 1 : pattern;
}

bool pattern_takes_object(const char *pattern, const char *path)
{
	int size = (int)(pattern_glob(pattern) - pattern) - 1;
	static const char *const endings[] = { "", ".*", "[0-9]*.so*", "-[0-9]*.so*",
					       " (deleted)" };
	char glob[PATH_MAX];

	if (size < 0)
		return true;
	if (!memchr(pattern, '/', (size_t)size))
		path = basename(path);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		snprintf(glob, sizeof(glob), "%.*s%s", size, pattern, endings[i]);
		if (!fnmatch(glob, path, 0))
			return true;
	}
	return false;
}

/* A name that was copied may have brackets, which a glob takes for its own. */
bool pattern_takes_function(const char *pattern, const struct function_names *names)
{
	const char *glob = pattern_glob(pattern);

	return !strcmp(glob, names->symbol) || !strcmp(glob, names->full) ||
	       !strcmp(glob, names->bare) || !fnmatch(glob, names->bare, 0) ||
	       (strchr(glob, '(') && !fnmatch(glob, names->full, 0));
}

const struct function *function_alias(const struct functions *functions,
				      const struct function *function)
{
	const struct function *other = functions_at(functions, function->code.start);
	struct function_names own, others;

	function_names_of(&own, function->symbol);
	for (; other && other < functions->items + functions->size &&
	       other->code.start == function->code.start;
	     other++) {
		function_names_of(&others, other->symbol);
		if (!strstr(others.bare, own.bare + strspn(own.bare, "_")) &&
		    !strstr(own.bare, others.bare + strspn(others.bare, "_")))
			return other;
	}
	return NULL;
}
