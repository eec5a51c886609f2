(* SPDX-License-Identifier: BSD-2-Clause *)
(* consumer MODE: opens a ring where OCaml puts it, in the working directory, and says "opened".

   own          its own, which it starts
   late         the same, after making sure that it has none yet
   parent       the same, from a child
   forked       that of a child, which has moved to the directory "sub"
   run PROGRAM  that of a program that it starts with the events on, and that waits for its input *)

let open_ring (directory : string) (pid : int) : unit =
  Runtime_events.(free_cursor (create_cursor (Some (directory, pid))));
  print_endline "opened"

(* That of any process but the command's own comes a moment late. *)
let await_ring (pid : int) : unit =
  ignore (Unix.alarm 60);
  while not (Sys.file_exists (Printf.sprintf "%d.events" pid)) do Unix.sleepf 0.01 done;
  open_ring "." pid

let () =
  match Sys.argv.(1) with
  | ("own" | "late") as mode ->
      if mode = "late" then
        assert (try ignore (Runtime_events.create_cursor None); false with Failure _ -> true);
      Runtime_events.start ();
      Gc.full_major ();
      open_ring (Sys.getcwd ()) (Unix.getpid ())
  | "parent" ->
      let pid = Unix.getpid () in
      Runtime_events.start ();
      if Unix.fork () = 0 then open_ring "." pid else ignore (Unix.wait ())
  | "forked" ->
      Runtime_events.start ();
      Sys.chdir "sub";
      if Unix.fork () = 0 then await_ring (Unix.getpid ())
      else (ignore (Unix.wait ()); Sys.chdir "..")
  | _ ->
      Unix.putenv "OCAML_RUNTIME_EVENTS_START" "1";
      let child = Unix.open_process_args Sys.argv.(2) [| Sys.argv.(2); "wait" |] in
      ignore (input_line (fst child));
      await_ring (Unix.process_pid child);
      ignore (Unix.close_process child)
