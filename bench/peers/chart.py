#!/usr/bin/env python
"""Draw the table of compare.py, or of the zoo's, in SVG: chart.py [--zoo] < table.txt > chart.svg"""

import math
import sys
from html import escape

ZOO = sys.argv[1:] == ["--zoo"]
LEFT, WIDTH, TOP, ROW = 150, 500, 46, 19
TICKS = (0.5, 1, 2, 4, 8) if ZOO else (0.5, 1, 2, 4, 8, 16, 32)
TITLE = "ONNX Runtime on each model" if ZOO else "the fastest peer on each workload"


def x_of(speedup: float) -> float:
    """Place a speed-up on a logarithmic axis, so that half and twice look alike."""
    held = min(max(speedup, TICKS[0]), TICKS[-1])
    return LEFT + WIDTH * math.log(held / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def main() -> None:
    fields = [line.split() for line in sys.stdin][1:]
    if ZOO:
        rows = [(float(f[5]), f[0], "") for f in fields if f[-1] == "ok"]
    else:
        rows = [(float(f[4]), f[0], f[3]) for f in fields if f[0] != "geomean"]
    rows.sort(reverse=True)
    bottom = TOP + ROW * len(rows)
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {bottom + 10}" width="760" '
        'font-family="sans-serif" font-size="12" fill="#24292f">'
    )
    print('<rect width="100%" height="100%" fill="#fff"/>')
    print(text(LEFT, 18, f"Tadpole's speed-up over {TITLE}"))
    for tick in TICKS:
        x, colour = x_of(tick), "#24292f" if tick == 1 else "#d8dee4"
        print(f'<path d="M{x:.1f} {TOP - 4}V{bottom}" stroke="{colour}"/>')
        print(text(x, TOP - 9, f"{tick:g}x", "middle"))
    for i, (speedup, name, peer) in enumerate(rows):
        y, (start, end) = TOP + ROW * i, sorted((x_of(1), x_of(speedup)))
        colour = "#2a7f62" if speedup >= 1 else "#c2410c"
        print(f'<rect x="{start:.1f}" y="{y + 3}" width="{end - start:.1f}" height="13" fill="{colour}"/>')
        print(text(LEFT - 8, y + 14, name, "end"))
        print(text(end + 6, y + 14, f"{speedup:.2f} {peer}"))
    print("</svg>")


if __name__ == "__main__":
    main()
