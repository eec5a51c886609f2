// SPDX-License-Identifier: BSD-2-Clause
/* Acting as the user who ran sudo. */
#include "cli/output/invoker.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <nss.h>
#endif

static int id_from_environment(const char *variable, uint32_t *id, struct tracer_error *error)
{
	const char *text = getenv(variable);
	unsigned long long value = UINT32_MAX;

	if (text && *text && !text[strspn(text, "0123456789")])
		value = strtoull(text, NULL, 10);
	if (value >= UINT32_MAX) {
		error_set(error, EINVAL, "cannot tell who ran sudo: %s is \"%s\"", variable,
			  text ? text : "");
		error_remedy(error, "to act as root, unset SUDO_UID");
		return -EINVAL;
	}
	*id = (uint32_t)value;
	return 0;
}

static int load_account(struct invoker *invoker, const struct passwd *account)
{
	int count = 0;

	invoker->name = strdup(account->pw_name);
	invoker->home = strdup(account->pw_dir);
	if (!invoker->name || !invoker->home)
		return -ENOMEM;
	while (getgrouplist(invoker->name, invoker->gid, invoker->groups, &count) < 0) {
		free(invoker->groups);
		invoker->groups = calloc((size_t)count, sizeof(*invoker->groups));
		if (!invoker->groups)
			return -ENOMEM;
	}
	invoker->nr_groups = (size_t)count;
	return 0;
}

/* A static binary would load the machine's NSS modules, which need the libc that they came with. */
static void avoid_nss_modules(void)
{
#ifdef __GLIBC__
	if (getauxval(AT_BASE))
		return;
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
#endif
}

int invoker_find(struct invoker *invoker, struct tracer_error *error)
{
	const struct passwd *account;

	*invoker = (struct invoker){ 0 };
	if (geteuid() != 0 || !getenv("SUDO_UID"))
		return 0;
	if (id_from_environment("SUDO_UID", &invoker->uid, error))
		return -EINVAL;
	if (invoker->uid == 0)
		return 0;
	avoid_nss_modules();
	account = getpwuid(invoker->uid);
	if (account && !getenv("SUDO_GID"))
		invoker->gid = account->pw_gid;
	else if (id_from_environment("SUDO_GID", &invoker->gid, error))
		return -EINVAL;
	invoker->sudo = true;
	if (account && load_account(invoker, account)) {
		invoker_release(invoker);
		return error_no_memory(error);
	}
	return 0;
}

void invoker_release(struct invoker *invoker)
{
	free(invoker->groups);
	free(invoker->name);
	free(invoker->home);
	*invoker = (struct invoker){ 0 };
}

static int set_variable(const char *name, const char *value)
{
	return value ? setenv(name, value, 1) : unsetenv(name);
}

int invoker_become(const struct invoker *invoker)
{
	static const char *const of_sudo[] = { "SUDO_UID",     "SUDO_GID",  "SUDO_USER",
					       "SUDO_COMMAND", "SUDO_HOME", "MAIL" };

	if (!invoker->sudo)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(of_sudo); i++)
		unsetenv(of_sudo[i]);
	if (set_variable("HOME", invoker->home) || set_variable("USER", invoker->name) ||
	    set_variable("LOGNAME", invoker->name) ||
	    setgroups(invoker->nr_groups, invoker->groups) ||
	    setresgid(invoker->gid, invoker->gid, invoker->gid) ||
	    setresuid(invoker->uid, invoker->uid, invoker->uid))
		return -errno;
	return 0;
}

static int call_as(const struct invoker *invoker, int (*fn)(void *, struct tracer_error *),
		   void *ctx, struct tracer_error *error)
{
	int nr_groups = getgroups(0, NULL), result;
	gid_t *groups = calloc((size_t)nr_groups + 1, sizeof(*groups));
	gid_t gid = getegid();

	if (!groups || getgroups(nr_groups, groups) < 0) {
		free(groups);
		return error_no_memory(error);
	}
	if (setgroups(invoker->nr_groups, invoker->groups) || setegid(invoker->gid) ||
	    seteuid(invoker->uid)) {
		result = error_system(error, errno, "cannot act as user %u, who ran sudo",
				      invoker->uid);
		error_remedy(error, "to act as root, unset SUDO_UID");
	} else {
		result = fn(ctx, error);
		if (result == -EACCES)
			error_remedy(
				error,
				"under sudo, files are written as %s: choose a place that this user may write to",
				invoker->name ? invoker->name : "the user who ran it");
	}
	if ((seteuid(0) || setegid(gid) || setgroups((size_t)nr_groups, groups)) && result >= 0)
		result = error_system(error, errno, "cannot become root again");
	free(groups);
	return result;
}

int invoker_call(int (*fn)(void *ctx, struct tracer_error *error), void *ctx,
		 struct tracer_error *error)
{
	struct invoker invoker;
	int result = invoker_find(&invoker, error);

	if (result)
		return result;
	result = invoker.sudo ? call_as(&invoker, fn, ctx, error) : fn(ctx, error);
	invoker_release(&invoker);
	return result;
}
