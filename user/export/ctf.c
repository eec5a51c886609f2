// SPDX-License-Identifier: BSD-2-Clause
/*
 * CTF 1.8: one event for each of the cursor's. Events with the same kind, name, site and members
 * share a class, which is declared when the first of them comes.
 *
 * Time must not go back within a stream. A sorted cursor fills one; an event that comes late goes
 * into the first stream that has not got that far.
 */
#include <stdio.h>

#include "base/intern.h"
#include "export/ctf_metadata.h"
#include "export/details_json.h"
#include "export/exporter.h"
#include "export/packer.h"

#define MAX_STREAMS (TRACER_EXPORT_MAX_FILES - 1)
#define MAX_CLASSES 32768
#define MAX_CLASS_BYTES (16 * MIB)
#define PACKET_HEADER_BYTES 36

struct stream {
	struct export_file output; /* holds one packet */
	uint64_t first_ns;	   /* of that packet */
	uint64_t last_ns;
};

struct ctf {
	struct tracer_exporter exporter;
	struct stream streams[MAX_STREAMS];
	size_t nr_streams;
	struct intern_set classes; /* by what tells them apart; a class's id is 1 more */
	size_t class_bytes;
	struct buffer key;
};

static struct ctf *ctf_of(struct tracer_exporter *exporter)
{
	return container_of(exporter, struct ctf, exporter);
}

/* Returns the id of the event's class, or -ENOMEM. */
static int get_class(struct ctf *ctf, const struct tracer_event *event)
{
	const struct details *details = &ctf->exporter.details;
	struct packer key = { .out = &ctf->key };
	const struct interned *known;
	int err;

	ctf->key.size = 0;
	pack_varint(&key, event->kind);
	pack_varint(&key, event->name_id);
	pack_varint(&key, event->site ? event->site->id + 1ULL : 0);
	for (size_t i = 0; i < details->size; i++) {
		pack_varint(&key, details->items[i].type);
		pack_bytes(&key, details->items[i].name, strlen(details->items[i].name) + 1);
	}
	if (key.failed)
		return -ENOMEM;
	known = intern_find(&ctf->classes, ctf->key.data, ctf->key.size);
	if (known)
		return (int)known->id + 1;
	if (ctf->classes.size >= MAX_CLASSES || ctf->class_bytes >= MAX_CLASS_BYTES)
		return CTF_CLASS_OTHER;
	known = intern_add(&ctf->classes, ctf->key.data, ctf->key.size);
	if (!known)
		return -ENOMEM;
	ctf->class_bytes += ctf->key.size;
	err = ctf_declare_class(&ctf->exporter.output.buffer, known->id + 1, event, details);
	return err ? err : (int)known->id + 1;
}

static void put_string(struct packer *packer, const char *text, size_t size)
{
	pack_utf8(packer, text, size);
	pack_le(packer, 0, 1);
}

static void put_member(struct packer *packer, const struct detail *detail)
{
	const char *reason;

	switch (detail->type) {
	case DETAIL_NULL:
		reason = detail->reason ? detail->reason : "not measured";
		put_string(packer, reason, strlen(reason));
		break;
	case DETAIL_I64:
	case DETAIL_U64:
	case DETAIL_ID:
	case DETAIL_F64:
		pack_le(packer, detail->u64, 8);
		break;
	case DETAIL_TRUE:
		pack_le(packer, 1, 1);
		break;
	case DETAIL_STR:
		put_string(packer, detail->data, detail->size);
		break;
	case DETAIL_BYTES:
		pack_le(packer, detail->size, 4);
		pack_bytes(packer, detail->data, detail->size);
		break;
	case DETAIL_BUCKETS:
		pack_le(packer, detail->size, 4);
		for (size_t i = 0; i < detail->size; i++) {
			pack_le(packer, detail->buckets[i].min_bytes, 8);
			pack_le(packer, detail->buckets[i].max_bytes, 8);
			pack_le(packer, detail->buckets[i].count, 8);
		}
		break;
	}
}

static void put_other(struct packer *packer, const struct tracer_event *event,
		      const struct details *details)
{
	struct json json = { .out = packer->out };
	const char *kind = kind_name(event->kind);

	pack_le(packer, event->ts_ns, 8);
	put_string(packer, kind, strlen(kind));
	put_string(packer, event->name, strlen(event->name));
	json_object_begin(&json, NULL);
	json_details(&json, details->items, details->size);
	json_object_end(&json);
	packer->failed |= json.failed;
	pack_le(packer, 0, 1);
}

