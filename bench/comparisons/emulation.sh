# Recording every branch under emulation, beside callgrind, on Lua.

echo "Tracing Lua"
lua="lua5.4 $bench/programs/workload.lua 4"
qemu=$(tracer doctor --json | jq -r '.checks[] | select(.name == "QEMU") | .finding | sub(".* at "; "")')
measure_in_turn native "$lua" tracer "tracer record --trace=emulated -- $lua" \
    bare_qemu "$qemu $(command -v lua5.4) $bench/programs/workload.lua 4"
measure_slow empty_valgrind "valgrind --tool=none $lua"
measure_slow callgrind "valgrind --tool=callgrind --callgrind-out-file=callgrind.out $lua"
times_as_fast tracer callgrind
figure "bare QEMU's time over the native time" "$(elapsed bare_qemu) / $(elapsed native)"
figure "tracer's time over the native time" "$(elapsed tracer) / $(elapsed native)"
