package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// during calls work. If that takes long and the standard error is a terminal, a line there says what is going on.
func during[T any](cmd *cobra.Command, what string, work func() (T, error)) (T, error) {
	if isTerminal(cmd.ErrOrStderr()) {
		defer showProgress(cmd.ErrOrStderr(), what)()
	}
	return work()
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// showProgress keeps a line up to date, from half a second on, until stop is called. Stop wipes it.
func showProgress(w io.Writer, what string) (stop func()) {
	start, ticker := time.Now(), time.NewTicker(time.Second/2)
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		defer ticker.Stop()
		for line := ""; ; {
			select {
			case <-ticker.C:
				line = fmt.Sprintf("tadpole: %s... %.1f s", what, time.Since(start).Seconds())
				fmt.Fprint(w, "\r", line)
			case <-stopping:
				if line != "" {
					fmt.Fprint(w, "\r", strings.Repeat(" ", utf8.RuneCountInString(line)), "\r")
				}
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
