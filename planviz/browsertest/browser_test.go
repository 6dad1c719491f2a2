// Package browsertest uses planviz's page in headless Chromium. It is a module of its own, which keeps the
// browser's driver out of the library's requirements.
package browsertest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A browser has the sample pages in a folder.
type browser struct {
	ctx    context.Context
	folder string
}

// patience only ends a test that has hung.
const patience = 5 * time.Minute

func startBrowser(t *testing.T) browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not installed")
	}
	must(t, err)

	folder := t.TempDir()
	for _, args := range [][]string{
		{"test", "./planviz", "-run", "TestAPageHoldsThePlanItWasGiven", "-pages", folder},
		{"run", "./examples/visualise", "-out", filepath.Join(folder, "example.html")},
	} {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir = filepath.Join("..", "..")
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, out)
		}
	}

	// The driver's defaults turn off background networking, and the sandbox only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1440, 1000), chromedp.StartTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	ctx, stopWaiting := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	t.Cleanup(stopWaiting)
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stopProcess)
	ctx, stopBrowser := chromedp.NewContext(ctx)
	t.Cleanup(stopBrowser)
	must(t, chromedp.Do(ctx))
	return browser{ctx, folder}
}

// A page fails its test if it writes to the console, throws, or asks for anything but its own file.
type page struct {
	*testing.T
	ctx context.Context
}

func (b browser) open(t *testing.T, name, fragment string) page {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx)
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(filepath.Join(b.folder, name+".html")), Fragment: fragment}
	var lock sync.Mutex
	var complaints, requests []string
	must(t, chromedp.Listen(ctx, func(event any) {
		lock.Lock()
		defer lock.Unlock()
		switch e := event.(type) {
		case *runtime.EventConsoleAPICalled:
			complaints = append(complaints, fmt.Sprint("console.", e.Type))
		case *runtime.EventExceptionThrown:
			complaints = append(complaints, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
		case *log.EventEntryAdded:
			complaints = append(complaints, e.Entry.Text)
		case *network.EventRequestWillBeSent:
			requests = append(requests, e.Request.URL)
		}
	}))
	p := page{t, ctx}
	t.Cleanup(func() {
		p.do(chromedp.Evaluate[chromedp.Void]("0")) // earlier events arrive before its answer
		closeTab()
		lock.Lock()
		defer lock.Unlock()
		address.Fragment = ""
		if len(complaints) > 0 || !slices.Equal(slices.Compact(requests), []string{address.String()}) {
			t.Errorf("the page complained %q, and requested %q", complaints, requests)
		}
	})
	p.do(chromedp.Navigate(address.String()))
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	must(p.T, chromedp.Do(p.ctx, actions...))
}

func evaluate[T any](p page, format string, args ...any) T {
	p.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	must(p.T, err)
	return result
}

// texts returns the text of each element that a selector matches.
func (p page) texts(selector string) []string {
	p.Helper()
	return evaluate[[]string](p, `[...document.querySelectorAll(%q)].map((e) => e.textContent)`, selector)
}

func (p page) count(selector string) int {
	p.Helper()
	return len(p.texts(selector))
}

type box struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

// find returns where the first match that holds the text is on the screen.
func (p page) find(selector, text string) box {
	p.Helper()
	return evaluate[box](p, `[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q)).getBoundingClientRect().toJSON()`, selector, text)
}

// click uses the mouse, so it misses what is hidden or off the screen.
func (p page) click(selector, text string) {
	p.Helper()
	at := p.find(selector, text)
	p.do(chromedp.MouseClickXY(at.X+at.Width/2, at.Y+at.Height/2))
}

func (p page) press(keys string) {
	p.Helper()
	p.do(chromedp.KeyEvent(keys))
}

// await waits until a condition in JavaScript holds, or the test's patience ends.
func (p page) await(format string, args ...any) {
	p.Helper()
	for start := time.Now(); !evaluate[bool](p, format, args...); {
		if time.Since(start) > time.Minute {
			p.Fatalf("still false: "+format, args...)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// tabTo presses Tab until the focus is on a match of the selector.
func (p page) tabTo(selector string) {
	p.Helper()
	for tabs := 0; p.count(selector+":focus") == 0; tabs++ {
		if p.press(kb.Tab); tabs > 20 {
			p.Fatalf("Tab reaches no %s", selector)
		}
	}
}
