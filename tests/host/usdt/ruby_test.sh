#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The Ruby profile, against what the interpreter counts.
. tests/lib/test.sh
. tests/host/usdt/attach.sh

test_marks_equal_the_count_of_collections() {
	need_root
	need jq /usr/bin/ruby
	cp -L /usr/bin/ruby "$(ldd /usr/bin/ruby | grep -o '/.*/libruby[^ ]*')" "$TMP"
	# shellcheck disable=SC2016 # they are Ruby's
	LD_LIBRARY_PATH=$TMP start "$TMP/ruby" --disable-gems -e '
		$stdout.sync = true
		GC.disable
		before = GC.count
		puts "ready"
		while gets
			GC.enable
			100_000.times { |i| i.to_s }
			GC.start
			GC.disable
			puts "done #{GC.count - before}"
		end'
	assert_contains "$(cat "/proc/$workload/maps")" "$TMP/libruby"
	attach "$workload" --max-overhead none
	step
	detach
	finish
	assert_contains "$(cat "$TMP/messages")" 'profile ruby: the marking and sweeping'
	assert_eq "done $(span gc-mark .count)" "$(tail -n 1 "$TMP/out")"
	assert_eq "$(span gc-sweep "[.count >= $(span gc-mark .count), .incomplete]")" '[true,0]'
}

run_tests
