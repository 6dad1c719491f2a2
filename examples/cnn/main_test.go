package main

import (
	"testing"

	"github.com/tadpole/tadpole/examples/internal/digits"
)

func TestItLearnsTheDigits(t *testing.T) {
	train, test, err := digits.Load()
	if err != nil {
		t.Fatal(err)
	}
	if right, err := learn(t.Context(), train, test); err != nil || right < 263 {
		t.Errorf("%d of %d are right, and the error is %v", right, test.Len(), err)
	}
}
