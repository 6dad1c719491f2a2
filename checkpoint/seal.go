package checkpoint

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/tadpole/tadpole/internal/files/tensorbytes"
	"github.com/tadpole/tadpole/tensorio"
)

const version = 1

// The names that the format gives to metadata and to tensors that are no variables.
const (
	reserved       = "tadpole."
	versionKey     = reserved + "version"
	idKey          = reserved + "id"
	checksumKey    = reserved + "checksum"
	graphKey       = reserved + "graph"
	constantPrefix = reserved + "const."
)

// seal adds the version, a new identity and the checksum.
func seal(f *tensorio.File) {
	f.Metadata[versionKey] = strconv.Itoa(version)
	f.Metadata[idKey] = uuid.NewString()
	f.Metadata[checksumKey] = checksum(f)
}

// sealed reports whether a file claims to be a checkpoint. Any of the keys will do, so that damage to one of them
// cannot pass a checkpoint off as a plain file, which has no checksum to fail.
func sealed(metadata map[string]string) bool {
	return slices.ContainsFunc([]string{versionKey, idKey, checksumKey, graphKey}, func(key string) bool {
		_, present := metadata[key]
		return present
	})
}

// checkSeal returns the identity of a checkpoint that is whole. The version comes first, as it decides the rest.
func checkSeal(f *tensorio.File) (uuid.UUID, error) {
	if err := checkVersion(f.Metadata); err != nil {
		return uuid.Nil, err
	}
	if f.Metadata[checksumKey] != checksum(f) {
		return uuid.Nil, errorf(ErrCorrupt, "the checksum does not match: it was damaged or changed after it was saved")
	}
	id, err := uuid.Parse(f.Metadata[idKey])
	if err != nil {
		return uuid.Nil, errorf(ErrCorrupt, "%s: %w", idKey, err)
	}
	return id, nil
}

func checkVersion(metadata map[string]string) error {
	switch stored, err := strconv.ParseUint(metadata[versionKey], 10, 64); {
	case err != nil || stored == 0:
		return errorf(ErrCorrupt, "%s is %.40q, which is no version", versionKey, metadata[versionKey])
	case stored > version:
		return errorf(ErrVersion, "it has format version %d, and this release reads up to %d", stored, version)
	}
	return nil
}

// checksum covers what a file holds, not how it is laid out, so a checkpoint survives any safetensors writer.
func checksum(f *tensorio.File) string {
	hash := sha256.New()
	number := func(n int) { hash.Write(binary.LittleEndian.AppendUint64(nil, uint64(n))) }
	text := func(s string) {
		number(len(s))
		hash.Write([]byte(s))
	}
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(f.Metadata)), func(key string) bool { return key == checksumKey })
	number(len(keys))
	for _, key := range keys {
		text(key)
		text(f.Metadata[key])
	}
	for _, name := range slices.Sorted(maps.Keys(f.Tensors)) {
		t := f.Tensors[name]
		text(name)
		text(t.DType().String())
		number(len(t.Shape()))
		for _, length := range t.Shape() {
			number(length)
		}
		_ = tensorbytes.Write(hash, t) // a hash never fails
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

func usersMetadata(f *tensorio.File) map[string]string {
	metadata := map[string]string{}
	for key, value := range f.Metadata {
		if !strings.HasPrefix(key, reserved) {
			metadata[key] = value
		}
	}
	return metadata
}
