package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyLongWorkShowsProgressWhichIsThenWiped(t *testing.T) {
	const first, second = "tadpole: loading... 0.5 s", "tadpole: loading... 1.0 s"
	for length, want := range map[time.Duration]string{
		400 * time.Millisecond:  "",
		1200 * time.Millisecond: "\r" + first + "\r" + second + "\r" + strings.Repeat(" ", len(second)) + "\r",
	} {
		synctest.Test(t, func(t *testing.T) {
			var terminal strings.Builder
			stop := showProgress(&terminal, "loading")
			time.Sleep(length)
			if stop(); terminal.String() != want {
				t.Errorf("work of %v shows %q", length, &terminal)
			}
		})
	}
}
