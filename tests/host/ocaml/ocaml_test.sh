#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Real OCaml programs, against what OCaml's own consumer reads of their events.
. tests/lib/test.sh

prefix=$(.ci/ocaml)
if [ -x "$prefix/bin/ocamlopt" ]; then
	export PATH=$PATH:$prefix/bin OCAMLLIB=$prefix/lib/ocaml
	ocamlopt=$prefix/bin/ocamlopt
else
	ocamlopt=ocamlopt
fi

sources=$PWD/tests/host/ocaml

# compile NAME [ARGUMENT...]: builds $TMP/NAME, and moves there.
compile() {
	local libraries=(-I +unix -I +runtime_events unix.cmxa runtime_events.cmxa)
	need jq
	case $("$ocamlopt" -version 2>/dev/null || true) in
	5.[1-9]*) ;;
	*) skip "OCaml 5.1 or later is not installed; .ci/ocaml --install gets it" ;;
	esac
	cp "$sources/$1.ml" "$TMP"
	cd "$TMP"
	[ "$1" != plain ] || libraries=()
	"$ocamlopt" "${libraries[@]}" "$1.ml" "${@:2}" -o "$1"
}

# counts FILE: the events of all domains in a trace, as the workload prints its own.
counts() {
	"$TRACER" export "$1" --format ndjson |
		jq -r 'select(.kind == "lost" or (.domain and .kind != "lifecycle" and .status != "no_begin"))
			| "\(.kind) \(.name)"' |
		LC_ALL=C sort | uniq -c | sed -E 's/^ *([0-9]+) (.*)/\2 \1/'
}

# assert_counts TRACE OUTPUT
assert_counts() {
	grep -q '^span minor [1-9]' "$2"
	diff <(counts "$1") <(grep -v ready "$2" | LC_ALL=C sort)
}

# start_and_attach MODE [PREFIX...]: lines written to descriptor 5 are the workload's input.
start_and_attach() {
	mkfifo input
	OCAML_RUNTIME_EVENTS_START=1 "${@:2}" ./workload "$1" <input >own &
	workload=$!
	exec 5>input
	wait_until grep -q ready own
	"$TRACER" -p $workload -o trace --json >summary 2>messages 5>&- &
	tracer=$!
	wait_until grep -qs attached messages
}

# The fixture is the ring and the output of `workload small`, built with -runtime-variant i and run
# in a guest under OCAMLRUNPARAM=d=2,e=12.
test_a_preserved_file_reads_without_ocaml() {
	need jq
	gzip -dc tests/fixtures/ocaml-5.3.events.gz >"$TMP/ring"
	assert_counts "$TMP/ring" tests/fixtures/ocaml-5.3.counts
	assert_eq "$("$TRACER" report "$TMP/ring" --json |
		jq -c '[.lost_events, (.spans[] | select(.name == "job") | .count, .on_cpu_ns)]')" '[0,4,null]'
	assert_eq "$("$TRACER" export "$TMP/ring" --format ndjson --name note --name level |
		jq -c 'select(.kind == "event") | [.pid, .tid, .domain, .fields.value]' | sort -u | paste -s)" \
		$'[141,null,0,"68656c6c6f"]\t[141,null,0,-1]\t[141,null,1,"68656c6c6f"]\t[141,null,1,-1]'
	assert_eq "$("$TRACER" export "$TMP/ring" --format chrome |
		jq -c '[.traceEvents[] | select(.name == "thread_name") | .args.name] | unique')" \
		'["domain 0","domain 1"]'
}

