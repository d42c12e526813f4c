package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"

	"furrow/internal/protocol"
)

// webPages times the web UI's pages over a fleet of 10,000 workspaces, against one of 200.
func webPages(l *lab) (figures []figure) {
	small, large := l.startViewer(200), l.startViewer(10_000)
	defer small.stop()
	defer large.stop()
	for _, page := range []struct {
		name, address string
		most          float64
	}{
		{"Fleet", "", 8}, {"Fleet, last page", "?page=LAST", 8},
		{"Fleet, by name and label", "?q=1&label=env%3Dprod", 8}, {"Graph", "/-/graph", 5},
		{"A workspace", "/s1-w1", 1.5},
	} {
		var measured, baseline []float64
		for range 21 {
			measured = append(measured, large.time(page.address))
			baseline = append(baseline, small.time(page.address))
		}
		figures = append(figures, figure{
			page.name + ", at 10,000 workspaces against 200", median(measured), median(baseline), "ms", page.most,
		})
	}
	return figures
}

// viewer is a server with a fleet that no worker serves, and a client that is signed in to it.
type viewer struct {
	server
	browser *http.Client
	size    int
}

// startViewer declares stacks of twenty workspaces, each after the one before.
func (l *lab) startViewer(size int) viewer {
	const stackSize = 20
	v := viewer{l.startServer("--workers=0"), &http.Client{Jar: must(cookiejar.New(nil))}, size}
	var documents strings.Builder
	for stack := range size / stackSize {
		fmt.Fprintf(&documents, "---\napiVersion: furrow/v1\nkind: Stack\nmetadata: {name: s%d, labels: {env: %s, team: "+
			"t%d}}\nspec:\n  workspaces:\n", stack, []string{"prod", "dev"}[stack%2], stack%30)
		for i, after := 0, ""; i < stackSize; i, after = i+1, fmt.Sprintf("s%d-w%d", stack, i) {
			fmt.Fprintf(&documents, "  - {name: s%d-w%d, spec: {module: %q, dependsOn: [%s]}}\n", stack, i, fiveFiles, after)
		}
	}
	sh := l.shell(v.env)
	sh.write("fleet.yaml", documents.String())
	sh.run("furrow", "apply", "-f", "fleet.yaml")
	v.fetch(must(v.client.CreateSignInLink(context.Background(), protocol.LinkRequest{})).Path)
	return v
}

func (v viewer) fetch(path string) {
	resp, err := v.browser.Get(v.client.URL + path)
	check(err)
	defer resp.Body.Close()
	if page := string(must(io.ReadAll(resp.Body))); resp.StatusCode != http.StatusOK ||
		strings.Contains(page, "Nothing matches") || !strings.Contains(page, "Signed in as") {
		panic(fmt.Sprintf("%s lists nothing: %s", path, resp.Status))
	}
}

// time returns how many milliseconds a page takes.
func (v viewer) time(address string) float64 {
	const pageSize = 50
	return 1000 * seconds(func() {
		v.fetch("/app/default" + strings.Replace(address, "LAST", fmt.Sprint(v.size/pageSize), 1))
	})
}
