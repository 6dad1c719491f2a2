// Accumulators, each named after its reduction, and the merging of them among threads.

template <class T> struct Sum {
  T value;
  static INLINE Sum none() { return {T(0)}; }
  INLINE void add(T x) { value = ::add(value, x); }
  INLINE void add_product(T a, T b) {
    if constexpr (sizeof(T) == 4) value = fmaf(a, b, value);
    else value = fma(a, b, value);
  }
  INLINE void merge(Sum other) { add(other.value); }
};

template <class T> struct Prod {
  T value;
  static INLINE Prod none() { return {T(1)}; }
  INLINE void add(T x) { value = multiply(value, x); }
  INLINE void merge(Prod other) { add(other.value); }
};

template <class T, bool largest> struct Extreme {
  T value;
  static INLINE Extreme none() { return {largest ? lowest<T>() : highest<T>()}; }
  INLINE void add(T x) { value = largest ? maximum(value, x) : minimum(value, x); }
  INLINE void merge(Extreme other) { add(other.value); }
};

// The first NaN wins, and so does the first of equals. A thread adds elements in ascending order. Position 0
// is right for none(), which wins only if every element equals it.
template <class T, bool largest> struct Position {
  T value;
  i32 at;
  static INLINE Position none() { return {Extreme<T, largest>::none().value, 0}; }
  static INLINE bool beats(T a, T b) { return !(largest ? a <= b : a >= b) && b == b; }
  INLINE void add(T x, i32 position) {
    const bool wins = beats(x, value);
    value = wins ? x : value;
    at = wins ? position : at;
  }
  INLINE void merge(Position other) {
    if (other.at < at ? !beats(value, other.value) : beats(other.value, value)) *this = other;
  }
};

template <class T> using Max = Extreme<T, true>;
template <class T> using Min = Extreme<T, false>;
template <class T> using ArgMax = Position<T, true>;
template <class T> using ArgMin = Position<T, false>;

// exchange swaps x with the thread whose number differs in the bits of mask.
template <class T> INLINE T exchange(T x, u32 mask) {
  constexpr int count = (sizeof(T) + 3) / 4;
  u32 words[count] = {};
  memcpy(words, &x, sizeof(T));
#pragma unroll
  for (int i = 0; i < count; i++) words[i] = __shfl_xor_sync(0xffffffffu, words[i], mask);
  memcpy(&x, words, sizeof(T));
  return x;
}

template <u32 size, u32 stride, class Total> INLINE void merge_in_warp(Total& total) {
#pragma unroll
  for (u32 mask = stride; mask < size * stride && mask < 32; mask *= 2) total.merge(exchange(total, mask));
}

// all_reduce gives the same total to each of size threads that lie stride apart. They are neighbours or else
// span the block. Across warps it needs shared memory for a total from each warp, or if stride > 1 from each thread.
template <u32 size, u32 stride, class Total> INLINE void all_reduce(Total& total, u32* shared) {
  merge_in_warp<size, stride>(total);
  if constexpr (size * stride > 32) {
    Total* const totals = (Total*)shared;
    const u32 thread = threadIdx.x;
    if constexpr (stride == 1) {
      constexpr u32 warps = size / 32;
      if (thread % 32 == 0) totals[thread / 32] = total;
      __syncthreads();
      total = totals[thread / size * warps + thread % warps];
      merge_in_warp<warps, 1>(total);
    } else {
      constexpr u32 step = stride < 32 ? 32 : stride;
      totals[thread] = total;
      __syncthreads();
      total = totals[thread % step];
#pragma unroll
      for (u32 at = step; at < size * stride; at += step) total.merge(totals[thread % step + at]);
    }
    __syncthreads();
  }
}

