#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The files that the command writes: whose they are, where it refuses to write, and failed writes.
. tests/lib/test.sh

USER_ID=65534

setup() {
	chmod 755 "$TMP"
	mkdir -m 1777 "$TMP/shared"
	echo | TRACER_OUTPUT=$TMP/a.trace "$(target spans)" 1 1000 >/dev/null
	echo precious >"$TMP/victim"
}

# What sudo leaves for the command that it runs.
under_sudo() {
	SUDO_UID=$USER_ID SUDO_GID=$USER_ID "$@"
}

write_to() {
	"$TRACER" export "$TMP/a.trace" --format ndjson -o "$1"
}

# fails MESSAGE COMMAND...
fails() {
	local status=0
	"${@:2}" 2>"$TMP/err" || status=$?
	assert_contains "$(cat "$TMP/err")" "$1"
	assert_eq "$status" 1
	assert_eq "$(cat "$TMP/victim")" precious
}

test_files_are_private() {
	setup
	umask 0
	write_to "$TMP/new"
	head -c 10M /dev/zero >"$TMP/old"
	write_to "$TMP/old"
	assert_eq "$(stat -c %a "$TMP/new" "$TMP/old" | xargs)" "600 600"
	cmp "$TMP/new" "$TMP/old"
}

test_under_sudo_a_file_is_the_users() {
	need_root
	setup
	under_sudo write_to "$TMP/shared/out"
	assert_eq "$(stat -c '%u %g %a' "$TMP/shared/out")" "$USER_ID $USER_ID 600"
	under_sudo write_to "$TMP/shared/out"
}

test_under_sudo_only_the_users_rights_count() {
	need_root
	setup
	fails "under sudo, files are written as" under_sudo write_to "$TMP/victim"
	# Root's group may write here.
	mkdir -m 775 "$TMP/of-root"
	fails "Permission denied" under_sudo write_to "$TMP/of-root/out"
	[ ! -e "$TMP/of-root/out" ]
	SUDO_UID=nobody fails "cannot tell who ran sudo" write_to "$TMP/shared/out"
}

test_links_are_not_written_through() {
	setup
	ln -s "$TMP/victim" "$TMP/shared/link"
	fails "symbolic link" write_to "$TMP/shared/link"
	ln -s "$TMP/absent" "$TMP/shared/dangling"
	fails "symbolic link" write_to "$TMP/shared/dangling"
	[ ! -e "$TMP/absent" ]
	ln "$TMP/victim" "$TMP/shared/hard"
	fails "hard link" write_to "$TMP/shared/hard"
}

test_what_another_user_planted_is_refused() {
	need_root
	setup
	ln -s "$TMP" "$TMP/shared/directory"
	write_to "$TMP/shared/directory/through-our-own"
	chown -h $USER_ID "$TMP/shared/directory"
	fails "another user's symbolic link" write_to "$TMP/shared/directory/victim"
	chown $USER_ID "$TMP/victim"
	fails "belongs to another user" write_to "$TMP/victim"
}

test_the_recording_is_not_overwritten_by_its_export() {
	setup
	fails "holds the recording" write_to "$TMP/a.trace"
	fails "holds the recording" "$TRACER" report "$TMP/a.trace" --html "$TMP/a.trace"
	"$TRACER" report "$TMP/a.trace" >/dev/null
}

test_only_a_recording_replaces_a_recording() {
	setup
	cp "$TMP/a.trace" "$TMP/b.trace"
	fails "holds a recording" write_to "$TMP/b.trace"
	fails "holds a recording" "$TRACER" report --html "$TMP/b.trace" "$TMP/a.trace"
	fails "holds a recording" "$TRACER" -p 2147483647 --summary "$TMP/b.trace"
	fails "no such process" "$TRACER" -p 2147483647 -o "$TMP/b.trace"
	cmp "$TMP/a.trace" "$TMP/b.trace"
}

record_to() {
	echo | "$TRACER" -o "$1" --summary /dev/null -- "$(target spans)" 1 10 >/dev/null
}

