// SPDX-License-Identifier: BSD-2-Clause
/* From rules to fields, from fields to what BPF reads, and from that to a payload. */
#include "collect/usdt/fields.h"

#include "abi/async.h"
#include "base/text.h"
#include "capture/transcode.h"
#include "format/descriptor.h"

_Static_assert(USDT_MAX_TEXT_BYTES <= PAYLOAD_MAX_DATA_BYTES, "a payload holds the texts");

/* An --arg may also name a span, for its begin. */
static bool names_probe(const struct rule *rule, const struct usdt_site *probe,
			const struct foreign_site *site)
{
	for (const struct foreign_role *role = site->roles; role < site->roles + site->nr_roles;
	     role++)
		if ((role->kind == ROLE_BEGIN || role->kind == ROLE_STATE) &&
		    !strcmp(rule->probes[0], role->span->name))
			return true;
	return probe_matches(rule->probes[0], probe->label);
}

static void add_field(struct foreign_fields *fields, struct foreign_field field)
{
	for (uint32_t i = 0; i < fields->size; i++) {
		const struct foreign_field *known = &fields->items[i];

		if (field.name ? known->name == field.name : known->arg == field.arg)
			return;
	}
	if (fields->size < USDT_MAX_ARGS)
		fields->items[fields->size++] = field;
}

/* NULL if it can be read, or is none. */
static const char *null_reason_of(const struct usdt_site *probe, uint8_t arg)
{
	if (arg == RULE_NO_ARG || (arg < probe->nr_args && !probe->args[arg].unreadable))
		return NULL;
	return null_reason_words(arg < probe->nr_args ? probe->args[arg].unreadable
						      : NULL_NO_ARGUMENT);
}

static void warn_of_null(struct foreign_spans *spans, const struct rule *rule,
			 const struct usdt_site *probe, uint8_t arg)
{
	const char *reason = null_reason_of(probe, arg);

	if (reason)
		notify_warning(spans->env->notifier, "%s%u of %s will be null: %s",
			       rule->is_result ? "ret" : "arg", arg, probe->label, reason);
}

static uint8_t arg_index(const struct usdt_site *probe, uint8_t arg)
{
	return arg == RULE_LAST_ARG ? (uint8_t)(max_u64(probe->nr_args, 1) - 1) : arg;
}

void foreign_add_field(struct foreign_spans *spans, const struct rule *rule,
		       const struct usdt_site *probe, struct foreign_fields *fields)
{
	struct foreign_field field = { rule->name,
				       arg_index(probe, rule->arg),
				       arg_index(probe, rule->length_arg),
				       rule->is_string,
				       rule->cast_bytes,
				       rule->cast_signed };

	add_field(fields, field);
	warn_of_null(spans, rule, probe, field.arg);
	warn_of_null(spans, rule, probe, field.length_arg);
}

static struct foreign_field key_of(const struct foreign_role *role, const struct usdt_site *probe)
{
	const struct rule *rule = role->span->key;
	bool is_end = role->kind == ROLE_END;

	return (struct foreign_field){
		.arg = arg_index(probe, is_end ? rule->end_arg : rule->arg),
		.length_arg = arg_index(probe, is_end ? rule->end_length_arg : rule->length_arg),
		.is_string = rule->is_string,
		.cast_bytes = rule->cast_bytes,
		.cast_signed = rule->cast_signed,
	};
}

static void check_key(struct foreign_spans *spans, const struct foreign_role *role,
		      const struct usdt_site *probe)
{
	struct foreign_field key = key_of(role, probe);
	const char *reason =
		null_reason_of(probe, key.arg) ?: null_reason_of(probe, key.length_arg);

	if (reason)
		notify_warning(
			spans->env->notifier,
			"the key of '%s' cannot be read at %s, so those spans will be incomplete: %s",
			role->span->name, probe->label, reason);
}

/* A profile captures the arguments that it names. Options capture the others too. */
void foreign_choose_fields(struct foreign_spans *spans, const struct usdt_site *probe,
			   const struct foreign_site *site, struct foreign_fields *fields)
{
	bool wants_all = false;

	fields->size = 0;
	rules_for_each(&spans->rules, rule) {
		if (rule->kind != RULE_ARG || rule->is_result || !rule_applies(rule) ||
		    !names_probe(rule, probe, site))
			continue;
		rule->matched = 1;
		foreign_add_field(spans, rule, probe, fields);
	}
	for (uint32_t i = 0; i < site->nr_roles; i++) {
		wants_all |= !site->roles[i].span->profile || site->roles[i].span->by_suffix;
		if (site->roles[i].span->key)
			check_key(spans, &site->roles[i], probe);
	}
	for (uint8_t arg = 0; wants_all && arg < probe->nr_args; arg++)
		add_field(fields, (struct foreign_field){ .arg = arg, .length_arg = RULE_NO_ARG });
}

