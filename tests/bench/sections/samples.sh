# shellcheck shell=bash disable=SC2034,SC2154 # lib.sh sets what is read here, and the reverse
# SPDX-License-Identifier: BSD-2-Clause
# CPU samples of Debian's own builds, beside perf's at the same rate.
. tests/lib/postgres.sh

HZ=499
LONG_SECONDS=$(sized 20)
SHORT_SECONDS=$((LONG_SECONDS > 2 ? 2 : 1))
# Debian's redis-server is a link to this, which comes without a service.
REDIS=$(command -v redis-check-rdb || :)

# Each keeps its process busy for that many seconds.
load_PostgreSQL() {
	"$PG_BIN/pgbench" -n -T "$1" -f "$TMP/queries.sql" >"$TMP/pgbench.log" 2>&1
}

load_Redis() {
	timeout "$1" "${REDIS%/*}/redis-benchmark" -s "$TMP/redis.sock" -l -c 4 -P 200 \
		-r 100000 -t set,get,zadd,lpush,lpop,hset >/dev/null || (($? == 124))
}

load_Python() {
	kill -CONT "${pid[Python]}"
	sleep "$1"
	kill -STOP "${pid[Python]}"
}

# cpu_seconds FILE...: the sum of what time(1) wrote to them.
cpu_seconds() {
	awk '/^[0-9]/ { seconds += $1 + $2 } END { print seconds }' "$@"
}

measured() {
	exec env --default-signal=INT time -f '%U %S' -o "$TMP/$1.time" "${@:2}"
}

# interrupt PID: ends the command that time(1) runs.
interrupt() {
	kill -INT "$(pgrep -P "$1")"
	wait "$1" || (($? == 130))
}

# These two take a workload and seconds, and set count, cpu_s and bytes.
with_tracer() {
	local job missing
	rm -f "$TMP/$1".{log,trace}
	measured record "$TRACER" -p "${pid[$1]}" --sample $HZ --sockets none -o "$TMP/$1.trace" \
		--max-overhead none >/dev/null 2>"$TMP/$1.log" &
	job=$!
	await_line "$TMP/$1.log" attached $job
	"load_$1" "$2"
	tracer_pid[$1]=$(pgrep -P $job)
	mib=$(tracer_mib "$1")
	interrupt $job
	(measured script "$TRACER" export "$TMP/$1.trace" --format folded >/dev/null 2>&1)
	read -r count whole missing < <("$BUILD/tests/bench/count_samples" "$TMP/$1.trace")
	lost[$1]=$((${lost[$1]:-0} + missing))
	cpu_s=$(cpu_seconds "$TMP"/{record,script}.time) bytes=$(stat -c %s "$TMP/$1.trace")
}

with_perf() {
	local job
	mkfifo "$TMP"/{control,ack}
	measured record perf --buildid-dir "$TMP/build-ids" record -q -e cpu-clock -F $HZ \
		--call-graph dwarf -p "${pid[$1]}" -o "$TMP/perf.data" -D -1 \
		--control "fifo:$TMP/control,$TMP/ack" 2>"$TMP/perf.log" &
	job=$!
	echo enable >"$TMP/control"
	read -r _ <"$TMP/ack"
	"load_$1" "$2"
	interrupt $job
	count=$( (measured script perf --buildid-dir "$TMP/build-ids" script -i "$TMP/perf.data" \
		--no-inline 2>"$TMP/perf.log") | grep -c cpu-clock)
	cpu_s=$(cpu_seconds "$TMP"/{record,script}.time) bytes=$(stat -c %s "$TMP/perf.data")
	rm -rf "$TMP"/{control,ack,perf.data,build-ids}
}

# both_lengths TOOL WORKLOAD SERIES: what the runs differ by is free of the start and the end.
both_lengths() {
	local short_count short_cpu_s
	"with_$1" "$2" $SHORT_SECONDS
	short_count=$count short_cpu_s=$cpu_s
	"with_$1" "$2" "$LONG_SECONDS"
	sample "$3.us" "1e6 * $cpu_s / $count"
	sample "$3.more" "1e6 * ($cpu_s - $short_cpu_s) / ($count - $short_count)"
	sample "$3.bytes" "$bytes / $count"
}

