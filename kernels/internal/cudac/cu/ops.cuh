// The elementwise ops that C has no safe operator for. Integers wrap, and nothing traps.

template <class T> INLINE T add(T a, T b) { return T(Wrapping<T>(a) + Wrapping<T>(b)); }
template <class T> INLINE T subtract(T a, T b) { return T(Wrapping<T>(a) - Wrapping<T>(b)); }
template <class T> INLINE T multiply(T a, T b) { return T(Wrapping<T>(a) * Wrapping<T>(b)); }
template <class T> INLINE T negate(T a) { return subtract(T(0), a); }

template <class T> INLINE bool is_negative(T a) {
  if constexpr (is_signed<T>) return a < 0;
  else return false;
}

template <class T> INLINE T magnitude(T a) { return is_negative(a) ? negate(a) : a; }

template <class T> INLINE T divide(T a, T b) {
  if (is_signed<T> && b == T(-1)) return negate(a);
  return b == 0 ? T(0) : T(a / b);
}

template <class T> INLINE T rem(T a, T b) { return subtract(a, multiply(divide(a, b), b)); }

// rounded_up reports whether truncating a / b went above its floor.
template <class T> INLINE bool rounded_up(T a, T b) { return rem(a, b) != 0 && is_negative(a) != is_negative(b); }
template <class T> INLINE T floor_divide(T a, T b) { return subtract(divide(a, b), T(rounded_up(a, b))); }
template <class T> INLINE T mod(T a, T b) { return add(rem(a, b), rounded_up(a, b) ? b : T(0)); }

template <class T> INLINE T power(T base, T exponent) {
  T result = 1;
  for (; exponent > 0; exponent >>= 1, base = multiply(base, base)) {
    if (exponent & 1) result = multiply(result, base);
  }
  return result;
}

template <class T> INLINE T shift_left(T a, T count) {
  return u64(count) < 8 * sizeof(T) ? T(Wrapping<T>(a) << count) : T(0);
}

template <class T> INLINE T shift_right(T a, T count) {
  return u64(count) < 8 * sizeof(T) ? T(a >> count) : negate(T(is_negative(a)));
}

template <class T> INLINE T minimum(T a, T b) { return a < b || a != a ? a : b; }
template <class T> INLINE T maximum(T a, T b) { return a > b || a != a ? a : b; }

#if __CUDA_ARCH__ >= 800
template <> INLINE float minimum(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

template <> INLINE float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

// The ways in which a scatter combines an element with an update.
struct Adder { template <class T> static INLINE T combine(T a, T b) { return add(a, b); } };
struct Last { template <class T> static INLINE T combine(T, T b) { return b; } };
struct Greatest { template <class T> static INLINE T combine(T a, T b) { return maximum(a, b); } };
struct Least { template <class T> static INLINE T combine(T a, T b) { return minimum(a, b); } };

template <class T> INLINE T float_mod(T a, T b) {
  const T r = fmod(a, b);
  if (r == 0) return copysign(T(0), b);
  return (r < 0) != (b < 0) ? r + b : r;
}

// float_floor_divide agrees with float_mod, which floor(a / b) would not.
template <class T> INLINE T float_floor_divide(T a, T b) {
  if (b == 0) return a / b;
  const T r = fmod(a, b);
  const T quotient = (a - r) / b - T(r != 0 && (r < 0) != (b < 0));
  if (quotient == 0) return copysign(T(0), a / b);
  const T whole = floor(quotient);
  return quotient - whole > T(0.5) ? whole + 1 : whole;
}

// CUDA's powf may be 4 ULP from the rounded result, which is more than 4 from the true one.
template <class T> INLINE T float_power(T a, T b) { return T(pow(double(a), double(b))); }

template <class T> INLINE T sigmoid(T x) {
  T small;
  if constexpr (sizeof(T) == 4) small = expf(-fabsf(x));
  else small = exp(-fabs(x));
  return (x < 0 ? small : T(1)) / (1 + small);
}

INLINE u64 threefry(u64 key, u64 counter) {
  const u32 keys[3] = {u32(key), u32(key >> 32), u32(key) ^ u32(key >> 32) ^ 0x1bd11bdau};
  const u32 turns[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  u32 low = u32(counter) + keys[0], high = u32(counter >> 32) + keys[1];
#pragma unroll
  for (u32 round = 0; round < 20; round++) {
    low += high;
    high = (high << turns[round % 8] | high >> (32 - turns[round % 8])) ^ low;
    if (round % 4 == 3) {
      const u32 injection = round / 4 + 1;
      low += keys[injection % 3];
      high += keys[(injection + 1) % 3] + injection;
    }
  }
  return u64(high) << 32 | low;
}

