# Decoding Intel PT with call stacks and dispatch counts, beside libipt's bare block decoder and
# perf, on emulated traces of Lua and CPython.

if ! echo '#include <intel-pt.h>' | cc -E -x c - >/dev/null 2>&1; then
    echo "PT decoding is left out: this machine has no libipt"
    exit 0
fi
cc -O2 -D_GNU_SOURCE -DHAS_LIBIPT -I"$bench/.." "$bench/programs/pt_blocks.c" \
    "$(dirname "$(command -v tracer)")/libtracer.a" -Wl,--as-needed -lipt -lelf -lzstd -lz \
    -ldeflate -llzma -liberty -lZydis -lcapstone -lm -pthread -o pt_blocks

# compare_decoders NAME PROGRAM...
compare_decoders() {
    local name=$1 instructions
    shift
    tracer record --trace=emulated -- "$@" 2>/dev/null
    instructions=$(tracer report --json | jq .trace.instructions)
    echo "PT trace of $name: $instructions instructions, $(du -m tracer.data | cut -f1) MiB"
    measure_in_turn one-job 'tracer report --dispatch --jobs 1' \
        all-jobs 'tracer report --dispatch' libipt './pt_blocks tracer.data'
    measure_once perf 'perf report -i tracer.data --itrace=cr --stdio'
    same_output 'cat libipt.out' "echo $instructions"
    same_output 'tracer report --dispatch --json --jobs 1' 'tracer report --dispatch --json'
    times_as_fast one-job libipt
    times_as_fast all-jobs perf
    times_as_fast all-jobs one-job
    serial_share report --dispatch
    figure 'percent in keeping call stacks, which is part of that' \
        "100 * ($(focused --focus builder_take) - $(focused --focus forecaster_flush)) / $(focused)"
    figure 'percent in the predictor, which takes one thread beside the rest' \
        "100 * $(focused --focus judge_batch) / $(focused)"
    figure 'peak memory in MB' "$(cat all-jobs.memory) * 1024 / 1e6"
}

compare_decoders Lua lua5.4 "$bench/programs/workload.lua" 4
# Naming CPython's code takes the same time for any length of trace, so two lengths are timed.
for rounds in 20 75; do
    compare_decoders CPython /usr/bin/python3 -B -c "
import sys; sys.argv[1:] = [0]; sys.path.insert(0, '$bench/programs')
import workload
for _ in range($rounds): workload.one_round()"
done
