"""The same work on three lines, 1:3:4, that take turns many times between two samples.

Usage: split.py CPU_SECONDS
Only `waves` calls sin(), so a stack that is read too late shows.
"""
import math
import sys
import time
from itertools import repeat


def light(n):
    for i in repeat(5, n): (i & 7) * 3 % 7


def heavy(n):
    for i in repeat(5, 3 * n): (i & 7) * 3 % 7
    for i in repeat(5, 4 * n): (i & 7) * 3 % 7


def waves(angles):
    return sum(map(math.sin, angles))


angles = [1e9 + i for i in range(300)]
noise = 1
while time.process_time() < float(sys.argv[1]):
    # Rounds of one length could fall into step with the samples, which would then favour a line.
    noise = noise * 75 % 65537
    light(50 + noise % 400)
    waves(angles)
    heavy(50 + noise % 400)
