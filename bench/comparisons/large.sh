# The same on a large C++ program: HotSpot's optimizing compiler, kept busy by -Xcomp.

record_hotspot() {
    perf record -q --user-callchains -e cpu-clock:u -F 4000 --call-graph dwarf,16384 -m 4M -o "$1" -- \
        java -Xcomp -XX:-TieredCompilation -m jdk.compiler/com.sun.tools.javac.Main -version >/dev/null
}

record_hotspot perf.data
if ! has_inlined_frames perf.data libjvm 2>/dev/null; then
    echo "libjvm.so has no debug information; install the matching openjdk-17-dbg" >&2
    exit 1
fi
echo "Report on $(samples_in perf.data 2>/dev/null) DWARF samples of HotSpot," \
    "with Debian's compressed debug file"
beside_peers

# With a cache: empty, as a report of another recording left it, and as one of this recording did.
record_hotspot other.data
mkdir cache
export XDG_CACHE_HOME=$PWD/cache
report='TRACER_NO_CACHE= tracer report'
sh -c "$report -i other.data" &>/dev/null
mv cache/tracer of-other
rm other.data
measure tracer-first "rm -rf cache/tracer; $report -i perf.data"
measure tracer-other "rm -rf cache/tracer; cp -al of-other cache/tracer; $report -i perf.data"
measure tracer-again "$report -i perf.data"
for warm in tracer-other tracer-again; do times_as_fast $warm tracer-first; done
for state in tracer-first tracer-other tracer-again; do
    [ ! -e samply.json ] || times_as_fast $state samply
done
same_output 'tracer report --json -i perf.data 2>&1' "$report --json -i perf.data 2>&1"

# A program that one has built oneself has its DWARF uncompressed.
id=$(perf buildid-list 2>/dev/null | awk '/libjvm/ { print substr($1, 1, 2) "/" substr($1, 3) }')
mkdir -p "plain/.build-id/${id%/*}"
objcopy --decompress-debug-sections {/usr/lib/debug,plain}/".build-id/$id.debug"
measure tracer-uncompressed 'tracer report -i perf.data --symfs plain'
[ ! -e samply.json ] || times_as_fast tracer-uncompressed samply
same_output 'tracer report --json -i perf.data 2>&1' 'tracer report --json -i perf.data --symfs plain 2>&1'
