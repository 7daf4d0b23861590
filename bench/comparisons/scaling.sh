# Ten times the samples, and two jobs against one. tracer's files are compressed; perf's is not.

# One task at a time decompresses and sorts the records, beside the rest. It follows serial_share.
reading_share() {
    figure 'percent of the CPU time in reading ahead, which takes one thread' \
        "100 * $(focused --focus perf_rounds_fill_early) / $(focused)"
}

for seconds in 2 20; do
    tracer record -e cpu-clock:u -F 20000 --call-graph dwarf,16384 -o "$seconds.data" -- \
        /usr/bin/python3 "$bench/programs/workload.py" "$seconds" 2>/dev/null
done
growth="$(samples_in 20.data) / $(samples_in 2.data)"
echo "Report on $growth DWARF samples of CPython"

measure_in_turn small 'tracer report -i 2.data --jobs 1' \
    one-job 'tracer report -i 20.data --jobs 1' two-jobs 'tracer report -i 20.data --jobs 2'
times_as_fast two-jobs one-job
same_output 'tracer export -i 20.data -o - --jobs 1' 'tracer export -i 20.data -o - --jobs 2'
serial_share report -i 20.data
reading_share
figure 'time for ten times the samples' \
    "$(elapsed one-job) / $(elapsed small) * 10 / ($growth)"
for file in 2.data 20.data; do
    printf '  peak heap for %s: %.0f MB, for %d distinct stacks\n' $file \
        "$(heap_megabytes tracer report -i $file --jobs 1)" \
        "$(tracer export -i $file --format folded -o - | wc -l)"
done

perf record -q -e cpu-clock:u -F 20000 --call-graph dwarf,8192 -o perf.data -- \
    /usr/bin/python3 "$bench/programs/workload.py" 10 2>/dev/null
echo "Report on $(samples_in perf.data) uncompressed DWARF samples of CPython"
measure_in_turn one-job 'tracer report -i perf.data --jobs 1' \
    two-jobs 'tracer report -i perf.data --jobs 2'
times_as_fast two-jobs one-job
same_output 'tracer export -i perf.data -o - --jobs 1' 'tracer export -i perf.data -o - --jobs 2'
serial_share report -i perf.data
reading_share