static const char *value_of_rule(const struct rules *rules, enum rule_kind kind, const char *name)
{
	rules_for_each(rules, rule)
		if (rule->kind == kind && rule_applies(rule) && name && !strcmp(rule->name, name))
			return rule_value(rule);
	return NULL;
}

/* All of a probe's roles share one payload, and strings may fill it. */
void foreign_choose_meaning(struct foreign_spans *spans, struct foreign_site *site,
			    const struct foreign_fields *fields)
{
	const struct foreign_span *span = site->roles[0].span;
	const char *text = value_of_rule(&spans->rules, RULE_WAITS, span->name);
	bool fits =
		site->nr_roles == 1 && !span->named && !span->key && fields->size < USDT_MAX_ARGS;

	site->meaning.text = NULL;
	if (!text || site->roles[0].kind != ROLE_BEGIN || spans->env->coder->sites.no_fields)
		return;
	for (uint32_t i = 0; i < fields->size; i++) {
		site->meaning.names[i] = fields->items[i].name;
		site->meaning.words[i] =
			value_of_rule(&spans->rules, RULE_WORDS, fields->items[i].name);
		fits &= !fields->items[i].is_string;
	}
	if (fits)
		site->meaning.text = text;
	else
		notify_warning(
			spans->env->notifier,
			"'waits %s' is left out: it needs a span with no key, whose begin is in no other and has up to 11 fields, all numbers",
			span->name);
}

/*
 * A span has the fields of both its probes, so the end's get a prefix where the begin could have
 * the same: they have no name of their own, or theirs is given more than once or by a glob.
 */
static bool may_clash(const struct rules *rules, const struct foreign_field *field)
{
	unsigned int uses = 0;

	rules_for_each(rules, rule)
		if (rule->kind == RULE_ARG && rule_applies(rule) && rule->name == field->name)
			uses += strpbrk(rule->probes[0], "*?[") ? 2 : 1;
	return uses != 1;
}

/* A cast takes the low bytes of an integer, and says whether they have a sign. */
static struct usdt_arg cast(struct usdt_arg arg, const struct foreign_field *field)
{
	if (!field->cast_bytes || arg.flags & USDT_ARG_FLOAT)
		return arg;
	arg.size_bytes = (uint8_t)min_u64(arg.size_bytes, field->cast_bytes);
	arg.flags = (arg.flags & ~USDT_ARG_SIGNED) | (field->cast_signed ? USDT_ARG_SIGNED : 0);
	return arg;
}

static int put_field(struct buffer *text, const struct foreign_field *field,
		     const struct usdt_site *probe, const char *prefix)
{
	struct usdt_arg arg = field->arg < probe->nr_args
				      ? cast(probe->args[field->arg], field)
				      : (struct usdt_arg){ .flags = USDT_ARG_SIGNED };
	enum value_tag type = field->is_string ? VALUE_STR : usdt_arg_type(&arg);

	if (field->name)
		return buffer_printf(text, "%c%s%s%c", type, prefix, field->name, 0);
	return buffer_printf(text, "%c%sarg%u%c", type, prefix, field->arg, 0);
}

int foreign_site_for(struct foreign_spans *spans, const void *text, size_t size,
		     struct known_site **site)
{
	struct site_table *sites = &spans->env->coder->sites;
	const struct interned *descriptor;

	if (sites->descriptors.size >= STREAM_MAX_SITES - EVENT_FIRST_SITE)
		return -E2BIG;
	descriptor = intern_add(&sites->descriptors, text, size);
	if (!descriptor || site_table_update(sites))
		return -ENOMEM;
	*site = sites->by_index[descriptor->id];
	return 0;
}

