// The sorted updates are cut into chunks. For each chunk that goes on with the index
// that the one before it ended with, a thread combines those updates.
if (item >= rows * chunks * width) return;
const Size row = item / width / chunks, start = item / width % chunks * chunk, column = item % width;
const Entry<Key>* const list = sorted + (along ? row * width + column : 0) * count;
if (start == 0 || list[start - 1].key != list[start].key) return;
auto total = updates[(row * count + list[start].at) * width + column];
for (Size i = start + 1; i < count && i < start + chunk && list[i].key == list[start].key; i++) {
  total = Combiner::combine(total, updates[(row * count + list[i].at) * width + column]);
}
carries[item] = total;
