// SPDX-License-Identifier: BSD-2-Clause
/* Scenarios that load and unload the copies of libplugin.so that their arguments name. */
#include <dlfcn.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <tracer/probe.h>

#include "plugin.h"
#include "target.h"

static const struct plugin *second;

static const struct plugin *load(const char *path, void **handle)
{
	*handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	must(*handle);
	return dlsym(*handle, "plugin");
}

static void unload(const char *path, void *handle)
{
	must(!dlclose(handle) && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
}

static void mark(void)
{
	TRACER_MARK("innermost");
}

static void call_second(void)
{
	second->call("second", mark);
}

/* nested A B: one thread's spans nest through three objects. */
static void nested(char **args)
{
	void *handle;
	const struct plugin *first = load(args[0], &handle);

	second = load(args[1], &handle);
	ready();
	TRACER_BEGIN("handed-over");
	first->call("first", call_second);
	second->end_span();
}

static pthread_barrier_t barrier;

static void *outlive_plugin(void *unused)
{
	second->call("thread", NULL);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return NULL;
}

/* unloads A: a thread that used it ends after it has gone, and then it comes back. */
static void unloads(char **args)
{
	pthread_t thread;
	void *handle;

	second = load(args[0], &handle);
	pthread_barrier_init(&barrier, NULL, 2);
	ready();
	thread = thread_start(outlive_plugin, NULL);
	pthread_barrier_wait(&barrier);
	second->call("main", NULL);
	unload(args[0], handle);
	pthread_barrier_wait(&barrier);
	thread_join(thread);
	TRACER_MARK("unloaded");
	load(args[0], &handle)->call("reloaded", NULL);
}

/* late A: loads it after the attach. With a second argument it waits for its probes to be live. */
static void late(char **args)
{
	const struct plugin *plugin;
	void *handle;

	ready();
	plugin = load(args[0], &handle);
	while (args[1] && !plugin->traced())
		usleep(1000);
	if (args[1])
		done();
	plugin->call("late", NULL);
}

/* overwrites A: changes its time, as a write would, between two loads. */
static void overwrites(char **args)
{
	void *handle;

	load(args[0], &handle);
	ready();
	unload(args[0], handle);
	must(!utimes(args[0], (struct timeval[2]){ 0 }));
	load(args[0], &handle);
	done();
}

/* namespaces A: has events in turn with a copy of it in a namespace of its own. */
static void namespaces(char **args)
{
	second = dlsym(dlmopen(LM_ID_NEWLM, args[0], RTLD_NOW), "plugin");
	ready();
	for (int i = 0; i < 3000; i++) {
		TRACER_COUNTER("turn", i);
		second->end_span();
		if (i % 100 == 0)
			usleep(1);
	}
}

static void *call_and_end(void *unused)
{
	second->call("thread", NULL);
	pthread_barrier_wait(&barrier);
	return NULL;
}

/* races A: again and again, unloads it just as a thread that used it ends. */
static void races(char **args)
{
	pthread_barrier_init(&barrier, NULL, 2);
	for (int i = 0; i < 2000; i++) {
		pthread_t thread;
		void *handle;

		second = load(args[0], &handle);
		thread = thread_start(call_and_end, NULL);
		pthread_barrier_wait(&barrier);
		unload(args[0], handle);
		thread_join(thread);
	}
}

static unsigned long nr_turns;

static void inside(void)
{
	TRACER_SCOPE("inside");
}

static void *take_turns(void *plugin_first)
{
	if (plugin_first)
		second->call("first", NULL);
	for (unsigned long i = 0; i < nr_turns; i++) {
		TRACER_SCOPE("turn");
		second->call("turn", inside);
	}
	return NULL;
}

/*
 * turns A THREADS COUNT: spans go from here into it and back, in two threads at a time. So each
 * object sets up thread buffers, and takes over those that the other has left.
 */
static void turns(char **args)
{
	void *handle;

	second = load(args[0], &handle);
	nr_turns = number(args[2]);
	ready();
	for (unsigned long i = 0; i < number(args[1]); i += 2) {
		pthread_t one = thread_start(take_turns, NULL);

		thread_join(thread_start(take_turns, handle));
		thread_join(one);
	}
}

/* forks: as a library would, so that the tracer cannot tell beforehand. */
static void forks(char **args)
{
	pid_t (*hidden_fork)(void) = (pid_t(*)(void))dlsym(RTLD_DEFAULT, "fork");

	ready();
	TRACER_MARK("parent");
	if (hidden_fork()) {
		must(wait(NULL) > 0);
		return;
	}
	done();
	TRACER_MARK("child");
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "nested", nested },	      { "unloads", unloads },	    { "late", late },
		{ "overwrites", overwrites }, { "namespaces", namespaces }, { "races", races },
		{ "turns", turns },	      { "forks", forks },	    { 0 },
	};

	return run_scenario(argv, scenarios);
}
