(* SPDX-License-Identifier: BSD-2-Clause *)
(* A span of <tracer/probe.h> around a collection and a sleep. *)

external probe_begin : unit -> unit = "probe_begin"
external probe_end : unit -> unit = "probe_end"

let () =
  probe_begin ();
  Gc.full_major ();
  Unix.sleepf 0.01;
  probe_end ()
