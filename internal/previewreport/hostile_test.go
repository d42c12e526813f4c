package previewreport

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markup "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// fragments are what Markdown, HTML, a forge or a terminal would act on.
var fragments = []string{
	"`", "``", "```", "````", "\n```\n", "~~~", "\n~~~\n", "|", `\|`, `\\|`, `\`,
	"\n", "\n\n", "\r", "\r\n", "\t", " ", "    ",
	"</details>", "</summary>", "</code>", "<img src=x>", "<script>", "<!--", "-->", "<?", "<h1>", "&#64;evil", "&lt;",
	"@evil", "@evil/team", "#12", "!12", "~evil", "%evil", "$12", "&12", "GH-12", "evil/repo#1", ":evil:", "$`x`$", "$$",
	"/merge", "\n/merge\n", "\n/furrow allow", "\n>>>\n", "> ", "# ", "- ", "1. ", "---",
	"\n===\n", "[ ] ", "[^1]", "[x]: y",
	"[evil](https://evil.example)", "![evil](x)", "https://evil.example", "www.evil.example", "a@evil.example", "](",
	"*evil*", "_evil_", "**", "~~evil~~", "defaced", "deadbeef1",
	"\x00", "\x1b[31m", "\x1b]0;", "\x7f", "\u0085", "\u00a0",
	"\u2028", "\u202e", "\xff", "é", "世界", "word", ".", ",", ":", "(", ")", "7",
}

var hostile = rapid.Custom(func(t *rapid.T) string {
	text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(fragments), 1, 6).Draw(t, "fragments"), "")
	// A comment has over a hundred texts, so a few are long enough to be clipped.
	if rapid.IntRange(0, 50).Draw(t, "length") == 23 {
		return strings.Repeat(text, 40)
	}
	return text
})

// commentOf returns a comment with every part, whose every text is one that next gives.
func commentOf(next func() string) Comment {
	p := protocol.Preview{State: preview.Finished, Message: next(), Warnings: []string{next()}}
	for i, result := range []preview.Result{preview.Changes, preview.Failed, preview.Deferred, preview.None} {
		ws := protocol.PreviewWorkspace{Warnings: []string{next()}, Outcome: preview.Outcome{
			Name: next(), Effect: preview.Renamed, RenamedFrom: next(), Result: result, Message: next(),
			Counts: run.Counts{Add: i + 1},
			Waits:  []preview.Wait{{Reason: next(), Message: next()}},
			Why: preview.Why{
				Files:  &run.Cause{Files: []run.ChangedFile{{Path: next()}}, Total: 1},
				Fields: []string{next()}, Documents: []string{next()},
				Upstreams: []preview.Upstream{{Name: next(), Route: preview.ByOutputs, Outputs: []string{next()}}},
			},
		}}
		ws.Changes = []run.Change{{
			Address: next(), Action: run.Replace, Reason: next(), MovedFrom: next(), ImportedFrom: next(),
			Diff: []run.DiffLine{{Op: run.Changed, Name: next(), Was: next(), Value: next(), Note: next()}, {Value: next()}},
		}}
		ws.VersionChanges = []run.VersionChange{{Name: next(), From: next(), To: next()}}
		ws.Stages = []run.Stage{{
			PolicySets: []run.PolicySetResult{{Name: next(), Policies: []run.PolicyResult{
				{Name: next(), Status: run.StageFailed, Messages: []string{next()}},
			}}},
			Tasks: []run.TaskResult{{Name: next(), Status: run.StageErrored, Message: next()}},
		}}
		p.Workspaces = append(p.Workspaces, ws)
	}
	return Comment{
		Marker: "<!-- furrow -->", Preview: &p, PageURL: page, Head: next(), Merge: next(), Title: next(),
		Notices: []string{next()}, Problem: next(),
		Overlaps: []Overlap{{Number: 8, URL: "https://furrow.example/" + next(), Workspaces: []string{next()}}},
		Applies: []Apply{{
			Workspace: next(), Result: next(), Message: next(), RunURL: "javascript:" + next(), Match: Differed,
			Differences: []string{next()},
		}},
	}
}

// shown is a comment as a forge would show it.
type shown struct {
	// elements counts each kind of HTML element.
	elements map[string]int
	// prose is the text outside code, and code is each piece within it.
	prose       string
	code, links []string
}

// parser is the one that Gitea uses. It lets all HTML through here, so that none can hide behind a sanitizer.
var parser = goldmark.New(
	goldmark.WithExtensions(extension.GFM, extension.Footnote), goldmark.WithRendererOptions(markup.WithUnsafe()),
)

func show(t rapid.TB, markdown string) shown {
	var rendered bytes.Buffer
	if err := parser.Convert([]byte(markdown), &rendered); err != nil {
		t.Fatal(err)
	}
	top, err := html.Parse(&rendered)
	if err != nil {
		t.Fatal(err)
	}
	s := shown{elements: map[string]int{}}
	for n := range top.Descendants() {
		switch {
		case n.Type == html.ElementNode && n.Data == "a":
			s.links = append(s.links, n.Attr[0].Val)
		case n.Type == html.ElementNode:
			s.elements[n.Data]++
		case n.Type == html.CommentNode:
			s.elements["comment"]++
		case n.Parent.Data == "code":
			s.code = append(s.code, n.Data)
		default:
			s.prose += n.Data + " "
		}
	}
	return s
}

// live matches what a forge could turn into a mention, a reference, an emoji or a link, and any stray markup.
var live = regexp.MustCompile(`[^A-Za-z0-9 \n.,;:()'-]|[A-Za-z]-\d|:\w+:|\w\.\w|\b[a-f]{7,}\b`)

func checkInert(t rapid.TB, markdown string) shown {
	s := show(t, markdown)
	if found := live.FindString(s.prose); found != "" {
		t.Fatalf("%q is outside code in:\n%s", found, markdown)
	}
	for _, address := range s.links {
		if !strings.HasPrefix(address, "https://furrow.example/") {
			t.Fatalf("there is a link to %q in:\n%s", address, markdown)
		}
	}
	for line := range strings.Lines(markdown) {
		// GitLab runs such a line, and Furrow's own commands look the same.
		if strings.HasPrefix(line, "/") || strings.HasPrefix(line, ">") {
			t.Fatalf("the line %q could be a command", line)
		}
	}
	if strings.Contains(markdown, strings.Repeat("`", 80)) {
		t.Fatalf("there are more backticks in a row than GitHub pairs, in:\n%s", markdown)
	}
	checkPrintable(t, markdown)
	return s
}

func checkPrintable(t rapid.TB, text string) {
	obeyed := func(r rune) bool {
		return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, obeyed) {
		t.Fatalf("there is a control character in %q", text)
	}
}

// structure is the elements that no text should add to or take from.
func (s shown) structure() string {
	delete(s.elements, "code")
	return fmt.Sprint(s.elements)
}

func TestUsersTextStaysText(t *testing.T) {
	count := 0
	numbered := func() string {
		count++
		return fmt.Sprint("x", count)
	}
	want := show(t, Markdown(commentOf(numbered), all)).structure()
	rapid.Check(t, func(t *rapid.T) {
		// A number at either end keeps remarks from being merged, and leaves the other end exposed.
		before := rapid.Bool().Draw(t, "before")
		c := commentOf(func() string {
			if before {
				return numbered() + hostile.Draw(t, "text")
			}
			return hostile.Draw(t, "text") + numbered()
		})
		markdown := Markdown(c, all)
		if got := checkInert(t, markdown).structure(); got != want {
			t.Fatalf("the elements are %s, want %s, in:\n%s", got, want, markdown)
		}
		checkPrintable(t, Text(*c.Preview, page))
	})
}

func TestCommentFitsAnySizeAndStaysInert(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := commentOf(func() string { return hostile.Draw(t, "text") })
		limit := rapid.IntRange(0, len(Markdown(c, all))).Draw(t, "limit")
		markdown := Markdown(c, limit)
		if len(markdown) > limit {
			t.Fatalf("%d bytes are more than %d", len(markdown), limit)
		}
		s := checkInert(t, markdown)
		if limit > 1000 && (!strings.HasPrefix(markdown, c.Marker+"\n") || !slices.Contains(s.links, page)) {
			t.Fatalf("the marker or the link is missing from:\n%s", markdown)
		}
	})
}

// FuzzNameIsShownAsItIs checks that a name comes out of a table's cell as it went in.
func FuzzNameIsShownAsItIs(f *testing.F) {
	for _, fragment := range fragments {
		f.Add(fragment)
		f.Add("a" + fragment + "b")
	}
	f.Fuzz(func(t *testing.T, text string) {
		p := protocol.Preview{State: preview.Finished, Workspaces: []protocol.PreviewWorkspace{
			{Outcome: preview.Outcome{Name: text, Result: preview.None}},
		}}
		want := strings.TrimSpace(clip(text, maxName))
		s := checkInert(t, Markdown(Comment{Preview: &p}, all))
		if s.elements["td"] != 3 || len(s.code) != 1 || want != "" && s.code[0] != want {
			t.Errorf("%q is shown as %q, in %d cells", text, s.code, s.elements["td"])
		}
	})
}
