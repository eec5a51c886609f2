# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# The events of async spans beside those of scopes, while the tracer records.

events=400000
total=0
for name in async scope; do
	start $name with_tracer
	attach $name -e none
done
for _ in $(rounds 21); do
	before=$(tracer_seconds async)
	take async async $events
	sample async.tracer "($(tracer_seconds async) - $before) * 1e9 / ($events / 4)"
	take scope span $events
	((total += events))
done
detach async $((total / 2))
detach scope $total

compare "an async span's event, recorded" ns async scope "a scope's" '≤ 1.5'
state "an async span of four events: the tracer's CPU time" ns async.tracer
