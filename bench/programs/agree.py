"""Checks that tracer, perf and samply find the same samples in the same functions.

Usage: agree.py RECORDING SAMPLY_PROFILE
"""
import collections
import json
import os
import re
import subprocess
import sys

FRAME = re.compile(r"\s*([0-9a-f]+) .*?(\+0x[0-9a-f]+)? \((/.*|\[.*)\)$")


def leaves(command):
    """Counts the place of each sample's innermost real frame, in perf script's text.

    The tools choose differently among a function's aliases, so a place is the module, the address
    within its page, and the distance from the start of the function.
    """
    counts = collections.Counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        wanted = True
        for line in process.stdout:
            frame = wanted and line.startswith(b"\t") and FRAME.match(line.decode())
            if frame:
                counts[os.path.basename(frame[3]), (int(frame[1], 16) % 4096, frame[2])] += 1
            wanted = (wanted and not frame) or line == b"\n"
    return counts


def samply_modules(path):
    """samply import leaves addresses unnamed, so only their modules can be compared."""
    with open(path, encoding="utf-8") as file:
        profile = json.load(file)
    counts = collections.Counter()
    for thread in profile["threads"]:
        for stack in thread["samples"]["stack"]:
            function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
            resource = thread["funcTable"]["resource"][function]
            if resource >= 0:
                counts[profile["libs"][thread["resourceTable"]["lib"][resource]]["name"]] += 1
    return counts


def check(peer, what, own, other):
    """Only the samples in files count: generated code has no names in these recordings."""
    total = sum(own.values())
    share = sum((own & other).values()) / total
    print(f"  {peer} agrees on the {what} of {share:.1%} of the {total} samples in binaries")
    if share < 0.97:
        sys.exit(f"tracer: {(own - other).most_common(5)}\n{peer}: {(other - own).most_common(5)}")


def main(recording, samply_profile):
    own = leaves(["tracer", "script", "--raw-names", "-i", recording])
    own = collections.Counter({key: count for key, count in own.items() if key[0][0] != "["})
    perf = ["perf", "script", "--no-inline", "--no-demangle", "--max-stack", "1", "-i", recording]
    check("perf", "function", own, leaves(perf))
    if os.path.exists(samply_profile):
        modules = collections.Counter(module for module, _ in own.elements())
        check("samply", "module", modules, samply_modules(samply_profile))


main(*sys.argv[1:])
