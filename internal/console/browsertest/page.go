//go:build browser

package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// patience bounds each step. It is far more than a loaded machine needs.
const patience = time.Minute

// Page is a browser tab. An exception or a breach of the page's policy fails its test.
type Page struct {
	t   *testing.T
	ctx context.Context
}

// Open starts a browser, and loads url at desktop size.
func Open(t *testing.T, url string) *Page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	if path, err := exec.LookPath("chromium"); err == nil {
		options = append(options, chromedp.ExecPath(path))
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err != nil {
				return
			}
			// The browser logs every refused request, and tests make some on purpose.
			if m.IsException() || m.Type == "error" && m.Source != "network" {
				t.Errorf("in the browser: %s (%s:%d)", m.Text, m.URL, m.Line+1)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); stop(); <-done })
	p := &Page{t, ctx}
	p.do("opening "+url, chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url))
	return p
}

func (p *Page) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	p.check(what, chromedp.Do(ctx, steps...))
}

func (p *Page) check(what string, err error) {
	p.t.Helper()
	if err != nil {
		text, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		p.t.Fatalf("%s: %v. The page says:\n%s", what, err, text)
	}
}

// Eval returns the value of a JavaScript expression, as a string.
func (p *Page) Eval(expression string) string {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	p.check(expression, err)
	return value
}

// Until waits for a JavaScript condition to hold.
func (p *Page) Until(condition string) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); p.Eval("Boolean("+condition+")") != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.check("waiting for "+condition, context.DeadlineExceeded)
		}
	}
}

func find(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))", selector, text)
}

// See waits for an element that matches a CSS selector and holds some text.
func (p *Page) See(selector, text string) {
	p.t.Helper()
	p.Until(find(selector, text))
}

// Press waits for such an element to be enabled, and presses it with the keyboard.
func (p *Page) Press(selector, text string) {
	p.t.Helper()
	element := find(selector+":not([aria-disabled])", text)
	p.Until(fmt.Sprintf("((e) => (e?.focus(), e === document.activeElement))(%s)", element))
	p.do("pressing "+text, chromedp.KeyEvent(kb.Enter))
}

// Fill sets a field or a select, as typing or choosing would.
func (p *Page) Fill(selector, value string) {
	p.t.Helper()
	p.Until(fmt.Sprintf(`((e, value) => e && (e.value = value, e.value === value) &&
		['input', 'change'].every((type) => e.dispatchEvent(new Event(type))))(document.querySelector(%q), %q)`, selector, value))
}

// Upload chooses a file in a file field.
func (p *Page) Upload(selector, path string) {
	p.t.Helper()
	p.do("choosing "+path, chromedp.SetUploadFiles(chromedp.CSS(selector), []string{path}))
}

// DownloadTo names the folder in which downloads are saved.
func (p *Page) DownloadTo(dir string) {
	p.t.Helper()
	_, err := chromedp.CallBrowser(p.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
	p.check("allowing downloads", err)
}

// Tab goes to one of the console's views.
func (p *Page) Tab(title string) {
	p.t.Helper()
	p.Press("nav a", title)
	p.See("nav a[aria-current]", title)
}

// RunSQL runs a query or a write in the SQL view.
func (p *Page) RunSQL(sql string) {
	p.t.Helper()
	p.Tab("SQL")
	p.Fill("textarea", sql)
	p.Press("button.primary", "Run")
	p.Until("!document.querySelector('[aria-disabled]')")
}

// Tour inspects every view.
func (p *Page) Tour(state string) {
	p.t.Helper()
	for _, title := range []string{"Cluster", "Round", "Transactions", "SQL", "Locks", "Invite", "Carry", "Charts"} {
		p.Tab(title)
		p.Until("!document.body.innerText.includes('Loading…')")
		p.Inspect(state + "-" + title)
	}
}

// Inspect checks that the page fits a phone and a desktop without scrolling
// sideways. If CANVASS_SCREENSHOTS names a folder, it saves a picture of each.
func (p *Page) Inspect(name string) {
	p.t.Helper()
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "dark", 360}, {"desktop", "light", 1280}} {
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}, {Name: "prefers-reduced-motion", Value: "reduce"}},
		})
		p.check("choosing colours", err)
		p.do("resizing", chromedp.EmulateViewport(screen.width, 800))
		if p.Eval("document.documentElement.scrollWidth > innerWidth") == "true" {
			p.t.Errorf("%s scrolls sideways on a %s", name, screen.name)
		}
		if dir := os.Getenv("CANVASS_SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
			p.check("taking a screenshot", err)
			p.check("saving a screenshot", os.WriteFile(filepath.Join(dir, name+"-"+screen.name+".png"), picture, 0o600))
		}
	}
}