/* The metadata goes first, so that a reader never meets a class that it does not know. */
static int end_packet(struct ctf *ctf, struct stream *stream)
{
	struct buffer *buffer = &stream->output.buffer;
	struct packer header = { .out = buffer };
	size_t size = buffer->size;
	int err;

	if (!size)
		return 0;
	buffer->size = 0;
	pack_le(&header, CTF_MAGIC, 4);
	pack_le(&header, stream->first_ns, 8);
	pack_le(&header, stream->last_ns, 8);
	pack_le(&header, size * 8, 8);
	pack_le(&header, size * 8, 8);
	buffer->size = size;
	err = export_file_flush(&ctf->exporter.output);
	return err ? err : export_file_flush(&stream->output);
}

/* With every stream past @ts_ns and no more to open, this gives the last, which is least ahead. */
static int get_stream(struct ctf *ctf, uint64_t ts_ns, struct stream **stream)
{
	char name[32];

	for (size_t i = 0; i < ctf->nr_streams; i++) {
		*stream = &ctf->streams[i];
		if ((*stream)->last_ns <= ts_ns || i == MAX_STREAMS - 1)
			return 0;
	}
	snprintf(name, sizeof(name), "stream_%zu", ctf->nr_streams);
	*stream = &ctf->streams[ctf->nr_streams++];
	return export_file_open(&(*stream)->output, &ctf->exporter.opts, name);
}

static int ctf_event(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	static const uint8_t no_header[PACKET_HEADER_BYTES];
	struct details *details = &exporter->details;
	struct ctf *ctf = ctf_of(exporter);
	struct packer packer = { 0 };
	struct stream *stream;
	int id, err;

	err = details_collect(details, event, exporter->info, DETAILS_FLAT | DETAILS_START);
	if (!err)
		err = get_stream(ctf, event->ts_ns, &stream);
	if (err)
		return err;
	/* The class for all others also holds the true time of an event that no stream can take. */
	id = stream->last_ns > event->ts_ns ? CTF_CLASS_OTHER : get_class(ctf, event);
	if (id < 0)
		return id;
	stream->last_ns = max_u64(stream->last_ns, event->ts_ns);
	packer.out = &stream->output.buffer;
	if (!packer.out->size) {
		stream->first_ns = stream->last_ns;
		pack_bytes(&packer, no_header, sizeof(no_header));
	}
	pack_le(&packer, (uint64_t)id, 2);
	pack_le(&packer, stream->last_ns, 8);
	pack_le(&packer, (uint32_t)event->thread->pid, 4);
	pack_le(&packer, (uint32_t)event->thread->tid, 4);
	if (id == CTF_CLASS_OTHER)
		put_other(&packer, event, details);
	else
		for (size_t i = 0; i < details->size; i++)
			put_member(&packer, &details->items[i]);
	if (packer.failed)
		return -ENOMEM;
	return packer.out->size < EXPORT_FULL_BYTES ? 0 : end_packet(ctf, stream);
}

static int ctf_start(struct tracer_exporter *exporter)
{
	return ctf_declare_trace(&exporter->output.buffer, exporter->info);
}

static int ctf_flush(struct tracer_exporter *exporter)
{
	struct ctf *ctf = ctf_of(exporter);
	int err = 0;

	for (size_t i = 0; i < ctf->nr_streams && !err; i++)
		err = end_packet(ctf, &ctf->streams[i]);
	return err;
}

static void ctf_release(struct tracer_exporter *exporter)
{
	struct ctf *ctf = ctf_of(exporter);

	for (size_t i = 0; i < ctf->nr_streams; i++)
		buffer_release(&ctf->streams[i].output.buffer);
	intern_release(&ctf->classes);
	buffer_release(&ctf->key);
}

/* A span that is still open is a begin with no end, so it needs no event of its own. */
const struct export_format ctf_format = {
	.size = sizeof(struct ctf),
	.main_file = "metadata",
	.has_states = true,
	.start = ctf_start,
	.event = ctf_event,
	.flush = ctf_flush,
	.release = ctf_release,
};
