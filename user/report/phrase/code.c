// SPDX-License-Identifier: BSD-2-Clause
/* The code behind a cause, in words. */
#include <ctype.h>

#include "report/phrase/phrase.h"
#include "stacktree/frame_text.h"

/* Of a C++ name, whose templates can fill a screen. */
#define MAX_NAME_COLUMNS 80

static size_t size_before_parameters(const char *name, size_t size)
{
	size_t at = size, depth = 0;

	if (at > strlen(" const") && starts_with(name + at - strlen(" const"), " const"))
		at -= strlen(" const");
	if (!at || name[at - 1] != ')')
		return size;
	while (--at) {
		depth += name[at] == ')';
		/* After a space or a dot, it is a part of the name. */
		if (name[at] == '(' && !--depth)
			return strchr(" .", name[at - 1]) ? size : at;
	}
	return size;
}

/* Of "github.com/a/b/pkg.Func". The standard library's, as "net/http", start with no host. */
static size_t import_path_size(const char *name, size_t size)
{
	const char *last = memrchr(name, '/', min_u64(size, strcspn(name, " ([<")));
	size_t dot = strcspn(name, "./");

	return last && dot && name[dot] == '.' && name + dot < last ? (size_t)(last + 1 - name) : 0;
}

/* Copies a C++ name with "…" for what its templates and inner functions have in brackets. */
static void fold_brackets(struct buffer *out, const char *name, size_t size)
{
	size_t depth = 0, before = 0;

	for (size_t i = 0; i < size; i++) {
		bool opens = name[i] == '<' || name[i] == '(';

		if (depth) {
			depth += opens;
			depth -= name[i] == '>' || name[i] == ')';
		} else if (opens && i &&
			   (isalnum((unsigned char)name[i - 1]) || name[i - 1] == '>') &&
			   i + 1 < size && !strchr("<=)", name[i + 1])) {
			before = out->size;
			buffer_printf(out, "%c…", name[i]);
			depth = 1;
		}
		if (!depth)
			buffer_append(out, &name[i], 1);
	}
	/* The symbol was too long to keep whole. */
	if (depth)
		out->size = before;
}

struct phrase phrase_function(const char *name, size_t size, size_t max_columns)
{
	size_t skipped = import_path_size(name, size);
	struct buffer folded = { 0 }, safe = { 0 };
	struct phrase phrase = { "" };

	name += skipped;
	size = size_before_parameters(name, size - skipped);
	if (size > MAX_NAME_COLUMNS && memmem(name, size, "::", strlen("::")))
		fold_brackets(&folded, name, size);
	if (text_append_safe(&safe, folded.size ? (const char *)folded.data : name,
			     folded.size ?: size, max_columns) > 0)
		phrase_add(&phrase, "%.*s", (int)safe.size, (const char *)safe.data);
	buffer_release(&folded);
	buffer_release(&safe);
	return phrase;
}

static void add_name(struct phrase *phrase, const struct tracer_frame *frame)
{
	struct frame_text room;
	const char *text = frame_text(frame, &room);

	phrase_add(phrase, "%s", phrase_function(text, strlen(text), MAX_NAME_COLUMNS).s);
}

/* One place is enough: where to look in the program's own source. */
static const struct tail_frame *frame_to_locate(const struct tail_call_path *path)
{
	const struct tail_frame *found = NULL;

	for (const struct tail_frame *each = path->frames; each < path->frames + path->nr_frames;
	     each++)
		if (each->frame->file && (each->own || !found || !found->own))
			found = each;
	return found;
}

