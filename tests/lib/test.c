// SPDX-License-Identifier: BSD-2-Clause
/* Skips, failures, files, and the clean-up after each test. */
#include "lib/test.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

struct deferred {
	void (*fn)(void *arg);
	void *arg;
	struct deferred *next;
};

static struct deferred *deferred;
static char *temp_dir;

void test_init(void)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	signal(SIGPIPE, SIG_IGN);
	cmocka_set_test_filter(getenv("CASE"));
}

void *test_defer(void (*fn)(void *), void *arg)
{
	struct deferred *entry = malloc(sizeof(*entry));

	if (!entry)
		abort();
	*entry = (struct deferred){ fn, arg, deferred };
	deferred = entry;
	return arg;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(path);
}

int test_cleanup(void **state)
{
	int err = 0;

	while (deferred) {
		struct deferred entry = *deferred;

		free(deferred);
		deferred = entry.next;
		entry.fn(entry.arg);
	}
	if (temp_dir)
		err = nftw(temp_dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	free(temp_dir);
	temp_dir = NULL;
	return err;
}

void test_fail(const char *file, int line, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vfprintf(stderr, fmt, args);
	va_end(args);
	fputc('\n', stderr);
	_fail(file, line);
	abort();
}

void test_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
	if (!strstr(text, part) == wanted)
		test_fail(file, line, "\"%s\" is %s:\n%s", part, wanted ? "not in" : "in", text);
}

void skip_because(const char *fmt, ...)
{
	va_list args;

	fputs("# skip: ", stdout);
	va_start(args, fmt);
	vprintf(fmt, args);
	va_end(args);
	putchar('\n');
	skip();
	abort();
}

void need_root(void)
{
	if (geteuid())
		skip_because("needs root");
}

void need_guest(void)
{
	if (!in_guest())
		skip_because("runs in the guests only");
}

void need_plain_build(void)
{
	if (is_sanitized())
		skip_because("a sanitizer would upset it");
}

bool is_sanitized(void)
{
	return dlsym(RTLD_DEFAULT, "__asan_init");
}

bool in_guest(void)
{
	return getenv("TEST_GUEST");
}

uint64_t scaled(uint64_t full)
{
	return in_guest() ? max_u64(full / 100, 1) : full;
}

uint64_t test_deadline_ns(void)
{
	return monotonic_ns() + (in_guest() ? 120 : 60) * NS_PER_S;
}

void test_retry(uint64_t deadline_ns, const char *what)
{
	if (monotonic_ns() > deadline_ns)
		FAIL("timed out waiting for %s", what);
	usleep(in_guest() ? 20000 : 2000);
}

char *format(const char *fmt, ...)
{
	va_list args;
	char *text;
	int size;

	va_start(args, fmt);
	size = vasprintf(&text, fmt, args);
	va_end(args);
	if (size < 0)
		abort();
	return test_defer(free, text);
}

const char *build_path(const char *name)
{
	char self[PATH_MAX] = "";
	char *dir = self;

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		FAIL("/proc/self/exe: %s", strerror(errno));
	while (strcmp(basename(dir), "tests") != 0 && strcmp(dir, "/") != 0)
		dir = dirname(dir);
	return format("%s/%s", dirname(dir), name);
}

const char *temp_path(const char *name)
{
	if (!temp_dir) {
		temp_dir = strdup(format("%s/tracer-test.XXXXXX", getenv("TMPDIR") ?: "/tmp"));
		if (!temp_dir || !mkdtemp(temp_dir) || chmod(temp_dir, 01777))
			FAIL("cannot make a temporary folder: %s", strerror(errno));
	}
	return format("%s/%s", temp_dir, name);
}

char *read_file(const char *path, size_t *size)
{
	FILE *in = fopen(path, "re");
	char chunk[16 * KIB], *data;
	size_t total, got;
	FILE *out;

	if (!in)
		FAIL("%s: %s", path, strerror(errno));
	out = open_memstream(&data, &total);
	while ((got = fread(chunk, 1, sizeof(chunk), in)))
		fwrite(chunk, 1, got, out);
	fclose(in);
	fclose(out);
	if (size)
		*size = total;
	return test_defer(free, data);
}

void write_file(const char *path, const void *data, size_t size)
{
	FILE *out = fopen(path, "we");

	if (!out || fwrite(data, 1, size, out) != size || fclose(out))
		FAIL("%s: %s", path, strerror(errno));
}

void copy_file(const char *from, const char *to)
{
	int in = open(from, O_RDONLY | O_CLOEXEC);
	int out = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);
	ssize_t sent = -1;

	while (in >= 0 && out >= 0 && (sent = sendfile(out, in, NULL, INT_MAX)) > 0)
		;
	if (sent || fchmod(out, 0755))
		FAIL("cannot copy %s to %s: %s", from, to, strerror(errno));
	close(in);
	close(out);
}
