# The recorder beside `perf record` with the same event, rate and dump size.

settings='-e cpu-clock:u --call-graph dwarf,16384'
workload="/usr/bin/python3 $bench/programs/workload.py"

echo "Starting and stopping"
measure tracer "tracer record $settings -- true"
measure perf "perf record -o perf.data $settings -- true"
figure "tracer's share of perf's time" "$(elapsed tracer) / $(elapsed perf)"

echo "Size of 3 s of CPython at 4 kHz"
# shellcheck disable=SC2086
tracer record $settings -F 4000 -- $workload 3 2>/dev/null
# shellcheck disable=SC2086
perf record -q -z -o perf.data $settings -F 4000 -- $workload 3
# shellcheck disable=SC2086
tracer record -o native.data --scripts none $settings -F 4000 -- $workload 3 2>/dev/null
for tool in tracer native perf; do
    samples=$(perf script -i $tool.data -F tid -G | wc -l)
    [ "$samples" = "$(samples_in $tool.data)" ]
    declare "${tool}_bytes=$(($(stat -c %s $tool.data) / samples))"
done
echo "  bytes a sample: tracer $tracer_bytes, perf -z $perf_bytes; perf reads every sample of both"
figure "tracer's share of perf's size" "$tracer_bytes / $perf_bytes"
figure "the same without Python's frames, which perf lacks" "$native_bytes / $perf_bytes"

# The program times itself, so that starting the recorder does not count. The differences are smaller
# than a shared machine's drift, so the commands take many short turns.
echo "Slowdown of CPython"
for _ in $(seq $((5 * ${RUNS:-5}))); do
    $workload --rounds 100 >>alone.times
    for rate in 1000 10000; do
        for tool in tracer perf; do
            # shellcheck disable=SC2086
            $tool record $settings -F $rate -o out.data -- $workload --rounds 100 \
                >>$tool-$rate.times 2>/dev/null
            tracer report -i out.data --json | jq .lost >>$tool-$rate.lost
            rm out.data
        done
    done
done
median() { jq -s 'sort | .[length / 2 | floor]' "$1.times"; }
for rate in 1000 10000; do
    for tool in tracer perf; do
        printf '  %-6s at %5d Hz: %+5.1f%% on %.3f s, %d samples lost\n' $tool $rate \
            "$(jq -n "100 * ($(median $tool-$rate) / $(median alone) - 1)")" "$(median alone)" \
            "$(jq -s add $tool-$rate.lost)"
    done
    figure "time under tracer over time under perf" \
        "$(median tracer-$rate) / $(median perf-$rate)"
done
