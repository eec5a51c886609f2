# shellcheck shell=bash disable=SC2154,SC2034 # variables are shared with lib.sh
# SPDX-License-Identifier: BSD-2-Clause
# How long explain takes, against report on the same recording.

# against_report KIND EVENTS WORDS
against_report() {
	local command
	start "$1" with_tracer
	attach "$1" --buffer-size 256M
	run "$1" "$1" "$(sized "$2")"
	detach "$1" 0
	lost[$1]=$(jq '.lost_events' "$TMP/$1.json")
	stop "$1"
	for _ in $(rounds 7); do
		for command in report explain; do
			timed "$TRACER" $command "$TMP/$1.trace"
			sample "$1.$command" "$seconds * 1000"
		done
	done
	compare "\`explain\` on $3" ms "$1.explain" "$1.report" "\`report\`" '≤ 3'
}

against_report gaps 5000000 'plain spans'
against_report counted 1000000 'parent scopes'
against_report flows 6000000 'a queue with 50,000 flows in flight'
against_report async 2000000 'async spans'
