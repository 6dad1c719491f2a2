// Package expect has the checks of errors that the tests of many packages share.
package expect

import (
	"errors"
	"strings"
	"testing"
)

// Success ends the test if err is not nil.
func Success(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Failure ends the test unless err wraps sentinel, and fails it unless the message has all the words.
func Failure(t testing.TB, err, sentinel error, words ...string) {
	t.Helper()
	if !errors.Is(err, sentinel) {
		t.Fatalf("got %v, want %v", err, sentinel)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}
