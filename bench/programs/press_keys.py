"""press_keys.py RECORDING   times the browser's answers to keys, in a terminal of 120 by 40."""
import fcntl, os, pty, select, struct, sys, termios, time

ENTER, BACK, DOWN, RIGHT, PAGE = "\r", "\x7f", "j", "l", " "
MOVES = [DOWN, PAGE, "G", "g"]
TOUR = [
    ("functions", MOVES + ["s", "s", "s", "s", "S", "/", "d", "i", "c", "t", ENTER, "n", "N", "g"]),
    ("callers and callees", [ENTER, BACK, "/", "EvalFrameD", ENTER, ENTER, DOWN, DOWN, ENTER, BACK, "g", DOWN]),
    ("source", [ENTER, "]", PAGE, "G"]),
    ("tree", ["2", "*", PAGE, RIGHT, "s", "/", "malloc", ENTER, "n", "n", "i", RIGHT, RIGHT, "*"]),
    ("flame", ["3", PAGE, RIGHT, ENTER, PAGE, "/", "free", ENTER, "n", BACK, "i", DOWN, PAGE]),
    ("lines", ["4"] + MOVES + ["s", "s", "/", "dict", ENTER, ENTER]),
    ("dispatch", ["5", DOWN, ENTER, ENTER, BACK, BACK, "6", RIGHT]),
    ("threads", ["t", BACK]),
    ("instructions", ["1", "1", "/", "EvalFrameD", ENTER, "a"]),
    ("filters", ["1", "f", "u", "x"]),
]


def answer(terminal, patience):
    """Returns when the screen first changed, and when it last did before it came to rest."""
    first = last = None
    while select.select([terminal], [], [], 0.15 if first else patience)[0]:
        os.read(terminal, 1 << 16)
        last = time.monotonic()
        first = first or last
    return first, last


child, terminal = pty.fork()
if child == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    os.execvpe("tracer", ["tracer", "browse", sys.argv[1]], {**os.environ, "TERM": "xterm-256color"})
started, seen = time.monotonic(), b""
while b"quit" not in seen:
    seen += os.read(terminal, 1 << 16)
print(f"  loading took {time.monotonic() - started:.1f} s")
answer(terminal, 0.15)
for name, keys in TOUR:
    firsts, lasts = [], []
    for key in keys:
        pressed = time.monotonic()
        os.write(terminal, key.encode())
        first, last = answer(terminal, 0.3)
        if first:
            firsts.append(first - pressed)
            lasts.append(last - pressed)
    print(f"  {name:20} {len(firsts):3} keys; the slowest first answer {1000 * max(firsts):4.0f} ms,"
          f" last {1000 * max(lasts):5.0f} ms")
os.write(terminal, b"q")
print(f"  peak memory {os.wait4(child, 0)[2].ru_maxrss // 1024} MiB")
