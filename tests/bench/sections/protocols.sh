# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# What the parsers take for a request and its reply, apart from the rest of the tracer. One small
# exchange is played over and over.

for _ in $(rounds 9); do
	for protocol in redis http postgresql; do
		ns=$("$BUILD/tests/bench/parse" $protocol "$(sized 500000)")
		sample $protocol "$ns"
	done
done

state 'parsing a Redis GET and its reply' ns redis '≤ 100'
state 'parsing an HTTP request and its reply' ns http ''
state 'parsing a PostgreSQL query and its reply' ns postgresql ''
