(* SPDX-License-Identifier: BSD-2-Clause *)
(* plain [wait]: knows nothing of runtime events. It collects once, and prints how many rings its
   working directory has. With "wait" it then stays until its input ends. *)

let () =
  Gc.full_major ();
  Sys.readdir "." |> Array.to_list
  |> List.filter (fun name -> Filename.check_suffix name ".events")
  |> List.length |> Printf.printf "%d rings\n%!";
  if Array.length Sys.argv > 1 then ignore (In_channel.input_all stdin)
