package main

import (
	"cmp"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/image/draw"
)

func writePNG(t *testing.T, picture image.Image) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "line.png")
	file, err := os.Create(path)
	if err == nil {
		err = cmp.Or(png.Encode(file, picture), file.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// The model is no part of the project, so CI does not have it either.
func TestReadsALine(t *testing.T) {
	folder := os.Getenv("TADPOLE_OCR")
	if folder == "" {
		t.Skip("set TADPOLE_OCR to a folder with the reader as model.onnx, its characters.txt, and line.png")
	}
	original := filepath.Join(folder, "line.png")
	line, err := readLine(original)
	if err != nil {
		t.Fatal(err)
	}
	larger := image.NewRGBA(image.Rectangle{Max: line.Rect.Max.Mul(3).Div(2)})
	draw.CatmullRom.Scale(larger, larger.Rect, line, line.Rect, draw.Src, nil)
	for _, path := range []string{original, writePNG(t, larger)} {
		got, err := read(t.Context(), filepath.Join(folder, "model.onnx"), filepath.Join(folder, "characters.txt"), path)
		if want := "Tadpoles grow legs in 12 weeks"; got != want {
			t.Errorf("%s: got %q, %v; want %q", path, got, err, want)
		}
	}
}

func TestOnlyABlankSeparatesEqualCharacters(t *testing.T) {
	if got := decode([]int64{0, 1, 1, 2, 2, 0, 2, 3, 1, 3}, []string{"", "s", "e", " "}); got != "see s" {
		t.Errorf("got %q", got)
	}
}

func TestPicturesAreScaledOntoWhite(t *testing.T) {
	line, err := readLine(writePNG(t, image.NewNRGBA(image.Rect(0, 0, 100, 24))))
	if err != nil || line.Rect != image.Rect(0, 0, 200, height) || line.RGBAAt(7, 7).R != 255 {
		t.Errorf("a transparent picture should become white, and twice as large: %v", err)
	}
	if _, err := readLine(writePNG(t, image.NewGray(image.Rect(0, 0, 1000, 1)))); err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v", err)
	}
}
