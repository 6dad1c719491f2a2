package random

import (
	"slices"
	"testing"
)

// The known answers are those published with Random123.
func TestThreefryKnownAnswers(t *testing.T) {
	for _, c := range []struct{ key, counter, want uint64 }{
		{0, 0, 0x99ba4efe_6b200159},
		{1<<64 - 1, 1<<64 - 1, 0xbb002be7_1cb996fc},
		{0x03707344_13198a2e, 0x85a308d3_243f6a88, 0x483df7a0_c4923a9c},
	} {
		if got := Threefry(c.key, c.counter); got != c.want {
			t.Errorf("Threefry(%#x, %#x) = %#x, want %#x", c.key, c.counter, got, c.want)
		}
	}
}

func TestPermLosesNothing(t *testing.T) {
	for _, n := range []int{0, 1, 2, 1000} {
		order := slices.Repeat([]int64{-7}, n)
		if err := Perm(t.Context(), uint64(n), order); err != nil {
			t.Fatal(err)
		}
		slices.Sort(order)
		for i, got := range order {
			if got != int64(i) {
				t.Fatalf("a sorted order of %d has %d at %d", n, got, i)
			}
		}
	}
}
