# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with lib.sh
# SPDX-License-Identifier: BSD-2-Clause
# pgbench against three servers: untraced, under the tracer with no flags, and under a recording.
. tests/lib/postgres.sh

if [ ! -x "$PG_BIN/pgbench" ]; then
	skipped pgbench 'PostgreSQL is not installed'
	exit
fi
SQL='SELECT abalance FROM pgbench_accounts WHERE aid = '
clients=$(nproc)
declare -A sent

chmod a+x "$TMP"
for name in untraced plain recorded; do
	mkdir "$TMP/$name"
	postgres_start "$TMP/$name"
	pid["$name"]=$postmaster
	"$PG_BIN/pgbench" -iq 2>"$TMP/pgbench.log"
done

# trace SERVER OPTION...: with the default budget, and the live table on.
trace() {
	env --default-signal=INT "$TRACER" -p "${pid[$1]}" --live --json --summary "$TMP/$1.json" \
		"${@:2}" >/dev/null 2>"$TMP/$1.log" &
	tracer_pid[$1]=$!
	await_line "$TMP/$1.log" attached $!
}

untrace() {
	kill -INT "${tracer_pid[$1]}"
	wait "${tracer_pid[$1]}"
}

# select_for SERVER MODE SECONDS: leaves pgbench's report in $TMP/selected.
select_for() {
	"$PG_BIN/pgbench" -h "$TMP/$1/postgres" -nS -M "$2" -c "$clients" -j "$clients" -T "$3" \
		>"$TMP/selected"
}

# The queries of pgbench's in the recording that have their SQL, and then all of them.
count_with_sql() {
	"$TRACER" report "$TMP/recorded.trace" --json --group-by sql | jq -r --arg sql "$SQL" '
		.spans[] | select(.name == "query")
		| "\([.groups[] | select(.value // "" | startswith($sql)).count] | add) \(.count)"'
}

trace plain
trace recorded -o "$TMP/recorded.trace"
for mode in simple prepared; do
	for _ in $(rounds 9); do
		for name in untraced plain recorded; do
			select_for $name $mode 2
			sample "$name.$mode" "$(awk '$1 == "tps" { print $3 }' "$TMP/selected")"
			sent[$name]=$((${sent[$name]:-0} + $(awk '/actually/ { print $NF }' "$TMP/selected")))
		done
	done
done
untrace plain
untrace recorded
# pgbench starts each run with two queries of its own.
lost[plain]=$((sent[plain] + 2 * 2 * $(rounds 9 | wc -l) -
	$(jq '.spans[] | select(.name == "query").count' "$TMP/plain.json")))
read -r with_sql _ < <(count_with_sql)
lost[recorded]=$((sent[recorded] - with_sql))

for mode in simple prepared; do
	compare "\`pgbench -S -M $mode\`, every query, with no flags" tps plain.$mode untraced.$mode \
		untraced '≥ 0.92'
	compare "the same with \`-o\`, and so with samples and stacks" tps recorded.$mode \
		untraced.$mode untraced '≥ 0.92'
done

select_for recorded prepared 6 &
client=$!
sleep 1
trace recorded -o "$TMP/recorded.trace"
sleep 2
untrace recorded
wait $client
read -r with_sql all < <(count_with_sql)
sample early "100 * $with_sql / $all"
state "queries with their SQL, of statements that were prepared before the attach" % early '≥ 99'
