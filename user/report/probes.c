// SPDX-License-Identifier: BSD-2-Clause
/* A listing of probes. */
#include "report/probes.h"

#include <stdlib.h>
#include <string.h>

#define JSON_VERSION 1

static const char *type_name(enum tracer_field_type type)
{
	static const char *const names[] = {
		[TRACER_FIELD_I64] = "i64",	[TRACER_FIELD_U64] = "u64",
		[TRACER_FIELD_F64] = "f64",	[TRACER_FIELD_STR] = "str",
		[TRACER_FIELD_BYTES] = "bytes",
	};

	return (size_t)type < ARRAY_SIZE(names) ? names[type] : NULL;
}

static void put_function_json(struct json *json, const struct tracer_probe *probe)
{
	json_str(json, "symbol", probe->symbol);
	json_str(json, "refusal", probe->refusal);
	json_str(json, "alias", probe->alias);
	json_measured(json, "inlined", probe->nr_inlined);
	json_measured(json, "tail_calls", probe->refusal ? TRACER_UNKNOWN : probe->nr_tail_calls);
}

static void put_json(struct json *json, const struct tracer_probe *probe)
{
	json_object_begin(json, NULL);
	json_str(json, "name", probe->name);
	json_str(json, "provider", *probe->provider ? probe->provider : NULL);
	json_str(json, "kind", probe->kind_name);
	json_str(json, "object", probe->object);
	json_str(json, "file", *probe->file ? probe->file : NULL);
	json_measured(json, "line", probe->line ? probe->line : TRACER_UNKNOWN);
	json_u64(json, "sites", probe->nr_sites);
	json_bool(json, "counted", probe->counted);
	if (probe->kind == TRACER_PROBE_FUNCTION)
		put_function_json(json, probe);
	json_array_begin(json, "fields");
	for (uint32_t i = 0; i < probe->nr_fields; i++) {
		const struct tracer_probe_field *field = &probe->fields[i];

		json_object_begin(json, NULL);
		json_str(json, "name", field->name);
		json_str(json, "type", type_name(field->type));
		json_measured(json, "size_bytes",
			      field->size_bytes ? field->size_bytes : TRACER_UNKNOWN);
		json_str(json, "location", *field->location ? field->location : NULL);
		json_str(json, "unreadable", field->unreadable);
		json_object_end(json);
	}
	json_array_end(json);
	json_object_end(json);
}

static int put_field(struct buffer *out, const struct tracer_probe_field *field)
{
	const char *type = type_name(field->type);
	int err = buffer_printf(out, "%s%s", out->size ? ", " : "", field->name);

	if (type && field->size_bytes)
		err |= buffer_printf(out, ": %c%u", type[0], field->size_bytes * 8);
	else if (type)
		err |= buffer_printf(out, ": %s", type);
	if (field->unreadable)
		err |= buffer_printf(out, " (null: %s)", field->unreadable);
	return err;
}

static int put_notes(struct buffer *out, const struct tracer_probe *probe)
{
	int err = 0;

	if (probe->refusal)
		err |= buffer_printf(out, "cannot be traced: %s", probe->refusal);
	if (probe->symbol && probe->nr_inlined && probe->nr_inlined != TRACER_UNKNOWN)
		err |= buffer_printf(out, "%salso inlined in %s place%s", out->size ? "; " : "",
				     text_count(probe->nr_inlined).s,
				     probe->nr_inlined == 1 ? "" : "s");
	if (probe->nr_tail_calls)
		err |= buffer_printf(out, "%smay end by a tail call", out->size ? "; " : "");
	if (probe->alias)
		err |= buffer_printf(out, "%ssame code as %s", out->size ? "; " : "", probe->alias);
	return err;
}

static void put_row(struct table *table, const struct tracer_probe *probe)
{
	const char *slash = strrchr(probe->file, '/');
	struct buffer fields = { 0 };

	table_cellf(table, "%s%s%s", probe->provider, *probe->provider ? ":" : "",
		    *probe->name ? probe->name : "-");
	table_cell(table, probe->kind_name);
	table_cell(table, probe->nr_sites > 1 ? text_count(probe->nr_sites).s : "");
	if (probe->line)
		table_cellf(table, "%s:%u", slash ? slash + 1 : probe->file, probe->line);
	else
		table_cell(table, "");
	for (uint32_t i = 0; i < probe->nr_fields; i++)
		table->failed |= put_field(&fields, &probe->fields[i]) != 0;
	if (probe->kind == TRACER_PROBE_FUNCTION)
		table->failed |= put_notes(&fields, probe) != 0;
	table_cellf(table, "%.*s", (int)fields.size, fields.size ? (const char *)fields.data : "");
	buffer_release(&fields);
}

static void end_object(struct probe_report *report)
{
	page_add_table(&report->page, &report->table);
	report->table = (struct table){ 0 };
	free(report->object);
	report->object = NULL;
}

static void begin_object(struct probe_report *report, const struct tracer_probe *probe)
{
	const char *object = probe->object;
	const struct table_column columns[] = {
		{ "probe", 0, true },
		{ "kind", 0, true },
		{ "sites", 0, false },
		{ "source", 0, true },
		{ probe->kind == TRACER_PROBE_FUNCTION ? "notes" : "fields", 0, true },
	};

	end_object(report);
	report->object = strdup(object);
	report->page.failed |= !report->object;
	page_gap(&report->page);
	page_say(&report->page, "%s", object);
	table_columns(&report->table, columns, ARRAY_SIZE(columns));
}

void probe_report_begin(struct probe_report *report, bool as_json, struct buffer *out)
{
	*report = (struct probe_report){ .as_json = as_json,
					 .json = { .out = out, .pretty_depth = 2 },
					 .page = { .out = out } };
	if (!as_json)
		return;
	json_object_begin(&report->json, NULL);
	json_u64(&report->json, "version", JSON_VERSION);
	json_array_begin(&report->json, "probes");
}

int probe_report_add(const struct tracer_probe *probe, void *ctx)
{
	struct probe_report *report = ctx;

	report->count++;
	if (report->as_json) {
		put_json(&report->json, probe);
		return 0;
	}
	if (!report->object || strcmp(report->object, probe->object) != 0)
		begin_object(report, probe);
	put_row(&report->table, probe);
	return 0;
}

int probe_report_end(struct probe_report *report)
{
	if (!report->as_json) {
		end_object(report);
		return page_status(&report->page);
	}
	json_array_end(&report->json);
	json_object_end(&report->json);
	return json_finish(&report->json);
}
