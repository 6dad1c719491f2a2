package atomicfile

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tadpole/tadpole/internal/testing/expect"
)

// Windows refuses to replace a file that a reader or a virus scanner has open.
func TestWriteOutlastsAReader(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	expect.Success(t, os.WriteFile(path, []byte("old"), 0o600))
	reader, err := os.Open(path)
	expect.Success(t, err)
	closed := make(chan error, 1)
	expect.Success(t, Write(path, func(w io.Writer) error {
		time.AfterFunc(200*time.Millisecond, func() { closed <- reader.Close() })
		_, err := io.WriteString(w, "new")
		return err
	}))
	expect.Success(t, <-closed)
	if got, err := os.ReadFile(path); err != nil || string(got) != "new" {
		t.Errorf("the file holds %q, %v", got, err)
	}
}
