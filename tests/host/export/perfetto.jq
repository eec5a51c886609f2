# SPDX-License-Identifier: BSD-2-Clause
# Reads protoc's text of a trace as Perfetto would read the trace: sorts the packets by time, pairs
# each end with the innermost begin on its track, and looks names up. Values stay text, as protoc
# escapes them. Times are microseconds after 1 s. Run it with jq -nR.

# Every member becomes a list, since any may repeat.
def packets:
  foreach (inputs | sub("^ +"; "")) as $line ({ stack: [{}] };
    .packet = null
    | if $line == "}" then
        .stack[-1] as $done | .stack |= .[:-1]
        | if (.stack | length) == 1 then .packet = $done else .stack[-1][$done.key] += [$done] end
      elif ($line | test("^[0-9]+[: ]")) then error("not in the schema: \($line)")
      elif ($line | test("^[a-z_]+ \\{$")) then .stack += [{ key: $line[:-2] }]
      else ($line | index(": ")) as $at
        | .stack[-1][$line[:$at]] += [$line[$at + 2:] | ltrimstr("\"") | rtrimstr("\"")]
      end;
    .packet // empty);

def need($what): . // error("no \($what)");

def arguments($names):
  map({ key: (.name[0] // $names[.name_iid[0]].name[0] | need("argument name")),
        value: (if .dict_entries then .dict_entries | arguments($names)
                else (.uint_value // .int_value // .double_value // .string_value // .bool_value)[0]
                end) })
  | if (map(.key) | unique | length) < length then error("a repeated argument") else . end
  | from_entries;

def track_name($tracks):
  need("track")
  | if .thread then .thread[0] | "\(.thread_name[0]) \(.pid[0])/\(.tid[0])"
    elif .process then .process[0] | "\(.process_name[0]) \(.pid[0])"
    elif .parent_uuid then "\($tracks[.parent_uuid[0]] | track_name($tracks)) > \(.name[0])"
    else .name[0] end;

def table(entries): [.[].interned_data[]? | entries[]? | { key: .iid[0], value: . }] | from_entries;
def microseconds: (.timestamp[0] | tonumber) / 1000 - 1000000;

# A sample's frames come outermost first.
def samples:
  table(.callstacks) as $callstacks | table(.frames) as $frames | table(.mappings) as $mappings
  | table(.function_names) as $functions | table(.mapping_paths) as $paths
  | table(.build_ids) as $build_ids | table(.source_paths) as $sources
  | .[] | select(.perf_sample) | microseconds as $us | .perf_sample[0]
  | { sample: $us, thread: "\(.pid[0])/\(.tid[0])", mode: .cpu_mode[0],
      frames: [$frames[$callstacks[.callstack_iid[0]].frame_ids[]] | need("frame")
        | ($mappings[.mapping_id[0]] | need("mapping")) as $mapping
        | { name: $functions[.function_name_id[0]].str[0], address: .rel_pc[0],
            binary: $paths[$mapping.path_string_ids[0] // ""].str[0],
            build_id: $build_ids[$mapping.build_id[0] // ""].str[0],
            file: $sources[.source_path_iid[0] // ""].str[0], line: .line_number[0] }] };

def slices:
  table(.event_names) as $names
| table(.debug_annotation_names) as $argument_names
| table(.source_locations) as $places
| ([.[].track_descriptor[]? | { key: .uuid[0], value: . }] | from_entries) as $tracks
| map(select(.track_event) | .track_event[0] + { us: microseconds })
| to_entries | sort_by(.value.us, .key)
| foreach (.[].value, null) as $event ({ open: {} };
    if $event == null then .out = [.open[][]] else
      $event.track_uuid[0] as $uuid
      | ($event.debug_annotations // [] | arguments($argument_names)) as $args
      | if $event.type[0] == "TYPE_SLICE_END" then
          .out = [.open[$uuid][-1] | need("begin") | .end = $event.us | .args += $args]
          | .open[$uuid] |= .[:-1]
        else
          { track: ($tracks[$uuid] | track_name($tracks)), start: $event.us, args: $args,
            name: ($event.name[0] // $names[$event.name_iid[0] // ""].name[0]),
            depth: (.open[$uuid] | length), value: $event.counter_value[0],
            is_counter_track: ($tracks[$uuid].counter != null),
            flow_out: $event.flow_ids[0], flow_in: $event.terminating_flow_ids[0],
            place: ($places[$event.source_location_iid[0] // ""]
                    | "\(.file_name[0]):\(.line_number[0])") } as $slice
          | if $event.type[0] == "TYPE_SLICE_BEGIN" then .out = [] | .open[$uuid] += [$slice]
            else .out = [$slice + { end: $event.us }] end
        end
    end;
    .out[]);

[packets] | slices, samples
