// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: fuzz_seed tail|records|noted FILE
 *
 * tail		writes a small recording in which explain finds a cause of each kind
 * records	prints a recording's records, as tests/fuzz/records_fuzz.c takes them
 * noted	the same, and its summary as a note
 */
#include <stdio.h>
#include <string.h>

#include "abi/file.h"
#include "cli/replay.h"
#include "format/reader.h"
#include "lib/scene.h"
#include "stats/stored/stored.h"

static void write_tail(const char *path)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "server"), *other = actor_new(scene, 11, "gc");

	server->stack = "lookup\nmain";
	for (int i = 0; i < 120; i++) {
		uint64_t flow = flow_send(at(other, i * 10000.0), "queued");

		enter_counted(at(server, i * 10000.0 + 5), "request");
		flow_take(server, "queued", flow);
		annotate(server, "shard", i % 20 == 7);
		work(server, "lookup", 100 + 10 * scene_random(scene));
		if (i % 20 == 7) {
			work(other, "compact", 2000);
			block(server, TRACER_WAIT_FUTEX, 1800, other, 10);
			preempt(server, 1000, other);
			work(server, "lookup", 1000);
		}
		leave(server);
	}
	script_save(scene->script, path);
}

static int print_record(struct record_sink *sink, enum record_type type, const void *body,
			size_t size)
{
	uint8_t header[RECORD_HEADER_MAX_BYTES];

	fwrite(header, 1, (size_t)(varint_put(varint_put(header, type), size) - header), stdout);
	fwrite(body, 1, size, stdout);
	return 0;
}

static int print_records(const char *path)
{
	struct record_sink sink = { .put = print_record };
	struct buffer note = { 0 };
	struct source *source = reader_open(path, &sink, &note, NULL);
	int err = !source;

	while (!err && !source->done)
		err = source->fill(source, NULL);
	if (source)
		source->free(source);
	if (note.size)
		print_record(NULL, 0, note.data, note.size);
	buffer_release(&note);
	return err;
}

static int print_note(const char *path)
{
	const struct invocation call = { .filter.sz = sizeof(call.filter) };
	struct replay replay = { .quiet = true };
	struct summary *summary = NULL;
	struct buffer note = { 0 };
	struct tracer_error error;
	int err;

	if (!replay_open(&replay, path, &call, true, &error))
		summary = replay_summarize(&replay, NULL, &error);
	err = !summary || summary_store(summary, &note) ||
	      print_record(NULL, 0, note.data, note.size);
	buffer_release(&note);
	summary_free(summary);
	replay_close(&replay);
	return err;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	if (!strcmp(argv[1], "tail")) {
		write_tail(argv[2]);
		return test_cleanup(NULL);
	}
	return print_records(argv[2]) || (!strcmp(argv[1], "noted") && print_note(argv[2]));
}
