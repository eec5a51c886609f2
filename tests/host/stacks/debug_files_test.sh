#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Names, lines and inlined functions from each kind of debug file, as it runs and afterwards.
. tests/lib/test.sh
. tests/lib/stacks.sh

line_of() {
	grep -n "$1" tests/targets/frameless.c | cut -d: -f1
}

SOURCES="<*nap@frameless.c:$(line_of 'line of the nap')><in_nap@frameless.c:$(line_of 'line of its call')>"
SYMBOLS='<in_nap@:0><realigned@:0>'

# Splits a copy of the workload into $TMP/app, which is stripped, and $TMP/kept/app.debug.
split() {
	need_root
	need_no_sanitizer
	mkdir "$TMP/kept"
	objcopy "$@" "$(target frameless)" "$TMP/app"
	objcopy --only-keep-debug --compress-debug-sections "$TMP/app" "$TMP/kept/app.debug"
	strip "$TMP/app"
	id=$(readelf -n "$TMP/app" | sed -n 's/.*Build ID: //p')
}

# Gives $TMP/kept/app.debug the build id of another build.
rebuild() {
	objcopy -O binary -j .note.gnu.build-id "$TMP/app" "$TMP/note"
	printf 'else' | dd of="$TMP/note" bs=1 seek=20 conv=notrunc status=none
	objcopy --update-section .note.gnu.build-id="$TMP/note" "$TMP/kept/app.debug"
}

assert_recorded() {
	record "$TMP/app" blocks
	assert_contains "$(cat "$TMP/stacks")" "$1"
}

assert_nameless() {
	assert_recorded $'block\t-\twhole'
	assert_lacks "$(cat "$TMP/stacks")" in_nap
}

profile() {
	"$TRACER" export "$TMP/a.trace" --format folded --off-cpu "$@"
}

test_a_program_with_debug_information_has_lines_and_inlined_functions() {
	split
	cp "$(target frameless)" "$TMP/app"
	assert_recorded "$SOURCES"
}

test_a_debug_link_leads_only_to_the_same_build() {
	split
	objcopy --add-gnu-debuglink="$TMP/kept/app.debug" "$TMP/app"
	ln -s kept "$TMP/.debug"
	mkfifo "$TMP/app.debug"
	assert_recorded "$SOURCES"
	rebuild
	assert_nameless
}

test_without_a_build_id_a_debug_link_goes_by_its_checksum() {
	split -R .note.gnu.build-id
	objcopy --add-gnu-debuglink="$TMP/kept/app.debug" "$TMP/app"
	mv "$TMP/kept/app.debug" "$TMP"
	assert_recorded "$SOURCES"
	echo >>"$TMP/app.debug"
	assert_nameless
}

test_a_debug_file_is_found_by_build_id_in_either_root() {
	# shellcheck disable=SC2016
	local mounted='mount --bind "$0" /usr/lib/debug && exec "$@"'
	split
	install -D "$TMP/kept/app.debug" "$TMP/debug/.build-id/${id:0:2}/${id:2}.debug"
	record unshare --mount sh -c "$mounted" "$TMP/debug" "$TMP/app" blocks
	assert_contains "$(cat "$TMP/stacks")" "$SOURCES"

	assert_nameless
	assert_contains "$(unshare --mount sh -c "$mounted" "$TMP/debug" "$TRACER" export \
		"$TMP/a.trace" --format folded --off-cpu)" ';realigned;in_nap;nap;'
}

test_what_dwz_has_moved_is_found_or_left_out() {
	split
	objcopy --decompress-debug-sections "$TMP/kept/app.debug" "$TMP/app.debug"
	cp "$TMP/app.debug" "$TMP/twin.debug"
	dwz -m "$TMP/shared.debug" "$TMP/app.debug" "$TMP/twin.debug"
	objcopy --add-gnu-debuglink="$TMP/app.debug" "$TMP/app"
	assert_recorded "$SOURCES"
	rm "$TMP/shared.debug"
	mkfifo "$TMP/shared.debug"
	assert_recorded "$SYMBOLS"
}

