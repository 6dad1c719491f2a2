// A group of threads holds a run in registers, and picks its first few entries one at a time.
const Size run = item / group_size, list = run / runs;
const u32 lane = thread % group_size;
Entry<Key> mine[span / group_size];
#pragma unroll
for (u32 i = 0; i < span / group_size; i++) {
  const u32 at = run % runs * span + i * group_size + lane;
  mine[i] = Entry<Key>::last();
  if (list < lists && at < length) {
    mine[i] = {sort_key<Key, descending>(data[(list / width * length + at) * width + list % width]), at};
  }
}
#pragma unroll 1
for (u32 rank = 0; rank < kept; rank++) {
  Entry<Key> first = mine[0];
#pragma unroll
  for (u32 i = 1; i < span / group_size; i++) first.merge(mine[i]);
  merge_in_warp<group_size, 1>(first);
#pragma unroll
  for (u32 i = 0; i < span / group_size; i++) {
    if (mine[i].at == first.at) mine[i] = Entry<Key>::last();
  }
  if (lane == 0 && list < lists) put(sorted + run * kept + rank, first);
}