/* Named spans pair by their file and line, for which the span's name stands in. */
static int describe_role(struct foreign_spans *spans, const struct usdt_site *probe,
			 const struct foreign_fields *fields, struct foreign_role role,
			 bool has_meaning, struct known_site **site)
{
	const struct foreign_span *span = role.span;
	bool is_end = role.kind == ROLE_END;
	enum site_kind kind = is_end ? SITE_END : role.kind == ROLE_MARK ? SITE_MARK : SITE_BEGIN;
	struct buffer text = { 0 };
	int err;

	if (span->named)
		kind = is_end ? SITE_NAMED_END : SITE_NAMED_BEGIN;
	if (span->in_goroutines)
		kind = is_end ? SITE_ASYNC_END : SITE_ASYNC_STEPS;
	if (span->key)
		kind = SITE_ASYNC_STEPS;
	err = buffer_printf(&text, "%c%s%c%s%c0%c", kind, span->name, 0,
			    span->named ? span->name : "", 0, 0);
	if (!err && site_is_async(kind))
		err = buffer_append(&text, ASYNC_HEAD_FIELDS,
				    kind == SITE_ASYNC_END ? sizeof("uid")
							   : sizeof(ASYNC_HEAD_FIELDS) - 1);
	for (uint32_t i = is_end && span->named; !err && i < fields->size; i++)
		err = put_field(&text, &fields->items[i], probe,
				is_end && !span->is_call &&
						may_clash(&spans->rules, &fields->items[i])
					? "end_"
					: "");
	if (!err && has_meaning)
		err = buffer_printf(&text, "%cwaits_for%c", VALUE_STR, 0);
	err = err ?: buffer_append(&text, "", 1);
	err = err ?: foreign_site_for(spans, text.data, text.size, site);
	buffer_release(&text);
	return err;
}

int foreign_describe(struct foreign_spans *spans, const struct usdt_site *probe,
		     struct foreign_site *site, const struct foreign_fields *fields)
{
	const struct foreign_fields none = { 0 };
	int err = 0;

	for (struct foreign_role *role = site->roles; !err && role < site->roles + site->nr_roles;
	     role++) {
		if (role->kind != ROLE_CONFIRM)
			err = describe_role(spans, probe, fields, *role, site->meaning.text,
					    &role->site);
		if (!err && role->kind == ROLE_STATE)
			err = describe_role(
				spans, probe, &none,
				(struct foreign_role){ .kind = ROLE_END, .span = role->span },
				false, &role->end_site);
	}
	return err;
}

/* BPF reads 0 from it. */
static struct usdt_arg no_value(uint8_t reason)
{
	return (struct usdt_arg){ .size_bytes = sizeof(uint64_t),
				  .base = USDT_NO_REGISTER,
				  .index = USDT_NO_REGISTER,
				  .unreadable = reason };
}

static struct usdt_arg arg_of(const struct usdt_site *usdt, uint8_t index)
{
	if (index >= usdt->nr_args)
		return no_value(NULL_NO_ARGUMENT);
	return usdt->args[index].unreadable ? no_value(usdt->args[index].unreadable)
					    : usdt->args[index];
}

static struct usdt_value value_of(const struct foreign_field *field, const struct usdt_site *usdt)
{
	struct usdt_value value = { .arg = cast(arg_of(usdt, field->arg), field),
				    .kind = field->is_string ? USDT_STRING : USDT_NUMBER };

	if (field->length_arg != RULE_NO_ARG) {
		value.kind = USDT_SIZED_STRING;
		value.length = arg_of(usdt, field->length_arg);
		if (value.length.unreadable)
			value.arg = value.length;
	}
	return value;
}

static bool reads_the_same(const struct foreign_field *one, const struct foreign_field *other)
{
	return one->arg == other->arg && one->length_arg == other->length_arg &&
	       one->is_string == other->is_string && one->cast_bytes == other->cast_bytes &&
	       one->cast_signed == other->cast_signed;
}

/* Keys follow the fields, of which the last make way if need be. */
static void specify_keys(struct foreign_site *site, const struct foreign_fields *fields,
			 const struct usdt_site *usdt, bool no_fields)
{
	struct usdt_spec *spec = &site->spec;
	uint32_t nr_keys = 0;

	for (uint32_t i = 0; i < site->nr_roles; i++)
		nr_keys += !!site->roles[i].span->key;
	spec->nr_values = site->nr_fields =
		(uint32_t)min_u64(site->nr_fields, USDT_MAX_ARGS - nr_keys);
	for (struct foreign_role *role = site->roles; role < site->roles + site->nr_roles; role++) {
		struct foreign_field key;
		uint32_t at = no_fields ? site->nr_fields : 0;

		if (!role->span->key)
			continue;
		key = key_of(role, usdt);
		while (at < site->nr_fields && !reads_the_same(&fields->items[at], &key))
			at++;
		role->key_value = at < site->nr_fields ? at : spec->nr_values++;
		spec->values[role->key_value] = value_of(&key, usdt);
		site->may_fault |=
			key.is_string || usdt_arg_may_fault(&spec->values[role->key_value].arg);
	}
}

