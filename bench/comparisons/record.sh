# The recorder beside `perf record` with the same event, rate and dump size.

settings='-e cpu-clock:u --call-graph dwarf,16384'
workload="/usr/bin/python3 $bench/programs/workload.py"

echo "Starting and stopping"
measure tracer "tracer record $settings -- true"
measure perf "perf record -o perf.data $settings -- true"
figure "tracer's share of perf's time" "$(elapsed tracer) / $(elapsed perf)"

# record_by TOOL OPTION...: native is tracer without script frames, which perf lacks.
record_by() {
    local tool=$1
    shift
    # shellcheck disable=SC2086
    case $tool in
    tracer) tracer record -q $settings "$@" ;;
    native) tracer record -q --scripts none $settings "$@" ;;
    perf) perf record -q $settings "$@" ;;
    esac
}

# How much lies above the root changes from run to run, with the stack's random place.
echo "Size of 3 s of CPython at 4 kHz"
# shellcheck disable=SC2086
for _ in $(seq "${RUNS:-5}"); do
    record_by tracer -o tracer.data -F 4000 -- $workload 3
    record_by native -o native.data -F 4000 -- $workload 3
    record_by perf -z -o perf.data -F 4000 -- $workload 3
    for tool in tracer native perf; do
        samples=$(perf script -i $tool.data -F tid -G | wc -l)
        [ "$samples" = "$(samples_in $tool.data)" ]
        echo $(($(stat -c %s $tool.data) / samples)) >>$tool.bytes
    done
done
mean_bytes() { jq -s 'add / length' "$1.bytes"; }
for tool in tracer native perf; do
    echo "  bytes a sample, $tool: $(sort -n $tool.bytes | xargs)"
done
echo "  perf reads every sample of all; native is tracer without Python's frames, which perf lacks"
figure "tracer's share of perf's size" "$(mean_bytes tracer) / $(mean_bytes perf)"
figure "the same for native" "$(mean_bytes native) / $(mean_bytes perf)"

# The program times itself, so that starting the recorder does not count. The differences are smaller
# than a shared machine's drift, so the commands take many short turns, and the best of each is shown.
echo "Slowdown of CPython"
for _ in $(seq $((5 * ${RUNS:-5}))); do
    $workload --rounds 100 >>alone.times
    for rate in 1000 10000; do
        for tool in tracer native perf; do
            # shellcheck disable=SC2086
            record_by $tool -F $rate -o out.data -- $workload --rounds 100 >>$tool-$rate.times
            tracer report -i out.data --json | jq .lost >>$tool-$rate.lost
            rm out.data
        done
    done
done
best() { jq -s min "$1.times"; }
median() { jq -s 'sort | .[length / 2 | floor]' "$1.times"; }
for rate in 1000 10000; do
    for tool in tracer native perf; do
        printf '  %-6s at %5d Hz: best %+5.1f%% on %.3f s, median %+5.1f%%, %d samples lost\n' \
            $tool $rate "$(jq -n "100 * ($(best $tool-$rate) / $(best alone) - 1)")" "$(best alone)" \
            "$(jq -n "100 * ($(median $tool-$rate) / $(median alone) - 1)")" \
            "$(jq -s add $tool-$rate.lost)"
    done
    figure "best time under tracer over that under perf" "$(best tracer-$rate) / $(best perf-$rate)"
    figure "the same for native" "$(best native-$rate) / $(best perf-$rate)"
done
