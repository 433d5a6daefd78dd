//go:build e2e && pictures

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
)

// TestPictures saves the report of the repository REPOSITORY in the folder PICTURES, with a release that
// SEARCH finds opened.
func TestPictures(t *testing.T) {
	b := open(t, os.Getenv("REPOSITORY"))
	b.do(chromedp.SendKeys(chromedp.CSS("#search"), os.Getenv("SEARCH")), click("#releases details:has(.check) summary"), chromedp.WaitVisible(chromedp.CSS(".diff")))
	for name, setup := range map[string][]step{
		"light": {scheme("light"), chromedp.EmulateViewport(1200, 900)},
		"dark":  {scheme("dark"), chromedp.EmulateViewport(1200, 900)},
		"phone": {scheme("light"), chromedp.EmulateViewport(390, 800)},
	} {
		b.do(setup...)
		b.eval("(document.documentElement.style.overflow = `hidden`, document.activeElement.blur(), scrollTo(0, 0))")
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		check(t, err)
		write(t, filepath.Join(os.Getenv("PICTURES"), name+".png"), string(png))
	}
}