rows_for() {
	both_lengths tracer "$1" "$1"
	sample "$1.whole" "100 * $whole / $count"
	sample "$1.mib" "$mib"
	! command -v perf >/dev/null || both_lengths perf "$1" "perf-$1"
	state "samples of $1: stacks that reach the thread's entry" % "$1.whole" '≥ 95'
	compare "the same: CPU time from a sample to its named stack" µs "$1.us" "perf-$1.us" perf '≤ 0.333'
	compare "the same: CPU time for one more sample" µs "$1.more" "perf-$1.more" perf
	compare "the same: the file, for a sample" bytes "$1.bytes" "perf-$1.bytes" perf '≤ 0.05'
	state "the same: the tracer's memory" MiB "$1.mib" '≤ 160'
}

# perf would ask these servers for debug files.
unset DEBUGINFOD_URLS

if [ -x "$PG_BIN/pgbench" ]; then
	postgres_start "$TMP"
	pid[PostgreSQL]=$postmaster
	"$PG_BIN/pgbench" -iq 2>"$TMP/pgbench.log"
	cat >"$TMP/queries.sql" <<-'EOF'
		\set aid random(1, 90000)
		select bid, count(*), avg(abalance) from pgbench_accounts
			where aid between :aid and :aid + 5000 group by bid;
		select aid from pgbench_accounts where aid between :aid and :aid + 1000
			order by md5(aid::text) limit 10;
	EOF
	rows_for PostgreSQL
	postgres_stop
else
	skipped 'samples of PostgreSQL' 'it is not installed'
fi

if [ -n "$REDIS" ]; then
	cp "$REDIS" "$TMP/redis-server"
	"$TMP/redis-server" --port 0 --unixsocket "$TMP/redis.sock" --save '' --dir "$TMP" >"$TMP/redis.log" &
	pid[Redis]=$!
	await_line "$TMP/redis.log" 'eady to accept' $!
	rows_for Redis
	stop Redis
else
	skipped 'samples of Redis' 'it is not installed'
fi

cp /usr/bin/python3 "$TMP/python3"
PYTHONHOME=/usr "$TMP/python3" -u - >"$TMP/python.log" <<-'EOF' &
	import difflib, json, re
	def work(n):
	    text = json.dumps([{"id": i, "name": f"item {i * n % 97}"} for i in range(300)])
	    names = sorted(re.findall(r"item \d+", text), key=lambda name: name[::-1])
	    return difflib.SequenceMatcher(None, names, names[::-1]).ratio() + len(json.loads(text))
	print("ready")
	for n in range(1 << 62):
	    work(n)
EOF
pid[Python]=$!
await_line "$TMP/python.log" ready $!
kill -STOP "${pid[Python]}"
rows_for Python
kill -CONT "${pid[Python]}"
stop Python

# What the samples cost the thread: a busy one's time for the same work, with and without them.
start busy with_tracer
for _ in $(rounds 21); do
	for hz in none $HZ; do
		attach busy -e none --sample "$hz"
		run busy compute "$(sized 200000000)"
		sample "busy-$hz" "$wall_ns"
		detach busy 0
	done
done
compare "a busy thread's work, sampled at $HZ Hz" ns busy-$HZ busy-none 'no samples' '≤ 1.015'

# More stacks than can be unwound: the tracer's other threads share one CPU with sixteen busy ones.
# Unless some stacks give way, the first row proves nothing.
events=$(sized 8000000)
cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
start maze with_tracer taskset -c "$cpu"
attach maze -e none --sample 10000
for task in "/proc/${tracer_pid[maze]}"/task/*; do
	[ "${task##*/}" != "${tracer_pid[maze]}" ] || continue
	taskset -pc "$cpu" "${task##*/}" >/dev/null
	renice 0 -p "${task##*/}" >/dev/null
done
run maze maze "$events" 16
sample overload.mib "$(tracer_mib maze)"
detach maze "$events"
read -r count whole _ < <("$BUILD/tests/bench/count_samples" "$TMP/maze.trace")
sample overload.events "${lost[maze]}"
sample overload.stacks "100 * ($count - $whole) / $count"
state "unwinding overloaded by new, deep stacks at 10,000 Hz: events that are lost" events overload.events '≤ 0'
state "the same: stacks that give way" % overload.stacks '≥ 1'
state "the same: the tracer's memory" MiB overload.mib '≤ 160'
