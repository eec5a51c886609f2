# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# All the CPU time of a buffered event: in the thread that makes it, and in whatever records it.

events=$(sized 10000000)
rate=5000000

# turn NAME PID...: those are the processes that take its events.
turn() {
	local before
	before=$(process_seconds "${@:2}")
	run "$1" span "$events" 1 $rate
	# A recording's last chunk is written within this.
	sleep 0.4
	consumer_ns=$(calc "1e9 * ($(process_seconds "${@:2}") - $before) / $events")
	sample "$1.producer" "$cpu_ns"
	sample "$1.consumer" "$consumer_ns"
	sample "$1.all" "$cpu_ns + $consumer_ns"
}

start ours with_tracer
attach ours
# The first samples have the symbols read, and that is a cost of the start.
run ours span "$events" 1 $rate
total=$events
if has_lttng; then
	lttng_start lttng
	lttng_attach lttng
	run lttng span "$events" 1 $rate
	mapfile -t daemons < <(echo "${pid[sessiond]}"; pgrep -P "${pid[sessiond]}")
fi
sleep 0.4
for _ in $(rounds 5); do
	turn ours "${tracer_pid[ours]}"
	((total += events))
	! has_lttng || turn lttng "${daemons[@]}"
done
detach ours "$total"
! has_lttng || lttng_detach lttng

compare "the consumer's CPU time for an event, recording and summarising" ns ours.consumer \
	ours.producer "the producer's" '≤ 2'
compare 'the CPU time of an event, producer and consumer together' ns ours.all lttng.all \
	'LTTng-UST with its daemons'
