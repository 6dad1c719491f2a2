// Package atomicfile replaces a file so that, whatever happens meanwhile, it is the old one or the new one, whole.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/robustio"
)

// Write has fill write a draft beside path, syncs it, renames it to path and syncs the folder.
// It follows a symbolic link, and keeps the permissions of the file that it replaces.
func Write(path string, fill func(io.Writer) error) error {
	path, old, err := resolve(path)
	if err != nil {
		return err
	}
	folder, name := filepath.Split(path)
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	draft, err := os.OpenFile(folder+draftPrefix(name)+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return withoutPath(err)
	}
	if old != nil {
		_ = draft.Chmod(mode) // undoes the umask, where the file system has permissions at all
	}
	if err = fill(draft); err == nil {
		err = draft.Sync()
	}
	if closing := draft.Close(); err == nil {
		err = closing
	}
	if err == nil {
		// Windows refuses while a reader or a virus scanner has either file open, so this retries there.
		err = robustio.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(withoutPath(err), robustio.RemoveAll(draft.Name()))
	}
	if err := syncFolder(folder + "."); err != nil {
		return fmt.Errorf("the file is written, but may not survive a power cut: %w", err)
	}
	return nil
}

// Sweep removes the drafts that killed processes left beside path. A draft that changed in the last hour may be
// another writer's, and stays. Failing to tidy up is no reason to stop, so it reports nothing.
func Sweep(path string) {
	path, _, err := resolve(path)
	if err != nil {
		return
	}
	folder, name := filepath.Split(path)
	entries, _ := os.ReadDir(folder + ".")
	prefix := draftPrefix(name)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(folder + entry.Name())
		}
	}
}

// draftPrefix stands for name by a hash, because name may be as long as the file system allows.
func draftPrefix(name string) string {
	return fmt.Sprintf(".tadpole-draft-%08x-", crc32.ChecksumIEEE([]byte(name)))
}

// resolve follows links from path, even to a file that does not exist yet, whose info is then nil.
// It does not clean paths, since ".." after a linked folder is the system's to interpret.
func resolve(path string) (string, fs.FileInfo, error) {
	const mostLinks = 40
	for range mostLinks {
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return path, nil, nil
		case err != nil:
			return "", nil, withoutPath(err)
		case info.Mode().IsRegular():
			return path, info, nil
		case info.Mode()&fs.ModeSymlink == 0:
			return "", nil, errors.New("it is not a regular file")
		}
		target, err := os.Readlink(path)
		if err != nil {
			return "", nil, err
		}
		if !filepath.IsAbs(target) {
			folder, _ := filepath.Split(path)
			target = folder + target
		}
		path = target
	}
	return "", nil, errors.New("too many levels of symbolic links")
}

// withoutPath drops the draft's name, which means nothing to the user.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
