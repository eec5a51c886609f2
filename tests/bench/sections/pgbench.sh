# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# pgbench against three servers: untraced, under the PostgreSQL profile, and under bpftrace.
. tests/lib/postgres.sh

if [ ! -x "$PG_BIN/pgbench" ]; then
	skipped pgbench 'PostgreSQL is not installed'
	exit
fi
clients=$(nproc)
each=$(sized 4000)
total=0
servers=(untraced tracer)
! command -v bpftrace >/dev/null || servers+=(bpftrace)

chmod a+x "$TMP"
for name in "${servers[@]}"; do
	mkdir "$TMP/$name"
	postgres_start "$TMP/$name"
	pid["$name"]=$postmaster
	"$PG_BIN/pgbench" -iq 2>"$TMP/pgbench.log"
done
attach tracer
if [ -n "${pid[bpftrace]:-}" ]; then
	# The profile's probes, and as much of the SQL as bpftrace can hold.
	probe=usdt:$TMP/bpftrace/postgres/postgres:postgresql
	BPFTRACE_STRLEN=128 BPFTRACE_PERF_RB_PAGES=4096 bpftrace -o "$TMP/bpftrace.out" -e "
		$probe:statement__status { printf(\"%llu %d %s\\n\", nsecs, tid, str(arg0)); }
		$probe:query__start, $probe:lock__wait__*, $probe:lwlock__wait__* {
			printf(\"%llu %d\\n\", nsecs, tid); }" >"$TMP/bpftrace.log" 2>&1 &
	bpftrace=$!
	until grep -qs warm "$TMP/bpftrace.out"; do
		kill -0 $bpftrace
		"$PG_BIN/psql" -XqAt -c "select 'warm' from pg_sleep(0.1)" >/dev/null
	done
fi

# transact SERVER MODE: sets us, the time of one transaction.
transact() {
	local tps
	tps=$("$PG_BIN/pgbench" -h "$TMP/$1/postgres" -nS -M "$2" -c "$clients" -j "$clients" -t "$each" |
		awk '$1 == "tps" { print $3 }')
	sample "$1.$2" "$tps"
	us=$(calc "1e6 * $clients / $tps")
}

for mode in simple prepared; do
	for _ in $(rounds 15); do
		transact untraced $mode
		untraced_us=$us
		for name in "${servers[@]:1}"; do
			transact "$name" $mode
			sample "$name.${mode}_cost" "$us - $untraced_us"
		done
		((total += 2 * clients * each))
	done
done

kill -INT "${tracer_pid[tracer]}"
wait "${tracer_pid[tracer]}"
lost[tracer]=$(jq .lost_events "$TMP/tracer.json")
(($(jq '.spans[] | select(.name == "query") | 2 * .count' "$TMP/tracer.json") >= total - lost[tracer]))
if [ -n "${bpftrace:-}" ]; then
	kill "$bpftrace"
	wait "$bpftrace"
	lost[bpftrace]=$(awk '/^Lost [0-9]+ events/ { n += $2 } END { print n + 0 }' "$TMP"/bpftrace.{out,log})
fi

for mode in simple prepared; do
	compare "\`pgbench -S -M $mode\`" tps tracer.$mode untraced.$mode untraced
	compare "the same" tps tracer.$mode bpftrace.$mode bpftrace
	compare "the same: time added to a transaction" µs "tracer.${mode}_cost" \
		"bpftrace.${mode}_cost" bpftrace '≤ 0.5'
done
