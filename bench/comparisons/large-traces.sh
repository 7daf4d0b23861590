# The dispatch report of short traces through much code, beside the first release.

mkdir first
if ! git -C "$bench/.." archive 2c469db 2>/dev/null | tar -x -C first 2>/dev/null; then
    echo "Large traces are left out: they need the project's history"
    exit 0
fi
make -s -C first -j"$(nproc)" >/dev/null

# beside_first NAME PROGRAM...
beside_first() {
    local name=$1
    shift
    tracer record --trace=emulated -- "$@" >/dev/null 2>&1
    echo "Trace of $name: $(tracer report --json | jq .trace.instructions) instructions"
    measure_in_turn now 'tracer report --dispatch' first 'first/build/tracer report --dispatch'
    times_as_fast now first
}

beside_first clang clang-19 -O2 -c "$bench/programs/children.c" -o /dev/null
! find_julia || beside_first Julia julia --startup-file=no -e 'println(sum(Any[1, 2.0, 3 // 4]))'
