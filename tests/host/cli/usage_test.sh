#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The command line: exit statuses, streams, suggestions, and the pages that describe it.
. tests/lib/test.sh

# refused STATUS MESSAGE ARGUMENT...: nothing goes to standard output.
refused() {
	local status=0
	"$TRACER" "${@:3}" >"$TMP/out" 2>"$TMP/err" || status=$?
	assert_contains "$(cat "$TMP/err")" "$2"
	assert_eq "$status" "$1"
	assert_eq "$(cat "$TMP/out")" ""
}

record() {
	echo | TRACER_OUTPUT=$TMP/a.trace "$(target spans)" 2 100 >/dev/null
}

subcommands() {
	"$TRACER" --help | sed -n 's/^  tracer \([a-z]\+\) .*/\1/p' | sort -u
}

# options [SUBCOMMAND]
options() {
	"$TRACER" "$@" --help | sed -n 's/^ \+\(-., \)\?\(--[a-z-]\+\).*/\2/p' | sort
}

# completions WORD...
completions() {
	# shellcheck disable=SC2034 # the completion reads them
	local COMP_WORDS=(tracer "$@") COMP_CWORD=$# COMPREPLY
	. user/cli/tracer.bash
	(
		set +e
		trap - ERR
		_tracer "$TRACER"
		printf '%s\n' "${COMPREPLY[@]}" | sort
	)
}

test_help_and_version_go_to_standard_output() {
	assert_contains "$("$TRACER" --help)" "tracer -p PID"
	assert_contains "$("$TRACER" report -h)" "--slower-than TIME"
	assert_contains "$("$TRACER" help diff)" --fail-above
	assert_eq "$("$TRACER" help diff)" "$("$TRACER" diff --help)"
	[[ $("$TRACER" --version) =~ ^tracer\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
}

test_wrong_usage_exits_with_2() {
	refused 2 "nothing to trace"
	refused 2 "nothing to trace" --
	refused 2 "both -p and a command" -p 2147483647 -- true
	refused 2 "--duration needs a value" -d -- true
	refused 2 "--output needs a value" -p 2147483647 -o -h
	refused 2 "only once" report a --group-by op --group-by key
	refused 2 "add -o FILE" --stacks-above 5ms -- "$(target spans)"
	refused 2 "from 1 to 10000, or none" --sample 0 -p 2147483647
	refused 2 "from 1 to 10000, or none" --sample 1.5k -p 2147483647
	refused 2 '"soon" is not a time' -d soon -- true
	refused 2 "pidof" -p nginx
	refused 2 "takes no value" --json=yes -- true
	refused 2 "needs the fields" --group-by sql --no-fields -- true
	refused 2 "report needs FILE" report
	refused 2 'unexpected argument "b"' report a b
	refused 2 "--from is not before --to" report a --from 2 --to 1
}

test_slips_get_suggestions() {
	refused 2 'did you mean "report"' reprot a
	refused 2 "did you mean --duration" --duraton 5
	refused 2 "did you mean --duration" -duration 5
	refused 2 "did you mean --slower-than" report a --slower_than=5ms
	refused 2 "tracer -p 1234" 1234
	refused 2 "tracer -- ./app" ./app
	refused 2 "tracer -- ./app" -d 5 ./app --its-option
	refused 2 "tracer -o FILE -p PID" record -p 2147483647
	refused 2 "a subcommand comes before" --json report a
	refused 2 "quote a list" -p 2147483647 2147483646
	record
	refused 2 "tracer report $TMP/a.trace" "$TMP/a.trace"
	assert_contains "$("$TRACER" report "$TMP/a.trace" --name iner 2>&1)" 'did you mean "inner"'
	assert_contains "$("$TRACER" report "$TMP/a.trace" --group-by x 2>&1)" 'no span has a field'
}

test_what_was_typed_cannot_act_on_the_terminal() {
	refused 1 '\x1b[2J' report $'\e[2J'
}

test_filters_narrow_a_report() {
	local spans='[.spans[].name] | sort | join(" ")' tid
	record
	assert_eq "$("$TRACER" report --json "$TMP/a.trace" | jq -r "$spans")" "batch inner outer"
	assert_eq "$("$TRACER" report --json --name '*er' -- "$TMP/a.trace" | jq -r "$spans")" \
		"inner outer"
	assert_eq "$("$TRACER" report --json --slower-than 5 h "$TMP/a.trace" | jq -c .spans)" "[]"
	assert_eq "$("$TRACER" report --json --from=1h "$TMP/a.trace" | jq -c .spans)" "[]"
	tid=$("$TRACER" export "$TMP/a.trace" --format ndjson --name batch |
		jq -s 'map(select(.kind == "span"))[0].tid')
	assert_eq "$("$TRACER" report --json --tid "$tid" --name inner "$TMP/a.trace" |
		jq '.spans[0].count')" 100
}

test_filters_that_leave_nothing_say_so() {
	record
	assert_contains "$("$TRACER" report "$TMP/a.trace" --from 1h 2>&1)" "the trace ends after"
	assert_contains "$("$TRACER" report "$TMP/a.trace" --tid 2147483647 2>&1)" "leave nothing"
	"$TRACER" report "$TMP/a.trace" --slower-than 1ns >"$TMP/out" 2>&1
	assert_lacks "$(cat "$TMP/out")" warning
}

test_a_pipe_is_refused_where_it_would_be_read_twice() {
	record
	"$TRACER" report <(cat "$TMP/a.trace") | diff - <("$TRACER" report "$TMP/a.trace")
	refused 1 "is a pipe" explain <(cat "$TMP/a.trace")
	refused 1 "is a pipe" diff "$TMP/a.trace" <(cat "$TMP/a.trace")
}

test_list_tells_of_an_ocaml_ring() {
	cc -x c - -o "$TMP/ring" <<-'END'
		#include <fcntl.h>
		#include <stdio.h>
		#include <sys/mman.h>
		#include <unistd.h>
		int main(void)
		{
			char name[32];
			sprintf(name, "%d.events", getpid());
			mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(name, O_RDWR | O_CREAT, 0600), 0);
			return pause();
		}
	END
	cd "$TMP" || exit
	./ring &
	wait_until grep -q '\.events$' /proc/$!/maps
	"$TRACER" list $! 2>err >/dev/null
	assert_contains "$(cat err)" "OCaml's runtime events on: tracer -p $!"
	assert_lacks "$(cat err)" "no probes"
	assert_contains "$("$TRACER" list ring 2>&1)" "no probes"
}

