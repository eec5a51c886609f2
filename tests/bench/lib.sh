# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# What a section runs with: workloads (see workload.h) and the tracer. Each workload has a name,
# which is also that of its samples, and its own copy of its program, so no probe reaches another.
set -Eeuo pipefail
shopt -s inherit_errexit

BUILD=$(realpath "${BUILD:-build}")
TRACER=$BUILD/tracer
TMP=$(mktemp -d "${TMPDIR:-/var/tmp}/tracer-bench.XXXXXX")
# shellcheck disable=SC2034 # for the sections
COUNTERS=(page-faults context-switches cpu-migrations)
declare -A pid to from tracer_pid lost

. tests/bench/table.sh
. tests/bench/peers/peers.sh

clean_up() {
	local job
	set +e
	trap - ERR
	for job in $(jobs -p); do
		kill "$job"
	done 2>/dev/null
	wait
	rm -rf "$TMP"
}
trap clean_up EXIT
trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2; tail "$TMP"/*.log >&2' ERR

# sized COUNT: a tenth of it in a quick run.
sized() {
	if [ -n "${QUICK:-}" ]; then echo $(($1 / 10)); else echo "$1"; fi
}

# rounds COUNT: words to loop over.
rounds() {
	seq "$([ -n "${QUICK:-}" ] && echo 2 || echo "$1")"
}

# await_line FILE PATTERN PID: waits while the process lives, for a minute at most.
await_line() {
	local deadline=$((SECONDS + 60))
	until grep -qs -- "$2" "$1"; do
		kill -0 "$3"
		((SECONDS < deadline))
		sleep 0.01
	done
}

# start NAME PROGRAM [WRAPPER...]: PROGRAM is the name of another workload, to run the same file.
start() {
	local file=$TMP/$2 input output line
	if [ ! -e "$file" ]; then
		file=$TMP/$1
		cp "$BUILD/tests/bench/$2" "$file"
	fi
	mkfifo "$TMP/$1".{in,out}
	"${@:3}" "$file" <"$TMP/$1.in" >"$TMP/$1.out" &
	pid[$1]=$!
	exec {input}>"$TMP/$1.in" {output}<"$TMP/$1.out"
	to[$1]=$input from[$1]=$output
	read -r -t 60 -u "$output" line
	[ "$line" = ready ]
}

# start_redis NAME PORT OPTION...: all run one copy of Debian's.
start_redis() {
	[ -e "$TMP/redis-server" ] || cp "$(command -v redis-server)" "$TMP"
	"$TMP/redis-server" --bind 127.0.0.1 --port "$2" --save '' --dir "$TMP" "${@:3}" >"$TMP/$1.out" &
	pid[$1]=$!
	await_line "$TMP/$1.out" 'eady to accept' $!
}

stop() {
	kill "${pid[$1]}"
	wait "${pid[$1]}" || :
	rm -f "$TMP/$1"{,.in,.out}
	unset "pid[$1]"
}

# run NAME KIND EVENTS [THREADS [RATE]]: sets cpu_ns and wall_ns, for an event.
run() {
	echo "${*:2}" >&"${to[$1]}"
	# shellcheck disable=SC2034 # for the sections
	read -r -t 300 -u "${from[$1]}" cpu_ns wall_ns
}

# take NAME KIND EVENTS...: one sample, if the workload was started, and a pause for its consumer.
take() {
	[ -n "${pid[$1]:-}" ] || return 0
	run "$@"
	sample "$1" "$cpu_ns"
	sleep 0.1
}

# attach NAME OPTION...: records to $TMP/NAME.trace, with the live table on.
attach() {
	rm -f "$TMP/$1".{log,trace}
	env --default-signal=INT "$TRACER" -p "${pid[$1]}" -o "$TMP/$1.trace" --live --json \
		--summary "$TMP/$1.json" --max-overhead none "${@:2}" >/dev/null 2>"$TMP/$1.log" &
	tracer_pid[$1]=$!
	await_line "$TMP/$1.log" attached $!
}

# detach NAME EVENTS: adds to lost[NAME] those of the EVENTS that did not arrive.
detach() {
	local arrived
	kill -INT "${tracer_pid[$1]}"
	wait "${tracer_pid[$1]}"
	arrived=$(jq '2 * ([.spans[].count] | add // 0)' "$TMP/$1.json")
	lost[$1]=$((${lost[$1]:-0} + $2 - arrived))
}

# process_seconds PID...: their CPU time so far.
process_seconds() {
	local id
	for id; do
		cat "/proc/$id"/task/*/schedstat
	done | awk '{ ns += $1 } END { printf "%.6f\n", ns / 1e9 }'
}

# The CPU time of NAME's tracer so far.
tracer_seconds() {
	process_seconds "${tracer_pid[$1]}"
}

# What NAME's tracer has resident, and its BPF maps whole. The ring, mapped twice, counts once.
tracer_mib() {
	local proc=/proc/${tracer_pid[$1]}
	# A descriptor may be closed between the glob and the read.
	{ cat "$proc/smaps" && { cat "$proc"/fdinfo/* 2>/dev/null || :; }; } |
		awk '/^[0-9a-f]+-/ { is_map = /bpf-map/ } /^Rss:/ && !is_map { bytes += $2 * 1024 }
		/^map_type:/ { type = $2 } /^max_entries:/ { entries = $2 } /^memlock:/ { locked = $2 }
		/^map_id:/ && !seen[$2]++ { bytes += type == 27 && locked < entries ? entries : locked }
		END { print bytes / 2^20 }'
}

# while_attached 'PROGRAM ARGUMENT...' COMMAND...: with that program of the benchmark's attached.
while_attached() {
	local job words out
	read -rd '' -a words <<<"$1" || :
	out=$TMP/${words[0]}.out
	"$BUILD/tests/bench/${words[0]}" "${words[@]:1}" >"$out" &
	job=$!
	await_line "$out" attached $job
	"${@:2}"
	kill $job
	wait $job || :
	rm "$out"
}

# with_empty_hooks COMMAND...: with a program that returns at once on each of the scheduler's
# tracepoints that the tracer uses.
with_empty_hooks() {
	local hooks='sched_switch sched_waking'
	! grep -q btf_trace_sched_exit_tp /sys/kernel/btf/vmlinux || hooks+=' sched_exit_tp'
	while_attached "empty_hooks $hooks" "$@"
}

# timed COMMAND...: sets seconds and peak_mib. Random addresses would move that by a tenth.
timed() {
	local start=$EPOCHREALTIME
	setarch -R time -f %M -o "$TMP/time" "$@" >/dev/null 2>"$TMP/timed.log"
	# shellcheck disable=SC2034 # for the sections
	seconds=$(calc "$EPOCHREALTIME - $start") peak_mib=$(calc "$(<"$TMP/time") / 1024")
}

# tenfold WHAT SMALL LARGE: the rows for two series that grow() has sampled.
tenfold() {
	compare "$1: an event" ns "$3" "$2" "a tenth as many" '≤ 1.25'
	compare "$1: the tracer's CPU time" s "$3.cpu" "$2.cpu" "a tenth as many" '≤ 10'
	compare "$1: the tracer's memory" MiB "$3.mib" "$2.mib" "a tenth as many" '≤ 10'
}

# grow NAME PROGRAM KIND EVENTS [THREADS [RATE]]: a whole trace, with what it cost the tracer.
grow() {
	start "$1" "$2"
	attach "$1"
	take "$1" "${@:3}"
	sample "$1.cpu" "$(tracer_seconds "$1")"
	sample "$1.mib" "$(tracer_mib "$1")"
	detach "$1" "$4"
	stop "$1"
}
