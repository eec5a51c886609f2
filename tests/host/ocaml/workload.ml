(* SPDX-License-Identifier: BSD-2-Clause *)
(* workload MODE: collects garbage on several domains and writes user events. It then prints what
   OCaml's own consumer reads of that, a "KIND NAME COUNT" a line.

   run     does so at once
   small   does little enough for a ring of 4,096 words
   wait    collects, says "ready", and does so after a line of input, counting from then
   fork    does so in a child *)

module Events = Runtime_events

type Events.User.tag += Tag

let text : string Events.Type.t =
  Events.Type.register
    ~encode:(fun buffer text ->
      Bytes.blit_string text 0 buffer 0 (String.length text);
      String.length text)
    ~decode:(fun buffer length -> Bytes.sub_string buffer 0 length)

let job : Events.Type.span Events.User.t = Events.User.register "job" Tag Events.Type.span
let ping : unit Events.User.t = Events.User.register "ping" Tag Events.Type.unit
let level : int Events.User.t = Events.User.register "level" Tag Events.Type.int
let note : string Events.User.t = Events.User.register "note" Tag text

let work (rounds : int) : unit =
  for round = 1 to rounds do
    Events.User.write job Begin;
    ignore (Sys.opaque_identity (Array.init 300 (fun i -> [ i ])));
    Gc.minor ();
    Events.User.write ping ();
    Events.User.write level (-round);
    Events.User.write note "hello";
    Events.User.write job End
  done

let counts : (string, int) Hashtbl.t = Hashtbl.create 64

let count (kind : string) (name : string) : unit =
  let key = kind ^ " " ^ name in
  Hashtbl.replace counts key (1 + Option.value ~default:0 (Hashtbl.find_opt counts key))

let callbacks : Events.Callbacks.t =
  let count_event _ _ event _ = count "event" (Events.User.name event) in
  Events.Callbacks.create
    ~runtime_begin:(fun _ _ phase -> count "span" (Events.runtime_phase_name phase))
    ~runtime_counter:(fun _ _ counter _ -> count "counter" (Events.runtime_counter_name counter))
    ~alloc:(fun _ _ _ -> count "alloc" "major_heap")
    ~lost_events:(fun _ _ -> count "lost" "words")
    ()
  |> Events.Callbacks.add_user_event Events.Type.span (fun _ _ event side ->
         if side = Events.Type.Begin then count "span" (Events.User.name event))
  |> Events.Callbacks.add_user_event Events.Type.unit count_event
  |> Events.Callbacks.add_user_event Events.Type.int count_event
  |> Events.Callbacks.add_user_event text count_event

(* Paused, so that the counting makes no events of its own. *)
let read (cursor : Events.cursor) : unit =
  Events.pause ();
  while Events.read_poll cursor callbacks None > 0 do () done

(* The second domain takes the ring that the first has left. *)
let run (cursor : Events.cursor) (rounds : int) : unit =
  for _ = 1 to 2 do
    let domain = Domain.spawn (fun () -> work rounds) in
    work rounds;
    Domain.join domain
  done;
  Gc.major ();
  if rounds > 1 then Gc.compact ();
  read cursor;
  Hashtbl.iter (Printf.printf "%s %d\n") counts

let wait (cursor : Events.cursor) : unit =
  work 3;
  read cursor;
  Hashtbl.reset counts;
  print_endline "ready";
  ignore (read_line ());
  Events.resume ()

let () =
  let mode = Sys.argv.(1) in
  if mode = "fork" then begin
    print_endline "ready";
    ignore (read_line ());
    if Unix.fork () <> 0 then (Events.pause (); ignore (Unix.wait ()); exit 0);
    (* The child's ring goes with it, so it stays until it has been found. *)
    Events.pause ();
    ignore (read_line ());
    Events.resume ()
  end;
  let cursor = Events.create_cursor None in
  if mode = "wait" then wait cursor;
  run cursor (if mode = "small" then 1 else 20)