test_a_launched_program_has_its_events_turned_on_and_leaves_no_file() {
	local spool
	need_root
	compile workload -runtime-variant i
	# shellcheck disable=SC2016 # for the command's shell
	"$TRACER" -o trace --summary summary -- \
		sh -c 'echo "$OCAML_RUNTIME_EVENTS_DIR" >spool; ./workload run' >own
	assert_counts trace own
	grep -q '^alloc major_heap' own
	spool=$(cat spool)
	[[ $spool == /*/*/* && ! -e ${spool%/*} && -z $(find . -name '*.events') ]]
}

# launch COMMAND...: prints its output, and then how many full collections the tracer saw.
launch() {
	"$TRACER" -e none --json --summary summary -- "$@" 2>messages || fail "$(cat messages)"
	jq '[.spans[] | select(.name == "explicit_gc_full_major").count] | add // 0' summary
}

assert_no_rings() {
	assert_eq "$(find . -name '*.events')" ''
}

test_consumers_find_a_launched_program_s_ring_where_ocaml_puts_it() {
	need_root
	compile plain
	compile consumer
	"${ocamlopt%opt}c" -custom -I +unix -I +runtime_events unix.cma runtime_events.cma \
		consumer.ml -o bytecode
	mkdir sub
	assert_eq "$(launch ./consumer own | paste -s)" $'opened\t1'
	assert_lacks "$(cat messages)" 'a moment late'
	assert_eq "$(launch ./bytecode own | paste -s)" $'opened\t1'
	assert_eq "$(launch env -u OCAML_RUNTIME_EVENTS_START ./consumer late | paste -s)" $'opened\t1'
	assert_eq "$(launch ./consumer parent | paste -s)" $'opened\t0'
	assert_eq "$(launch ./consumer forked | paste -s)" $'opened\t0'
	assert_eq "$(launch ./consumer run ./plain | paste -s)" $'opened\t1'
	assert_contains "$(cat messages)" 'a moment late'
	assert_eq "$(OCAML_RUNTIME_EVENTS_DIR=. launch sh -c './consumer own; :' | head -n 1)" opened
	"$TRACER" --profile ./absent -- ./consumer own 2>messages && fail "it ran"
	assert_no_rings
}

test_a_program_that_knows_nothing_of_rings_finds_none_and_leaves_none() {
	need_root
	compile plain
	mkdir own
	assert_eq "$(launch ./plain | paste -s)" $'0 rings\t1'
	launch env OCAML_RUNTIME_EVENTS_DIR=own ./plain >/dev/null
	assert_no_rings
}

test_a_killed_program_leaves_no_link() {
	need_root
	compile plain
	mkfifo input
	# shellcheck disable=SC2016 # for the command's shell
	launch timeout 60 sh -c 'OCAML_RUNTIME_EVENTS_START=1 ./plain wait <>input &
		until [ -L $!.events ]; do sleep 0.01; done; kill -KILL $!; wait' >/dev/null
	assert_no_rings
}

test_a_ring_that_the_command_preserves_is_kept() {
	need_root
	compile plain
	launch env OCAML_RUNTIME_EVENTS_START=1 OCAML_RUNTIME_EVENTS_PRESERVE=1 ./plain >/dev/null
	assert_contains "$("$TRACER" report ./*.events)" explicit_gc_full_major
}

test_a_read_only_working_directory_is_no_harm_and_a_group_s_gets_its_links() {
	local nobody=(setpriv --reuid 65534 --regid 65534 --groups 4242)
	need_root
	compile plain
	compile consumer
	chmod 755 .
	assert_eq "$(launch "${nobody[@]}" ./plain | paste -s)" $'0 rings\t1'
	assert_eq "$(OCAML_RUNTIME_EVENTS_DIR=absent launch ./plain | paste -s)" $'0 rings\t0'
	chgrp 4242 .
	chmod 775 .
	assert_eq "$(launch "${nobody[@]}" ./consumer run ./plain | paste -s)" $'opened\t1'
	assert_no_rings
}

test_attaching_to_a_program_without_probes_gives_its_events_and_the_scheduler_s() {
	need_root
	compile workload
	start_and_attach wait
	echo >&5
	wait $workload $tracer
	assert_counts trace own
	assert_eq "$(jq -c '.spans[] | select(.name == "job") | [.count, .on_cpu_ns, .blocked_ns]' summary)" \
		'[80,null,null]'
	assert_eq "$("$TRACER" export trace --format ndjson |
		jq -s "any(.kind == \"sched\" and .tid == $workload)")" true
}

test_a_program_in_other_namespaces_is_read_on_our_clock() {
	local namespaces=(unshare --pid --mount --time --monotonic 100000 --fork --kill-child)
	need_root
	"${namespaces[@]}" true || skip "cannot make PID and time namespaces"
	compile workload
	start_and_attach wait "${namespaces[@]}"
	echo >&5
	wait $workload $tracer
	assert_counts trace own
}

# has_open PID: the tracer has that process's file open.
has_open() {
	[ -n "$(find "/proc/$tracer/fd" -lname "*/$1.events")" ]
}

test_a_forked_child_is_followed() {
	local child
	need_root
	compile workload
	start_and_attach fork
	echo >&5
	wait_until pgrep -P $workload >/dev/null
	child=$(pgrep -P $workload)
	wait_until has_open "$child"
	echo >&5
	wait $workload $tracer
	assert_counts trace own
}

test_probes_and_collections_are_on_one_timeline() {
	need_root
	need_no_sanitizer
	compile mixed -cclib "$(target libocaml_probe.so)"
	"$TRACER" --ndjson -- ./mixed >events 2>summary
	assert_eq "$(jq -sc 'map(select(.kind == "span")) | map(select(.name == "native")) as [$outer]
		| .[] | select(.name == "explicit_gc_full_major")
		| [.ts_ns > $outer.ts_ns, .ts_ns + .dur_ns < $outer.ts_ns + $outer.dur_ns - 1e7,
		   .pid == $outer.pid, .tid, .on_cpu_ns]' events)" '[true,true,true,null,null]'
}

test_a_ring_that_was_too_small_is_reported_with_its_remedy() {
	compile workload
	OCAMLRUNPARAM=e=10 OCAML_RUNTIME_EVENTS_START=1 OCAML_RUNTIME_EVENTS_PRESERVE=1 \
		./workload run >own
	assert_contains "$("$TRACER" report ./*.events 2>messages)" \
		'in 2 gaps: OCaml overwrote them; OCAMLRUNPARAM=e=20'
	assert_eq "$("$TRACER" report ./*.events --json 2>messages | jq .lost_events)" null
}

test_values_and_the_whole_source_can_be_left_out() {
	need_root
	compile workload
	"$TRACER" --ndjson --no-fields -- ./workload small >events 2>messages
	assert_eq "$(jq -c 'select(.name == "note" or .name == "level").fields' events | sort -u)" \
		'{"value":null}'
	"$TRACER" --no-ocaml -- env >variables 2>messages
	assert_contains "$(cat variables)" PATH=
	assert_lacks "$(cat variables)" OCAML_RUNTIME_EVENTS
}

run_tests
