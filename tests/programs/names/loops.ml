(* Two functions of one name, and an operator. *)
let[@inline never] ( +! ) a b = (a * 31 + b) mod 1009

let[@inline never] first n =
  let rec loop i sum = if i = 0 then sum else loop (i - 1) (sum +! i) in
  1 + loop n 0

let[@inline never] second n =
  let rec loop i sum = if i = 0 then sum else loop (i - 1) (i +! sum) in
  2 + loop n 0

let () = print_int (first 10_000_000 + second 10_000_000)
