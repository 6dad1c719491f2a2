package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/checkpoint"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func output(t *testing.T, o options) string {
	t.Helper()
	var out strings.Builder
	o.device = "cpu"
	if err := run(t.Context(), o, &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func scoresAtLeast(t *testing.T, out string, least int, total string) {
	t.Helper()
	if score := regexp.MustCompile(`(\d+) of ` + total + ` `).FindStringSubmatch(out); score == nil || must(strconv.Atoi(score[1])) < least {
		t.Errorf("want at least %d of %s:\n%s", least, total, out)
	}
}

func TestDigits(t *testing.T) {
	out := output(t, options{})
	scoresAtLeast(t, out, 263, "297")
	for _, want := range []string{"[###############               ] epoch 15/30", "|█", "steps 1 to 720"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
}

func TestDigitsWithConvolutions(t *testing.T) {
	scoresAtLeast(t, output(t, options{model: "cnn", epochs: 8}), 263, "297")
	if err := run(t.Context(), options{model: "rnn"}, nil); err == nil || !strings.Contains(err.Error(), "mlp or cnn") {
		t.Errorf("an unknown model gave %v", err)
	}
}

func TestFashionMNIST(t *testing.T) {
	const folder = "/usr/share/datasets/fashion-mnist"
	if _, err := os.Stat(folder); testing.Short() || err != nil && os.Getenv("CI") == "" {
		t.Skip("it takes seconds, and needs Debian's dataset-fashion-mnist")
	}
	scoresAtLeast(t, output(t, options{data: folder}), 8650, "10000")
}

// interrupter is output that presses Ctrl-C at its first line.
type interrupter context.CancelFunc

func (cancel interrupter) Write(text []byte) (int, error) {
	cancel()
	return len(text), nil
}

func TestAResumedRunEndsBitForBitAsAnUnbrokenOne(t *testing.T) {
	unbroken := options{epochs: 4, checkpoint: filepath.Join(t.TempDir(), "unbroken")}
	broken := options{epochs: 2, checkpoint: filepath.Join(t.TempDir(), "broken"), device: "cpu"}
	output(t, unbroken)

	ctx, cancel := context.WithCancel(t.Context())
	if err := run(ctx, broken, interrupter(cancel)); !errors.Is(err, context.Canceled) {
		t.Fatalf("the interrupted run gave %v", err)
	}

	// Stop once more, within an epoch.
	ctx, cancel = context.WithCancel(t.Context())
	defer cancel()
	second := must(newTrainer(broken))
	must(0, second.resume(ctx))
	if second.done != 24 {
		t.Fatalf("it resumed after step %d, not after the first epoch", second.done)
	}
	err := second.fit(ctx, func(float64) {
		if second.done == 31 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) || second.done != 31 {
		t.Fatalf("it stopped after step %d with %v", second.done, err)
	}
	must(0, errors.Join(second.save(t.Context()), second.rt.Close()))

	broken.epochs = 4
	output(t, broken)
	if got, want := saved(t, broken.checkpoint), saved(t, unbroken.checkpoint); !maps.Equal(got, want) {
		t.Error("the variables differ")
	}
	if out := output(t, broken); !strings.HasPrefix(out, "resuming after step 96\ntest images right") {
		t.Errorf("a finished run printed:\n%s", out)
	}
}

// The first release wrote the file with -epochs 2, when it had 237 images right, and ended an unbroken run with 272.
func TestACheckpointOfTheFirstReleaseResumes(t *testing.T) {
	o := options{epochs: 2, checkpoint: filepath.Join(t.TempDir(), "old"), device: "cpu"}
	must(0, os.WriteFile(o.checkpoint, must(os.ReadFile("testdata/first-release.safetensors")), 0o600))
	if out := output(t, o); !strings.HasPrefix(out, "resuming after step 48\ntest images right: 237 ") {
		t.Errorf("it printed:\n%s", out)
	}
	o.model = "cnn"
	if err := run(t.Context(), o, nil); err == nil || !strings.Contains(err.Error(), "another model") {
		t.Errorf("the CNN gave %v", err)
	}
	o.model, o.epochs = "mlp", 30
	scoresAtLeast(t, output(t, o), 270, "297")
}

// saved returns the bytes of each variable.
func saved(t *testing.T, path string) map[string]string {
	g := must(checkpoint.Load(path)).Graph
	rt := scheduler.New(g, nil)
	values := map[string]string{}
	for _, v := range g.Vars() {
		var data any
		if value := must(rt.Get(v)); v.DType() == tensor.Int64 {
			data = must(tensor.Data[int64](value))
		} else {
			data = must(tensor.Data[float32](value))
		}
		values[v.Name()] = string(must(binary.Append(nil, binary.LittleEndian, data)))
	}
	if err := rt.Close(); err != nil {
		t.Fatal(err)
	}
	return values
}

func idx(data []byte, dims ...uint32) []byte {
	return append(must(binary.Append([]byte{0, 0, 8, byte(len(dims))}, binary.BigEndian, dims)), data...)
}

func zipped(data []byte) []byte {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	must(w.Write(data))
	must(0, w.Close())
	return file.Bytes()
}

func TestIDXFolders(t *testing.T) {
	const testLabels = "t10k-labels.idx1-ubyte"
	images, labels := idx([]byte{255, 0, 0, 255, 250, 9}, 3, 1, 2), idx([]byte{7, 2, 7}, 3)
	folderWith := func(name string, data []byte) string {
		files := map[string][]byte{
			"train-images-idx3-ubyte.gz": zipped(images), "TRAIN-LABELS-IDX1-UBYTE.GZ": zipped(labels),
			"t10k-images-idx3-ubyte": images, testLabels: labels, name: data,
		}
		folder := t.TempDir()
		for name, data := range files {
			if data != nil {
				must(0, os.WriteFile(filepath.Join(folder, name), data, 0o600))
			}
		}
		return folder
	}
	scoresAtLeast(t, output(t, options{data: folderWith("notes.txt", images), epochs: 40}), 3, "3")

	for want, folder := range map[string]string{
		"no file named like t10k*-labels": folderWith(testLabels, nil),
		"not an IDX file":                 folderWith(testLabels, images),
		"shape [3], but 2 bytes follow":   folderWith(testLabels, labels[:len(labels)-1]),
		"unexpected EOF":                  folderWith(testLabels, zipped(labels)[:20]),
		"3 images and 2 labels":           folderWith(testLabels, idx([]byte{1, 2}, 2)),
		"the label 10":                    folderWith(testLabels, idx([]byte{1, 2, 10}, 3)),
		"2 pixels, and the test images 1": folderWith("t10k-images-idx3-ubyte", idx([]byte{1, 2, 3}, 3, 1, 1)),
	} {
		if _, err := loadTask(folder); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParseIDX(f *testing.F) {
	f.Add(idx([]byte{1, 2}, 1, 2, 1))
	f.Add(zipped(idx([]byte{1}, 1<<31, 1<<31, 4)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if images, err := parseIDX(data, 3); err == nil && slices.Min(images.Shape()) < 1 {
			t.Errorf("it read the shape %v", images.Shape())
		}
	})
}
