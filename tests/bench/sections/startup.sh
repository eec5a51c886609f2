# shellcheck shell=bash disable=SC2154,SC2016 # lib.sh sets variables, and rows are Markdown
# SPDX-License-Identifier: BSD-2-Clause
# From the start to the first event and from Ctrl-C to the exit, with 20 counted sites; and --help.

# launches SERIES COMMAND...
launches() {
	local begin=$EPOCHREALTIME i
	for ((i = 0; i < 30; i++)); do
		"${@:2}" >/dev/null
	done
	sample "$1" "($EPOCHREALTIME - $begin) / 30 * 1000"
}

start target with_sites
echo 'sites 1000000000 1 2000000' >&"${to[target]}"
mkfifo "$TMP/events"
for _ in $(rounds 7); do
	begin=$EPOCHREALTIME
	env --default-signal=INT "$TRACER" -p "${pid[target]}" --ndjson --max-overhead none \
		>"$TMP/events" 2>"$TMP/target.log" &
	consumer=$!
	exec {events}<"$TMP/events"
	grep -q -m1 '"site-' <&"$events"
	end=$EPOCHREALTIME
	cat <&"$events" >/dev/null &
	exec {events}<&-
	sample first "$end - $begin"
	begin=$EPOCHREALTIME
	kill -INT $consumer
	wait $consumer
	sample last "$EPOCHREALTIME - $begin"
done
stop target
mkdir "$TMP/empty"
for _ in $(rounds 11); do
	launches help "$TRACER" --help
	launches ls ls "$TMP/empty"
done

state 'from the start to the first event, 20 counted sites' s first '≤ 0.5'
state 'from Ctrl-C to the exit' s last '≤ 0.5'
compare '`tracer --help`' ms help ls '`ls`' '≤ 1.25'