test_an_earlier_recording_is_kept_by_a_run_that_starts() {
	local out=$TMP/shared/out
	need_root
	setup
	under_sudo record_to "$out"
	[ ! -e "$out.old" ]
	cp "$out" "$TMP/first"
	under_sudo record_to "$out"
	cp "$out" "$TMP/second"
	fails "no such process" under_sudo "$TRACER" -p 2147483647 -o "$out"
	fails "no function matches" under_sudo "$TRACER" -p $$ --func bash:no_such_function -o "$out"
	under_sudo "$TRACER" -o "$out" -- "$TMP/absent" 2>/dev/null && fail "it ran"
	cmp "$out.old" "$TMP/first"
	cmp "$out" "$TMP/second"
	under_sudo record_to "$out"
	cmp "$out.old" "$TMP/second"
	assert_eq "$(stat -c '%u %a' "$out" "$out.old" | xargs)" "$USER_ID 600 $USER_ID 600"
	assert_contains "$("$TRACER" report "$out")" inner
}

test_a_recording_that_cannot_be_kept_is_not_replaced() {
	local out=$TMP/shared/out
	need_root
	setup
	install -o $USER_ID "$TMP/a.trace" "$out"
	ln -s "$TMP/victim" "$out.old"
	fails "that is not a file" under_sudo record_to "$out"
	rm "$out.old"
	echo "of root" >"$out.old"
	fails "belongs to another user" under_sudo record_to "$out"
	chmod 755 "$TMP/shared"
	fails "directory cannot be written to" under_sudo record_to "$out"
	cmp "$out" "$TMP/a.trace"
}

test_a_file_that_the_command_uses_is_not_overwritten() {
	local option status
	setup
	for option in -o --summary; do
		status=0
		"$TRACER" $option "$TMP/victim" -- "$(target spans)" "$TMP/./victim" 2>"$TMP/err" ||
			status=$?
		assert_contains "$(cat "$TMP/err")" "the command uses it"
		assert_eq "$status $(cat "$TMP/victim")" "2 precious"
	done
}

test_a_ctf_export_replaces_only_an_earlier_one() {
	local name
	setup
	for name in metadata stream_0 stream_notes.txt; do
		mkdir "$TMP/$name.ctf"
		cp "$TMP/victim" "$TMP/$name.ctf/$name"
		fails "holds other files" "$TRACER" export "$TMP/a.trace" -o "$TMP/$name.ctf"
		assert_eq "$(cat "$TMP/$name.ctf"/*)" precious
	done
	"$TRACER" export "$TMP/a.trace" -o "$TMP/ours.ctf"
	"$TRACER" export "$TMP/a.trace" -o "$TMP/ours.ctf/"
	cp "$TMP/victim" "$TMP/ours.ctf/stream_0.bak"
	fails "holds other files" "$TRACER" export "$TMP/a.trace" -o "$TMP/ours.ctf"
	cmp "$TMP/victim" "$TMP/ours.ctf/stream_0.bak"
}

test_a_name_that_ends_in_a_slash_is_no_file() {
	setup
	fails "Is a directory" write_to "$TMP/victim/"
	fails "Is a directory" write_to "$TMP/new/"
	[ ! -e "$TMP/new" ]
}

test_a_trace_that_cannot_start_leaves_files_alone() {
	setup
	fails 2147483647 "$TRACER" -p 2147483647 -o "$TMP/victim" --summary "$TMP/new"
	[ ! -e "$TMP/new" ]
}

test_descriptors_can_be_named() {
	setup
	write_to "$TMP/expected"
	write_to /dev/stdout | cmp - "$TMP/expected"
	write_to /dev/fd/5 5>&1 | cmp - "$TMP/expected"
	fails "Bad file descriptor" write_to /dev/fd/3 3>&-
}

with_small_files() (
	ulimit -f 1
	"$@"
)

into_closed_pipe() {
	"$@" | true
}

test_a_failed_write_is_reported() {
	setup
	fails "No space left" "$TRACER" report "$TMP/a.trace" >/dev/full
	fails "ulimit -f" with_small_files write_to "$TMP/out"
	fails "Broken pipe" into_closed_pipe write_to -
	fails "create the directory" write_to "$TMP/no/such"
}

run_tests
