// Each thread has a line of the data to itself, and applies that line's updates in order.
if (item >= rows * width) return;
const Size row = item / width, column = item % width;
for (Size i = 0; i < count; i++) {
  const Size at = (row * count + i) * width + column;
  const u64 index = indices[along ? at : i];
  if (index >= length) continue;
  const auto to = data + (row * length + index) * width + column;
  *to = Combiner::combine(*to, updates[at]);
}
