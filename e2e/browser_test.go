package e2e

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"furrow/internal/testenv"
)

// browser is one tab of a Chromium of its own, which can reach nothing but loopback. Whatever the
// page reports as an error or a warning fails the test, a breach of its security policy included.
type browser struct {
	t    *testing.T
	ctx  context.Context
	base string

	mu         sync.Mutex
	complaints []string
	tolerated  []string
}

// newBrowser starts a browser in which paths lead to base. Nobody is signed in.
func newBrowser(t *testing.T, base string) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.WindowSize(1280, 800),
		chromedp.StartTimeout(patience), chromedp.DisableGPU,
		chromedp.NoInheritEnv, chromedp.Env("HOME="+t.TempDir(), "PATH=/usr/bin:/bin", "LANG=C.UTF-8", "TZ=UTC"),
		chromedp.Flag("no-sandbox", os.Getuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		// Drawing a spinner in software costs more than all else that a test does.
		chromedp.Flag("force-prefers-reduced-motion", true),
		chromedp.Flag("hide-scrollbars", true), chromedp.Flag("font-render-hinting", "none"),
		chromedp.Flag("disable-lcd-text", true),
	)
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b, heard := &browser{t: t, ctx: ctx, base: base}, make(chan struct{})
	messages := chromedp.Console(ctx)
	go func() {
		defer close(heard)
		for m, err := range messages {
			if err != nil {
				return
			}
			if slices.Contains([]chromedp.ConsoleType{
				chromedp.ConsoleError, chromedp.ConsoleWarning, chromedp.ConsoleException,
			}, m.Type) {
				b.mu.Lock()
				b.complaints = append(b.complaints, m.String()+" at "+m.URL)
				b.mu.Unlock()
			}
		}
	}()
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // A browser that has died has failed the test already.
		closeTab()
		stop()
		<-heard
		for _, complaint := range b.complaints {
			if !slices.ContainsFunc(b.tolerated, func(text string) bool { return strings.Contains(complaint, text) }) {
				t.Errorf("the browser's console says: %s", complaint)
			}
		}
	})
	must(t, chromedp.Do(ctx))
	return b
}

// tolerate allows console messages that hold the text, such as "status of 401" for a refused form.
func (b *browser) tolerate(text string) { b.tolerated = append(b.tolerated, text) }

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, actions...))
}

// open goes to a path, or to a whole URL.
func (b *browser) open(address string) *browser {
	b.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = b.base + address
	}
	b.do(chromedp.Navigate(address))
	return b
}

// evaluate returns the value of a JavaScript expression.
func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

// await waits until a JavaScript expression is true, in this page or one that follows it.
func (b *browser) await(expression string) *browser {
	b.t.Helper()
	var err error
	if !poll(func() (is bool) {
		is, err = chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && !!(`+expression+`)`))
		return is
	}) {
		b.t.Fatalf("%s is not true after %s (%v), at %s:\n%.4000s", expression, patience, err, b.location(), b.text())
	}
	return b
}

func (b *browser) text() string { return evaluate[string](b, "document.body.innerText") }

func (b *browser) html() string { return evaluate[string](b, "document.documentElement.outerHTML") }

// location returns the path and query of the page.
func (b *browser) location() string {
	u, err := url.Parse(evaluate[string](b, "location.href"))
	must(b.t, err)
	return u.RequestURI()
}

// shows waits until the page shows each text, however it is spaced.
func (b *browser) shows(texts ...string) *browser {
	b.t.Helper()
	return b.showsIn("body", texts...)
}

// showsIn is shows for the first element that a selector matches.
func (b *browser) showsIn(selector string, texts ...string) *browser {
	b.t.Helper()
	for _, text := range texts {
		b.await(fmt.Sprintf(
			`((e) => e && (e.innerText ?? e.textContent).replace(/\s+/g, " ").includes(%s))(document.querySelector(%s))`,
			quote(flat(text)), quote(selector),
		))
	}
	return b
}

// hides requires that no text is anywhere in the page's HTML.
func (b *browser) hides(texts ...string) *browser {
	b.t.Helper()
	html := b.html()
	for _, text := range texts {
		if strings.Contains(html, text) {
			b.t.Fatalf("%s holds %q", b.location(), text)
		}
	}
	return b
}

// find is JavaScript for the first visible match of a selector, within the open dialog if there is one.
func find(selector, condition string) string {
	return fmt.Sprintf(`[...(document.querySelector("dialog[open], dialog:popover-open") ?? `+
		`document).querySelectorAll(%s)].find((e) => e.checkVisibility() && %s)`, quote(selector), condition)
}

// click clicks, with the mouse, the link, button, fold or label that has exactly this text, or else begins with it.
func (b *browser) click(text string) *browser {
	b.t.Helper()
	const clickable, name = "a, button, summary, label", `(e.ariaLabel ?? e.textContent).trim().replace(/\s+/g, " ")`
	return b.clickOn("(" + find(clickable, name+" === "+quote(text)) + " ?? " + find(clickable, name+".startsWith("+
		quote(text)+")") + ")")
}

// clickOn clicks the element that a JavaScript expression gives.
func (b *browser) clickOn(element string) *browser {
	b.t.Helper()
	b.await(element)
	at := evaluate[[2]float64](
		b,
		`((e) => { e.scrollIntoView({block: "center", inline: "center"}); const r = e.getClientRects()[0]; `+
			`return [r.x + r.width / 2, r.y + r.height / 2] })(`+element+`)`,
	)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
	return b
}

// fill types into the field with this name, in place of what it holds.
func (b *browser) fill(name, text string) *browser {
	b.t.Helper()
	field := find("input, textarea", "e.name === "+quote(name))
	b.await(field)
	evaluate[bool](b, `((e) => (e.focus(), e.select(), true))(`+field+`)`)
	return b.press(text)
}

// choose picks the option with this value.
func (b *browser) choose(name, value string) *browser {
	b.t.Helper()
	list := find("select", "e.name === "+quote(name)+" && [...e.options].some((o) => o.value === "+quote(value)+")")
	b.await(list)
	evaluate[bool](
		b, `((e) => (e.value = `+quote(value)+`, e.dispatchEvent(new Event("input", {bubbles: true}))))(`+list+`)`,
	)
	return b
}

// press types keys.
func (b *browser) press(keys string) *browser {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
	return b
}

// match returns the first match of a pattern in the page's text, once there is one.
func (b *browser) match(pattern string) string {
	b.t.Helper()
	b.await("new RegExp(" + quote(pattern) + ").test(document.body.innerText)")
	return regexp.MustCompile(pattern).FindString(b.text())
}
