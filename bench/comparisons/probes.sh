# What probes cost, whether their correction holds, and malloc's totals beside valgrind's. Needs root.

if [ "$(id -u)" != 0 ]; then
    echo "Probes: skipped, as they need root"
    return
fi

cc -O2 -g "$bench/programs/probed.c" -o probed

# cost_of FUNCTION OPTION...: the best of three recordings, beside the program alone.
cost_of() {
    local function=$1
    shift
    printf '  %-48s %8.0f ns, and %.0f ns alone\n' "$*" \
        "$(for _ in 1 2 3; do tracer record "$@" -- ./probed "$function" 2>/dev/null; done |
            sort -n | sed -n 1p)" "$(./probed "$function")"
}

echo "A call whose return is stepped on x86 (calls), and one whose return is not (checks)"
for function in calls checks; do
    cost_of "$function" --probe "$function"
    cost_of "$function" --probe "$function" --call-graph none
done
echo "A malloc and its free"
cost_of allocates --alloc
cost_of allocates --alloc --alloc-rate 0.01

cc -O2 -g "$bench/programs/children.c" -o children
echo "Exclusive time of a parent with 1,000 probed children"
for _ in $(seq "${RUNS:-5}"); do
    truth=$(./children)
    tracer record --probe parent --probe child -- ./children >/dev/null 2>&1
    tracer report --probes --json >probes.json
    read -r exclusive correction cost < <(jq -r '.call_cost_ns as $cost | .probes[0] |
        "\(.exclusive_ns / .hits) \(.exclusive_correction_ns / .hits) \($cost)"' probes.json)
    printf '  true %.2f ms, reported %.2f ms after taking off %.2f ms; a call costs %.1f us\n' \
        "$(jq -n "$truth / 1e6")" "$(jq -n "$exclusive / 1e6")" "$(jq -n "$correction / 1e6")" \
        "$(jq -n "$cost / 1e3")"
done

script='local t = {} for i = 1, 50000 do t[i] = {i, tostring(i)} end'
echo "Allocations and bytes of Lua"
tracer record --alloc -- lua5.4 -e "$script" 2>/dev/null
tracer report --allocs --json | jq -r '"  tracer    \(.count) \(.bytes), \(.lost_hits) lost"'
valgrind lua5.4 -e "$script" 2>&1 | tr -d , |
    sed -nE 's/.*usage: ([0-9]+) allocs .* ([0-9]+) bytes.*/  valgrind  \1 \2/p'
