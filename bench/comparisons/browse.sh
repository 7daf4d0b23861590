# How soon the terminal browser answers a key, on an emulated trace of CPython.

tracer record --trace=emulated -- /usr/bin/python3 -B -c "
import sys; sys.argv[1:] = [0]; sys.path.insert(0, '$bench/programs')
import workload
for _ in range(20): workload.one_round()" 2>/dev/null
echo "The browser on a trace of CPython, $(du -m tracer.data | cut -f1) MiB"
/usr/bin/python3 "$bench/programs/press_keys.py" tracer.data
