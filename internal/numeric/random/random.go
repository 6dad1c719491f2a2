// Package random holds the counter-based generator behind graph.Key. Its output is pinned for good.
package random

import (
	"context"
	"math/bits"
	"math/rand/v2"
)

// Threefry returns Threefry-2x32-20 of a key and a counter. Word 0 of each, and of the result, is its low half.
func Threefry(key, counter uint64) uint64 {
	const parity = 0x1BD11BDA
	k0, k1 := uint32(key), uint32(key>>32)
	k2 := k0 ^ k1 ^ parity
	a, b := uint32(counter), uint32(counter>>32)
	a, b = oddRounds(a+k0, b+k1)
	a, b = evenRounds(a+k1, b+k2+1)
	a, b = oddRounds(a+k2, b+k0+2)
	a, b = evenRounds(a+k0, b+k1+3)
	a, b = oddRounds(a+k1, b+k2+4)
	return uint64(a+k2) | uint64(b+k0+5)<<32
}

func oddRounds(a, b uint32) (uint32, uint32) {
	a += b
	b = bits.RotateLeft32(b, 13) ^ a
	a += b
	b = bits.RotateLeft32(b, 15) ^ a
	a += b
	b = bits.RotateLeft32(b, 26) ^ a
	a += b
	return a, bits.RotateLeft32(b, 6) ^ a
}

func evenRounds(a, b uint32) (uint32, uint32) {
	a += b
	b = bits.RotateLeft32(b, 17) ^ a
	a += b
	b = bits.RotateLeft32(b, 29) ^ a
	a += b
	b = bits.RotateLeft32(b, 16) ^ a
	a += b
	return a, bits.RotateLeft32(b, 24) ^ a
}

// Perm fills order with a uniform permutation of 0 to len(order)-1, by Fisher and Yates's method.
// The shuffle is serial anyway, so it draws from PCG-DXSM, which is several times as fast as
// Threefry, seeded by the key's counters 0 and 1. Its only error is the context's.
func Perm(ctx context.Context, key uint64, order []int64) error {
	var source rand.PCG
	source.Seed(Threefry(key, 0), Threefry(key, 1))
	// With the draws made ahead, the swaps are a loop so short that many of their cache misses overlap.
	var draws [1 << 10]int
	for first := 0; first < len(order); first += len(draws) {
		batch := draws[:min(len(draws), len(order)-first)]
		for i := range batch {
			batch[i] = int(below(&source, uint64(first+i)+1))
		}
		for i, j := range batch {
			order[first+i], order[j] = order[j], int64(first+i)
		}
		if len(batch) == len(draws) && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// below draws exactly uniformly from [0, n), by Lemire's multiplication with rejection.
// It is written out because rand.Rand's own way of doing so is not promised to stay.
func below(source *rand.PCG, n uint64) uint64 {
	for {
		draw, fraction := bits.Mul64(source.Uint64(), n)
		if fraction >= n || fraction >= -n%n {
			return draw
		}
	}
}
