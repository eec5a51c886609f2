/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs the workloads of tests/targets and the tracer command, and reads the JSON that it prints. */
#ifndef LIB_E2E_H
#define LIB_E2E_H

#include <jansson.h>

#include "lib/process.h"

/* For the functions below that take the arguments alone, without the program. */
#define NO_ARGS ((const char *const[]){ NULL })

/*
 * The test's own copy of a file built from tests/targets, so that no other test's probes reach it.
 */
const char *target_path(const char *name);
/* Starts a workload and waits for its "ready" line. */
struct process *target_start(const char *name, const char *const *args);
/* Lets it pass one await() and waits for its "done" line. */
void target_step(struct process *target);

/*
 * Whether the code of its executable differs from the file, as it does where a probe is attached.
 */
bool target_patched(const struct process *target);
/* Waits until its code is whole and its semaphore 0. It must answer each step with "active N". */
void target_await_release(struct process *target);

/* @first, then @rest, as one vector. */
const char *const *argv_join(const char *const *first, const char *const *rest);

struct process *cli_start(const char *const *args);
struct process *cli_run(const char *const *args);
/* Runs `tracer -p PID --json --max-overhead=none @args` until "attached". Skips without root. */
struct process *cli_attach(const struct process *target, const char *const *args);
/* Waits for a successful end, and parses standard output. */
json_t *cli_json(struct process *cli);
/* The same after Ctrl-C. */
json_t *cli_stop(struct process *cli);
/* Runs `tracer --json @args -- @command`, which must end with @status. Skips without root. */
json_t *cli_launch(const char *const *args, const char *const *command, int status);

json_t *json_parse(const char *text);
/*
 * Follows a path such as "spans/request/wall_ns/p50". In an array, a step is the "name" of an
 * element, or an index. json_find() gives NULL where the others fail the test.
 */
json_t *json_find(json_t *root, const char *path);
json_t *json_at(json_t *root, const char *path);
int64_t json_int(json_t *root, const char *path);
double json_num(json_t *root, const char *path);
const char *json_text(json_t *root, const char *path);

#endif /* LIB_E2E_H */
