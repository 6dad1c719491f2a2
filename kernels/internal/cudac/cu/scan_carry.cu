// Each thread has an element that is scanned within its group. At each level it takes in the groups before its own,
// of those that were scanned together.
if (item >= rows * length * width) return;
const Size row = item / width / length, column = item % width;
Size position = item / width % length, start = 0;
Accumulator running{result[item]};
for (Size count = length; count > span; start += rows * count * width) {
  count = (count + span - 1) / span;
  position /= span;
  if (position % span != 0) running.add(levels[start + (row * count + position - 1) * width + column]);
}
result[item] = running.value;
