"""A spread of everyday interpreter work.

Usage: workload.py CPU_SECONDS
       workload.py --rounds COUNT    prints the seconds that they took
"""
import json
import re
import sys
import time


class Node:
    def __init__(self, depth):
        self.children = [Node(depth - 1) for _ in range(2)] if depth else []

    def count(self):
        return 1 + sum(child.count() for child in self.children)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def one_round():
    records = [{"id": i, "name": f"item {i * 7919 % 1000}", "tags": [i, i / 3]} for i in range(500)]
    text = json.dumps(records)
    words = re.findall(r"[a-z]+ \d+", text)
    ordered = sorted(json.loads(text), key=lambda record: record["name"])
    return fibonacci(18) + Node(7).count() + len(set(words)) + len(ordered)


if sys.argv[1] == "--rounds":
    start = time.perf_counter()
    for _ in range(int(sys.argv[2])):
        one_round()
    print(time.perf_counter() - start)
else:
    while time.process_time() < float(sys.argv[1]):
        one_round()
