//go:build unix

package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tadpole/tadpole/internal/testing/expect"
)

var must = expect.Success

func text(s string, failure error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return errors.Join(err, failure)
	}
}

func holds(t *testing.T, path, want string, filesBeside int) {
	t.Helper()
	got, err := os.ReadFile(path)
	if files, _ := os.ReadDir(filepath.Dir(path)); err != nil || string(got) != want || len(files) != 1+filesBeside {
		t.Errorf("%s holds %q, %v; want %q. Its folder has %v", path, got, err, want, files)
	}
}

func TestAFailureLeavesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	path := strings.Repeat("n", 255)
	must(t, Write(path, text("old", nil)))
	if err := Write(path, text("new", io.ErrShortWrite)); !errors.Is(err, io.ErrShortWrite) {
		t.Error(err)
	}
	holds(t, path, "old", 0)
}

func TestPermissionsAndLinksAreKept(t *testing.T) {
	link, target := filepath.Join(t.TempDir(), "link"), filepath.Join(t.TempDir(), "target")
	relative, err := filepath.Rel(filepath.Dir(link), target)
	must(t, err)
	must(t, os.Symlink(relative, link))
	must(t, Write(link, text("old", nil)))
	for _, mode := range []os.FileMode{0o600, 0o666} {
		must(t, os.Chmod(target, mode))
		must(t, Write(link, text("new", nil)))
		holds(t, target, "new", 0)
		if info, err := os.Stat(target); err != nil || info.Mode() != mode {
			t.Errorf("%v became %v, %v", mode, info.Mode(), err)
		}
	}
}

func TestOnlyARegularFileIsReplaced(t *testing.T) {
	folder := t.TempDir()
	loop := filepath.Join(folder, "loop")
	must(t, os.Symlink(loop, loop))
	for path, want := range map[string]string{folder: "not a regular file", loop: "symbolic links"} {
		if err := Write(path, text("x", nil)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSweepTakesOnlyStaleDraftsOfItsFile(t *testing.T) {
	t.Chdir(t.TempDir())
	stale, live, others := draftPrefix("a")+"stale", draftPrefix("a")+"live", draftPrefix("b")+"stale"
	for _, name := range []string{"a", stale, live, others} {
		must(t, os.WriteFile(name, []byte("x"), 0o600))
		if name != live {
			must(t, os.Chtimes(name, time.Time{}, time.Now().Add(-2*time.Hour)))
		}
	}
	Sweep("a")
	for _, name := range []string{"a", live, others} {
		holds(t, name, "x", 2)
	}
}
