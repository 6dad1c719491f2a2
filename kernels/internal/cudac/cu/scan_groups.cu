// Each thread scans one group of up to span elements of a column, and stores its total for the next level.
if (item >= rows * groups * width) return;
const Size row = item / width / groups, first = item / width % groups * span, column = item % width;
const Size at = start + (row * length + first) * width + column;
Accumulator running{from[at]};
to[at] = running.value;
#pragma unroll
for (Size i = 1; i < span; i++) {
  if (first + i >= length) break;
  running.add(from[at + i * width]);
  to[at + i * width] = running.value;
}
levels[totals + item] = running.value;