void foreign_specify(struct foreign_site *site, const struct foreign_fields *fields,
		     const struct usdt_site *usdt, bool no_fields)
{
	struct usdt_spec *spec = &site->spec;
	bool has_name = false, has_state = false;

	for (const struct foreign_role *role = site->roles; role < site->roles + site->nr_roles;
	     role++) {
		spec->counted |= role->span->counted && role->kind != ROLE_CONFIRM;
		has_name |= role->span->named;
		has_state |= role->kind == ROLE_STATE;
	}
	/* Without fields, a span still needs its name, and a state whether it is NULL. */
	spec->nr_values = no_fields ? fields->size && (has_name || has_state) : fields->size;
	site->nr_fields = spec->nr_values;
	site->may_fault = false;
	for (uint32_t i = 0; i < spec->nr_values; i++) {
		struct usdt_value *value = &spec->values[i];

		*value = value_of(&fields->items[i], usdt);
		if (no_fields && !has_name)
			value->kind = USDT_NUMBER;
		site->may_fault |= value->kind != USDT_NUMBER || usdt_arg_may_fault(&value->arg);
	}
	specify_keys(site, fields, usdt, no_fields);
}

static uint8_t *null_put(uint8_t *out, enum null_reason reason)
{
	*out++ = VALUE_NULL;
	return varint_put(out, reason);
}

static uint8_t *number_put(uint8_t *out, const struct usdt_arg *arg, uint64_t bits)
{
	enum value_tag type = usdt_arg_type(arg);
	double wide;
	float narrow;

	*out++ = (uint8_t)type;
	if (type != VALUE_F64)
		return varint_put(out, type == VALUE_I64 ? zigzag_encode((int64_t)bits) : bits);
	memcpy(&narrow, &bits, sizeof(narrow));
	memcpy(&wide, &bits, sizeof(wide));
	if (arg->size_bytes == sizeof(narrow))
		wide = narrow;
	return mempcpy(out, &wide, sizeof(wide));
}

/* A length may be that of a buffer, with a shorter string in it. */
static uint8_t *string_put(uint8_t *out, const char *text, uint16_t outcome)
{
	size_t room = outcome & USDT_SIZE_MASK, size = strnlen(text, room);

	*out++ = VALUE_STR | (outcome & USDT_CUT && size == room ? VALUE_CUT : 0);
	return blob_put(out, text, size);
}

uint8_t *foreign_payload(uint8_t *out, const struct foreign_site *site,
			 const struct ring_usdt *record, const uint8_t **first_end)
{
	const struct usdt_spec *spec = &site->spec;
	const __u64 *numbers = (const void *)(record + 1);
	const char *text = (const void *)(numbers + spec->nr_values);

	*first_end = out;
	for (uint32_t i = 0; i < site->nr_fields; i++) {
		const struct usdt_value *value = &spec->values[i];
		uint16_t outcome = record->outcomes[i];

		if (value->arg.unreadable)
			out = null_put(out, value->arg.unreadable);
		else if (outcome & USDT_FAULT)
			out = null_put(out, NULL_NOT_RESIDENT);
		else if (value->kind == USDT_NUMBER)
			out = number_put(out, &value->arg, numbers[i]);
		else
			out = numbers[i] ? string_put(out, text, outcome)
					 : null_put(out, NULL_POINTER);
		text += outcome & USDT_SIZE_MASK;
		if (!i)
			*first_end = out;
	}
	if (site->meaning.text) {
		char words[MEANING_MAX_BYTES];

		*out++ = VALUE_STR;
		out = blob_put(out, words, meaning_put(words, &site->meaning, spec, record));
	}
	return out;
}

bool foreign_key(const struct foreign_site *site, const struct foreign_role *role,
		 const struct ring_usdt *record, uint64_t *key)
{
	const struct usdt_value *value = &site->spec.values[role->key_value];
	const __u64 *numbers = (const void *)(record + 1);
	const char *text = (const void *)(numbers + site->spec.nr_values);
	size_t room = record->outcomes[role->key_value] & USDT_SIZE_MASK;

	if (value->arg.unreadable || record->outcomes[role->key_value] & (USDT_FAULT | USDT_CUT))
		return false;
	*key = numbers[role->key_value];
	if (value->kind == USDT_NUMBER)
		return true;
	for (uint32_t i = 0; i < role->key_value; i++)
		text += record->outcomes[i] & USDT_SIZE_MASK;
	*key = hash_bytes(text, strnlen(text, room));
	return numbers[role->key_value];
}