test_minidebuginfo_gives_names_unless_it_is_a_bomb() {
	split
	objcopy --strip-debug "$TMP/kept/app.debug" "$TMP/mini"
	xz -k "$TMP/mini"
	objcopy --add-section .gnu_debugdata="$TMP/mini.xz" "$TMP/app"
	assert_recorded "$SYMBOLS"
	truncate -s 20M "$TMP/mini"
	xz -0f "$TMP/mini"
	objcopy --update-section .gnu_debugdata="$TMP/mini.xz" "$TMP/app"
	assert_nameless
}

test_debug_information_that_is_too_large_leaves_the_symbols() {
	split
	objcopy --decompress-debug-sections "$TMP/kept/app.debug" "$TMP/app.debug"
	objcopy --dump-section .debug_str="$TMP/strings" "$TMP/app.debug"
	truncate -s 60M "$TMP/strings"
	objcopy --update-section .debug_str="$TMP/strings" "$TMP/app.debug"
	objcopy --compress-debug-sections "$TMP/app.debug"
	objcopy --add-gnu-debuglink="$TMP/app.debug" "$TMP/app"
	assert_recorded "$SYMBOLS"
	assert_contains "$(profile --debug-dir "$TMP")" ';realigned;in_nap;nap;'
}

test_debug_information_whose_last_string_has_no_end_is_not_read() {
	split
	assert_nameless
	objcopy --decompress-debug-sections "$TMP/kept/app.debug"
	objcopy --dump-section .debug_str="$TMP/strings" "$TMP/kept/app.debug"
	printf unended >>"$TMP/strings"
	objcopy --update-section .debug_str="$TMP/strings" "$TMP/kept/app.debug"
	assert_contains "$(profile --debug-dir "$TMP/kept")" ';realigned;in_nap;poll;'
}

test_a_recording_is_named_later_but_never_from_another_build() {
	split
	assert_nameless
	assert_contains "$(profile)" ';app+0x'
	assert_contains "$(profile --debug-dir "$TMP/kept/")" ';realigned;in_nap;nap;'
	assert_contains "$("$TRACER" export "$TMP/a.trace" -f ndjson --debug-dir "$TMP/kept")" in_nap
	assert_contains "$("$TRACER" report "$TMP/a.trace" --debug-dir "$TMP/none" 2>&1 || true)" \
		"cannot look for debug files in $TMP/none"
	rebuild
	assert_eq "$(profile --debug-dir "$TMP/kept")" "$(profile)"
}

test_debuginfod_is_asked_only_on_request() {
	split
	install -D "$TMP/kept/app.debug" "$TMP/served/buildid/$id/debuginfo"
	python3 -u -m http.server -b 127.0.0.1 -d "$TMP/served" 0 >"$TMP/port" 2>"$TMP/asked" &
	wait_until grep -qs 'port [0-9]' "$TMP/port"
	DEBUGINFOD_URLS=http://127.0.0.1:$(grep -oP 'port \K[0-9]+' "$TMP/port")
	export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH=$TMP/cache no_proxy='*'

	assert_nameless
	assert_contains "$(profile)" ';app+0x'
	assert_eq "$(cat "$TMP/asked")" ''
	assert_contains "$(profile --debuginfod)" ';realigned;in_nap;nap;'
	assert_contains "$(cat "$TMP/asked")" "/buildid/$id/debuginfo"
	rebuild
	cp "$TMP/kept/app.debug" "$TMP/served/buildid/$id/debuginfo"
	assert_eq "$(DEBUGINFOD_CACHE_PATH=$TMP/other profile --debuginfod)" "$(profile)"
	assert_contains "$(DEBUGINFOD_URLS='' profile --debuginfod 2>&1 || true)" 'set DEBUGINFOD_URLS'
}

run_tests