static void add_kernel_work(struct phrase *phrase, enum tail_kernel_work work, const char *syscall)
{
	static const char *const words[] = {
		[TAIL_KERNEL_PAGE_FAULTS] = "page faults",
		[TAIL_KERNEL_FORK] = "the kernel's fork",
		[TAIL_KERNEL_RECLAIM] = "the kernel's search for free memory",
		[TAIL_KERNEL_OTHER] = "the kernel",
		[TAIL_KERNEL_INTERRUPTS] = "interrupts, which are not the program's work",
		[TAIL_KERNEL_PROBES] = "the tracer's own probes",
	};

	if (work == TAIL_KERNEL_SYSCALL)
		phrase_add(phrase, "the system call %s", text_safe(syscall).s);
	else
		phrase_add(phrase, "%s", words[work]);
}

struct phrase phrase_call_path(const struct tail_code *code, const struct tail_call_path *path)
{
	const struct tail_frame *located = frame_to_locate(path);
	struct phrase phrase = { "" };

	for (const struct tail_frame *each = path->frames; each < path->frames + path->nr_frames;
	     each++) {
		phrase_add(&phrase, "%s",
			   each == path->frames ? ""
			   : each->indirect	? " > … > "
						: " > ");
		add_name(&phrase, each->frame);
		if (each == located)
			phrase_add(&phrase, " at %s", text_safe(basename(each->frame->file)).s);
		if (each == located && each->line)
			phrase_add(&phrase, ":%u", each->line);
	}
	if (path->kernel && path->nr_frames)
		phrase_add(&phrase, ", in ");
	if (path->kernel)
		add_kernel_work(&phrase, path->kernel, path->syscall);
	phrase_add(&phrase, " (%s of %s samples)", text_count(path->samples).s,
		   text_count(code->samples).s);
	return phrase;
}

static bool is_rest_of_kernel(const struct tail_call_path *path, const struct tail_callee *callee)
{
	for (const struct tail_callee *before = path->callees; before < callee; before++)
		if (before->kernel)
			return callee->kernel == TAIL_KERNEL_OTHER;
	return false;
}

struct phrase phrase_callees(const struct tail_call_path *path)
{
	struct phrase phrase = { "" };

	for (uint32_t i = 0; i < path->nr_callees; i++) {
		const struct tail_callee *callee = &path->callees[i];

		phrase_add(&phrase, "%s%s %sin ",
			   !i			       ? "of those, "
			   : i + 1 == path->nr_callees ? " and "
						       : ", ",
			   text_count(callee->samples).s,
			   is_rest_of_kernel(path, callee) ? "elsewhere " : "");
		if (callee->frame)
			add_name(&phrase, callee->frame);
		else
			add_kernel_work(&phrase, callee->kernel, callee->syscall);
	}
	return phrase;
}

struct phrase phrase_code_note(const struct tail_cause *cause)
{
	const struct tail_code *code = &cause->code;
	const char *whose = cause->category != TIME_ON_CPU ? " of that thread" : "";
	struct phrase phrase = { "" };

	if (code->verdict == TAIL_CODE_NOT_SAMPLED)
		phrase_add(
			&phrase,
			"the recording has no CPU samples: record with --sample 500 to see the function");
	else if (code->verdict == TAIL_CODE_TOO_FEW && code->lost_samples > code->samples / 2)
		phrase_add(
			&phrase,
			"%u of the %u CPU samples%s lost their stacks, so no function is named: record with a lower --sample",
			code->lost_samples, code->samples, whose);
	else if (code->verdict == TAIL_CODE_TOO_FEW)
		phrase_add(
			&phrase,
			"too few CPU samples%s to name a function (%u): record %swith a higher --sample",
			whose, code->samples, code->longer_helps ? "for longer, or " : "");
	else if (code->verdict == TAIL_CODE_SPREAD)
		phrase_add(&phrase, "no function stands out in %s CPU samples%s",
			   text_count(code->samples).s, whose);
	else if (code->verdict == TAIL_CODE_STALLED)
		phrase_add(
			&phrase,
			"CPU samples account for only %s of this time, as when a hypervisor or an interrupt holds the CPU",
			text_percent(code->coverage).s);
	return phrase;
}
