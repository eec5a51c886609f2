# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# What --listen adds to the CPU time of watch, for each span. The spans are buffered, at 10 million
# events a second.

events=$(sized 40000000)

# watch_spans NAME OPTION...
watch_spans() {
	local before
	start "$1" with_tracer
	"$TRACER" watch -p "${pid[$1]}" --dir "$TMP/incidents" -e none --sample none \
		--trigger '*=1h' "${@:2}" 2>"$TMP/$1.log" &
	tracer_pid[$1]=$!
	await_line "$TMP/$1.log" attached $!
	before=$(tracer_seconds "$1")
	run "$1" span "$events" 1 10000000
	sleep 0.2
	sample "$1" "($(tracer_seconds "$1") - $before) * 2e9 / $events"
	stop "$1"
	wait "${tracer_pid[$1]}"
	rm "$TMP/$1.log"
}

for _ in $(rounds 5); do
	watch_spans plain
	watch_spans listening --listen 0
done
compare "a span, in the CPU time of watch --listen" ns listening plain "without --listen" ''
