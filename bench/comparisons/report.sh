# `tracer report` beside `perf report`, both with inlined frames, on one recording of CPython.
# perf makes the recording, so that neither reads a file made to suit tracer.

perf record -q -e cpu-clock:u -F 4000 --call-graph dwarf,16384 -m 4M -o perf.data -- \
    /usr/bin/python3 "$bench/programs/workload.py" 10
tracer report -i perf.data --json >report.json
if ! jq -e 'any(.functions[]; .inlined and (.module | startswith("python")))' report.json >/dev/null
then
    echo "/usr/bin/python3 has no debug information; install the matching python3-dbg" >&2
    exit 1
fi
echo "Report on $(jq '.events[0].samples' report.json) DWARF samples of CPython" \
    "($(du -m perf.data | cut -f1) MiB, $(jq '.events[0].truncated' report.json) truncated)"

measure tracer 'tracer report -i perf.data'
measure perf 'perf report --stdio'
measure perf-no-inline 'perf report --stdio --no-inline'
times_as_fast tracer perf 10
times_as_fast tracer perf-no-inline
peak_heap 200 tracer report -i perf.data
