// SPDX-License-Identifier: BSD-2-Clause
/* Writing TSDL. A name from the traced program is either a string literal or made an identifier. */
#include "export/ctf_metadata.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"

#define MAX_IDENTIFIER_BYTES 256

static const char preamble[] =
	"/* CTF 1.8 */\n\n"
	"typealias integer { size = 8; align = 8; signed = false; base = 16; } := byte_t;\n"
	"typealias integer { size = 8; align = 8; signed = false; } := uint8_t;\n"
	"typealias integer { size = 16; align = 8; signed = false; } := uint16_t;\n"
	"typealias integer { size = 32; align = 8; signed = false; } := uint32_t;\n"
	"typealias integer { size = 64; align = 8; signed = false; } := uint64_t;\n"
	"typealias integer { size = 64; align = 8; signed = true; } := int64_t;\n"
	"typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := double_t;\n\n"
	"trace {\n"
	"\tmajor = 1;\n"
	"\tminor = 8;\n"
	"\tbyte_order = le;\n"
	"\tpacket.header := struct { uint32_t magic; };\n"
	"};\n\n";

static const char stream_class[] =
	"typealias integer {\n"
	"\tsize = 64; align = 8; signed = false; map = clock.monotonic.value;\n"
	"} := timestamp_t;\n\n"
	"stream {\n"
	"\tpacket.context := struct {\n"
	"\t\ttimestamp_t timestamp_begin;\n"
	"\t\ttimestamp_t timestamp_end;\n"
	"\t\tuint64_t content_size;\n"
	"\t\tuint64_t packet_size;\n"
	"\t};\n"
	"\tevent.header := struct { uint16_t id; timestamp_t timestamp; };\n"
	"\tevent.context := struct { uint32_t pid; uint32_t tid; };\n"
	"};\n\n"
	"event {\n"
	"\tname = \"other\";\n"
	"\tid = 0;\n"
	"\tfields := struct { uint64_t ts_ns; string kind; string name; string details; };\n"
	"};\n";

/* Readers print these as they are, so what a terminal would act on is spelled out. */
static int put_literal_text(struct buffer *out, const char *text)
{
	struct buffer safe = { 0 };
	int err = text_append_safe(&safe, text, strlen(text), SIZE_MAX) < 0;

	for (size_t i = 0; i < safe.size && !err; i++) {
		if (safe.data[i] == '"' || safe.data[i] == '\\')
			err = buffer_append(out, "\\", 1);
		err = err || buffer_append(out, &safe.data[i], 1);
	}
	buffer_release(&safe);
	return err ? -ENOMEM : 0;
}

int ctf_declare_trace(struct buffer *out, const struct tracer_info *info)
{
	bool dated = info->started_at_ns > info->start_ns;
	uint64_t offset_ns = dated ? info->started_at_ns - info->start_ns : 0;

	if (buffer_printf(out,
			  "%senv {\n\ttracer_name = \"tracer\";\n\ttracer_version = \"%s\";\n"
			  "\ttarget = \"",
			  preamble, tracer_version()) ||
	    put_literal_text(out, info->target) ||
	    buffer_printf(out,
			  "\";\n};\n\nclock {\n\tname = monotonic;\n\tfreq = 1000000000;\n"
			  "\toffset_s = %llu;\n\toffset = %llu;\n\tabsolute = %s;\n};\n\n%s",
			  offset_ns / NS_PER_S, offset_ns % NS_PER_S, dated ? "true" : "false",
			  stream_class))
		return -ENOMEM;
	return 0;
}

static bool is_word_byte(char byte)
{
	return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
	       (byte >= '0' && byte <= '9');
}

/* An identifier like @name, then @suffix, that is not in @taken yet. NULL when out of memory. */
static const char *identifier(struct intern_set *taken, const char *name, const char *suffix)
{
	char text[MAX_IDENTIFIER_BYTES + 32];
	const struct interned *entry;
	size_t stem = 0, size;

	for (; name[stem] && stem < MAX_IDENTIFIER_BYTES; stem++)
		text[stem] = (char)(is_word_byte(name[stem]) ? name[stem] : '_');
	size = stem + (size_t)sprintf(text + stem, "%s", suffix);
	for (unsigned int copy = 2; !size || intern_find(taken, text, size); copy++)
		size = stem + (size_t)sprintf(text + stem, "%s_%u", suffix, copy);
	entry = intern_add(taken, text, size);
	return entry ? entry->text : NULL;
}

static const char *const types[] = {
	[DETAIL_NULL] = "struct { string null; }",
	[DETAIL_I64] = "int64_t",
	[DETAIL_U64] = "uint64_t",
	[DETAIL_ID] = "uint64_t",
	[DETAIL_F64] = "double_t",
	[DETAIL_TRUE] = "uint8_t",
	[DETAIL_STR] = "string",
	[DETAIL_BYTES] = "byte_t",
	[DETAIL_BUCKETS] = "struct { uint64_t min_bytes; uint64_t max_bytes; uint64_t count; }",
};

/* Readers drop one leading underscore, which keeps a name clear of the keywords. */
static int declare_member(struct buffer *out, struct intern_set *taken, const struct detail *detail)
{
	const char *name = identifier(taken, detail->name, ""), *length;

	if (!name)
		return -ENOMEM;
	if (detail->type != DETAIL_BYTES && detail->type != DETAIL_BUCKETS)
		return buffer_printf(out, "\t\t%s _%s;\n", types[detail->type], name);
	length = identifier(taken, detail->name, "_length");
	if (!length)
		return -ENOMEM;
	return buffer_printf(out, "\t\tuint32_t _%s;\n\t\t%s _%s[_%s];\n", length,
			     types[detail->type], name, length);
}

static int declare_site(struct buffer *out, const struct tracer_site *site)
{
	if (!site || !site->file[0])
		return 0;
	return buffer_printf(out, "\tmodel.emf.uri = \"") || put_literal_text(out, site->file) ||
	       buffer_printf(out, ":%" PRIu32 "\";\n", site->line);
}

int ctf_declare_class(struct buffer *out, uint32_t id, const struct tracer_event *event,
		      const struct details *details)
{
	struct intern_set taken = { 0 };
	int err = buffer_printf(out, "\nevent {\n\tname = \"%s%s", kind_name(event->kind),
				event->name[0] ? ":" : "") ||
		  put_literal_text(out, event->name) ||
		  buffer_printf(out, "\";\n\tid = %" PRIu32 ";\n", id) ||
		  declare_site(out, event->site) || buffer_printf(out, "\tfields := struct {\n");

	for (size_t i = 0; i < details->size && !err; i++)
		err = declare_member(out, &taken, &details->items[i]);
	intern_release(&taken);
	return err || buffer_printf(out, "\t};\n};\n") ? -ENOMEM : 0;
}
