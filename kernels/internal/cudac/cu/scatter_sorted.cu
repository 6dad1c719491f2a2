// The thread of an index's first update combines those in its chunk, and then the later chunks' carries.
if (item >= rows * count * width) return;
const Size row = item / width / count, first = item / width % count, column = item % width;
const Entry<Key>* const list = sorted + (along ? row * width + column : 0) * count;
const Key key = list[first].key;
if (first > 0 && list[first - 1].key == key) return;
const u64 index = indices[along ? (row * count + list[first].at) * width + column : list[first].at];
if (index >= length) return;
const auto to = data + (row * length + index) * width + column;
auto total = *to;
Size i = first;
do {
  total = Combiner::combine(total, updates[(row * count + list[i].at) * width + column]);
} while (++i < count && i % chunk != 0 && list[i].key == key);
for (; i < count && list[i].key == key; i += chunk) {
  total = Combiner::combine(total, carries[(row * chunks + i / chunk) * width + column]);
}
*to = total;
