package main

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func runWith(t *testing.T, args ...string) (string, error) {
	var o options
	flags := flag.NewFlagSet("gpt", flag.ContinueOnError)
	o.bind(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err := run(t.Context(), o, &out)
	return out.String(), err
}

// What follows a letter depends on the letters before it, so the model must attend, and the cache must be right.
func TestItLearnsATextAndWritesIt(t *testing.T) {
	const verse = "aabbéab."
	file := filepath.Join(t.TempDir(), "text")
	if err := os.WriteFile(file, []byte(strings.Repeat(verse, 50)), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := runWith(t, "-text", file, "-prompt", "aab", "-layers", "1", "-width", "32", "-context", "8", "-steps", "300",
		"-characters", "21", "-temperature", "0.1")
	if err != nil || !strings.Contains(out, "\n"+strings.Repeat(verse, 3)+"\n") || !strings.Contains(out, "tokens a second") {
		t.Errorf("%v:\n%s", err, out)
	}
}

func TestMistakes(t *testing.T) {
	for want, args := range map[string][]string{
		"has no '☃'":  {"-prompt", "☃"},
		"is empty":    {"-prompt", ""},
		"above 0":     {"-temperature", "0"},
		"must divide": {"-heads", "3"},
		"and needs":   {"-context", "100000"},
	} {
		if _, err := runWith(t, args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v", args, err)
		}
	}
}
