//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

type step = chromedp.Action[chromedp.Void]

type tab struct {
	t   *testing.T
	ctx context.Context
}

// open shows a repository's report. The test fails on any console message, dialog or request for something else.
func open(t *testing.T, dir string) tab {
	t.Helper()
	file := filepath.Join(t.TempDir(), "report.html")
	exits(t, 0, dir, binary, "inspect", "--fail-on", "never", "--report-file", file)
	program, err := exec.LookPath("chromium")
	check(t, err)
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(program), chromedp.WSURLReadTimeout(2 * time.Minute)}
	for _, flag := range strings.Fields("headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync") {
		options = append(options, chromedp.Flag(flag, true))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	var lock sync.Mutex
	var faults []string
	sawPage := false
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		lock.Lock()
		defer lock.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if e.Request.URL == "file://"+file {
				sawPage = true
			} else if !strings.HasPrefix(e.Request.URL, "data:") {
				faults = append(faults, "a request for "+e.Request.URL)
			}
		case *log.EventEntryAdded:
			faults = append(faults, e.Entry.Text)
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
		case *runtime.EventConsoleAPICalled, *page.EventJavascriptDialogOpening:
			faults = append(faults, fmt.Sprintf("%T", e))
		}
	}))
	t.Cleanup(func() {
		closeTab()
		stop()
		cancel()
		lock.Lock()
		defer lock.Unlock()
		if len(faults) > 0 || !sawPage {
			t.Errorf("faults: %v; the listener saw the page load: %v", faults, sawPage)
		}
	})
	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate("file://"+file))
	return b
}

func (b tab) do(actions ...step) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, actions...))
}

func (b tab) eval(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	check(b.t, err)
	return text
}

func (b tab) want(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Fatalf("%s is %q, want %q", expression, got, want)
	}
}

func scheme(name string) step {
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return err
	})
}

func click(selector string) step { return chromedp.Click(chromedp.CSS(selector)) }

const (
	count      = `document.querySelector("#count").textContent`
	rows       = `document.querySelectorAll("#releases details").length`
	background = `getComputedStyle(document.body).backgroundColor`
)

func TestReportInABrowser(t *testing.T) {
	b := open(t, awkward(t))
	b.want(count, "3 of 3")
	b.do(click(".tile.blocked"), click("#releases summary"), chromedp.WaitVisible(chromedp.CSS(".finding")))
	b.want(count, "1 of 3")
	holds(t, b.eval(`document.querySelector("#releases").innerText`), "<script>alert(1)</script> `a` | <img src=x>", "Values come from a URL")
	b.do(click("#clear"), chromedp.SetValue(chromedp.CSS("#namespace"), "office"))
	b.want(`document.querySelector("#releases b").textContent`, "office/mail")

	// With the keyboard alone.
	b.do(click("#clear"), chromedp.KeyEvent("/"))
	b.want("document.activeElement.id", "search")
	// The driver sends a key's character even where the page has cancelled it.
	b.do(chromedp.KeyEvent(kb.Backspace + "shop/web"))
	b.want(count, "1 of 3")
	for range 8 {
		if b.eval("document.activeElement.tagName") != "SUMMARY" {
			b.do(chromedp.KeyEvent(kb.Tab))
		}
	}
	b.do(chromedp.KeyEvent(kb.Enter), chromedp.WaitVisible(chromedp.CSS(".diff")))
	holds(t, b.eval(`document.querySelector(".beside").innerText`), "unknown-field", "+apiVersion: helm.toolkit.fluxcd.io", "password: ***")
	b.want(`document.querySelectorAll("script, img").length`, "2")

	b.do(scheme("light"))
	light := b.eval(background)
	if b.do(scheme("dark")); b.eval(background) == light {
		t.Error("the dark theme is the light one")
	}
	b.do(click("#theme"))
	b.want(background, light)
	b.do(chromedp.EmulateViewport(360, 740))
	b.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
}

func TestLongReportDrawsOnDemandAndPrintsWhole(t *testing.T) {
	dir := t.TempDir()
	for i := range 2000 {
		write(t, filepath.Join(dir, fmt.Sprint(i, ".yaml")), release(fmt.Sprint("team-", i%50), fmt.Sprint("app-", i), ""))
	}
	b := open(t, dir)
	t.Log("loaded in", b.eval(`performance.getEntriesByType("navigation")[0].duration.toFixed()`), "ms")
	b.want(rows, "200")
	b.do(chromedp.SendKeys(chromedp.CSS("#search"), "app-1999"))
	b.want(count, "1 of 2000")
	b.do(click("#clear"))
	b.want(`(dispatchEvent(new Event("beforeprint")), `+rows+`)`, "2000")
	b.want(`(dispatchEvent(new Event("afterprint")), `+rows+`)`, "200")
	b.do(click("#more"))
	b.want(rows, "2000")
}