test_list_shows_each_site_with_its_line() {
	local line
	line=$(grep -n 'TRACER_SCOPE("inner")' tests/targets/spans.c | cut -d: -f1)
	"$TRACER" list "$(target spans)" | grep "^inner  *scope .* spans.c:$line$" >/dev/null
	assert_eq "$("$TRACER" list --json "$(target spans)" |
		jq -r '.probes | map(select(.counted).name) | join(" ")')" batch
	refused 1 "$TMP/absent" list "$TMP/absent"
	refused 2 "not a process" check nginx
}

test_the_manual_has_the_options_of_the_help() {
	local subcommand documented
	need groff
	for subcommand in "" $(subcommands); do
		documented=$(awk -v section="${subcommand:-statistics}" '
			/^\.S[HS]/ { name = tolower($2) }
			name == section && /the filters/ { takes["filters"] = 1 }
			name == section && /the tracing options/ { takes["tracing"] = 1 }
			tag { options[name] = options[name] "\n" $0 }
			{ tag = /^\.TP/ }
			END { takes[section] = 1; for (name in takes) print options[name] }' \
			docs/man/tracer.1 | sed 's/\\-/-/g' | grep -o -- '--[a-z-]*')
		[ "$subcommand" != watch ] || documented=$(grep -vx -- --output <<<"$documented" | sort -u)
		assert_eq "$(printf '%s\n--help\n' "$documented" | sort)" \
			"$(options ${subcommand:+"$subcommand"})"
		for option in $documented; do
			assert_contains "$(cat docs/command-line.md)" "$option"
		done
	done
	assert_eq "$(groff -man -ww -z docs/man/* 2>&1)" ""
}

test_every_public_function_is_in_a_manual_page() {
	local name
	while read -r name; do
		grep -qF "\\fB$name\\fP" docs/man/*.3 || fail "$name is in no page of docs/man"
	done < <(sed -n 's/^\t*\(tracer_[a-z_]*\);$/\1/p' user/libtracer.map)
}

test_completion_offers_what_the_help_does() {
	local subcommand
	assert_eq "$(completions "")" "$(subcommands | sort)"
	assert_contains "$(subcommands)" report
	assert_eq "$(completions --)" "$(options)"
	for subcommand in $(subcommands); do
		assert_eq "$(completions "$subcommand" --)" "$(options "$subcommand")"
	done
	touch "$TMP/a.trace"
	assert_eq "$(completions report "$TMP/a.t")" "$TMP/a.trace"
	assert_eq "$(completions --output = "$TMP/a.t")" "$TMP/a.trace"
	assert_eq "$(completions -e cycles,instr)" cycles,instructions
	assert_eq "$(completions --profile "")" "$( (ls user/rules/profiles && echo none) | sort)"
	assert_eq "$(completions export a --format per)" perfetto
	assert_contains "$(completions -p $$)" $$
	assert_contains "$(completions -d 5 -- ech)" echo
	assert_eq "$(completions -d "")" ""
}

run_tests
