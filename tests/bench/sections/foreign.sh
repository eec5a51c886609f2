# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# Another program's USDT with one integer argument and three software counters, recorded.

events=40000
total=0
start foreign with_usdt
start uprobe with_usdt env EMPTY_UPROBES=1
attach foreign -e "$(IFS=,; echo "${COUNTERS[*]}")" --usdt 'bench:*'
if command -v bpftrace >/dev/null; then
	start bpftrace with_usdt
	bpftrace_attach bpftrace 'bench:span*' 'printf("%llu %d %lld\n", nsecs, tid, arg0);'
fi
for _ in $(rounds 15); do
	take foreign span $events
	take uprobe span $events
	take bpftrace span $events
	((total += events))
done
detach foreign $total
if command -v bpftrace >/dev/null; then
	bpftrace_detach bpftrace $total
fi

compare 'a foreign USDT event, recorded' ns foreign uprobe 'an empty uprobe' '≤ 1.25'
compare 'a foreign USDT event, recorded' ns foreign bpftrace 'bpftrace printf' '≤ 0.4'
