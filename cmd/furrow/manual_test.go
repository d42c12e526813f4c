package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"furrow/internal/console"
	"furrow/internal/testenv"
)

// manual returns the text of each page, by its path from the top of the checkout.
func manual(t *testing.T) map[string]string {
	t.Chdir(testenv.Root())
	paths, err := filepath.Glob("docs/*.md")
	testenv.Must(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, "README.md", "CONTRIBUTING.md") {
		text, err := os.ReadFile(path)
		testenv.Must(t, err)
		pages[path] = string(text)
	}
	return pages
}

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	codeSpan  = regexp.MustCompile("`([^`]+)`")
)

// anchors returns the fragments that lead to a page's headings, as GitHub makes them.
func anchors(page string) (found []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(
		codeBlock.ReplaceAllString(page, ""), -1,
	) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		found = append(found, strings.ReplaceAll(words, " ", "-"))
	}
	return found
}

func TestManualHasNoBrokenLinkAndNoLostPage(t *testing.T) {
	pages, inContents := manual(t), map[string]bool{"README.md": true}
	for path, page := range pages {
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(page, ""), "")
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(prose, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", path, target)
			} else if link[2] != "" && !slices.Contains(anchors(pages[target]), link[2]) {
				t.Errorf("%s links to #%s, which is no heading of %s", path, link[2], target)
			}
			inContents[target] = inContents[target] || path == "README.md"
		}
	}
	for path := range pages {
		if !inContents[path] {
			t.Errorf("README.md does not link to %s", path)
		}
	}
}

// furrowCalls returns the arguments of each call of furrow in a page's shell blocks and code spans.
func furrowCalls(page string) (calls [][]string) {
	var code []string
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" {
			code = append(code, strings.ReplaceAll(block[2], "\\\n", " "))
		}
	}
	for _, span := range codeSpan.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		code = append(code, console.OneLine(span[1]))
	}
	call := regexp.MustCompile(`(?m)(?:^|[&|(] ?|=\S+ )furrow ([a-z][^\n#&|;<>)]*)`)
	for _, match := range call.FindAllStringSubmatch(strings.Join(code, "\n"), -1) {
		calls = append(calls, strings.Fields(strings.ReplaceAll(match[1], "'", "")))
	}
	return calls
}

func TestManualNamesOnlyCommandsAndFlagsThatExist(t *testing.T) {
	root, seen := rootCommand(), 0
	for path, page := range manual(t) {
		for _, call := range furrowCalls(page) {
			seen++
			cmd, rest, err := root.Find(call)
			if err != nil || cmd == root || cmd.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
				t.Errorf("%s: furrow %s: there is no such command", path, strings.Join(call, " "))
				continue
			}
			for _, word := range rest {
				word, _, _ = strings.Cut(word, "=")
				if name, ok := strings.CutPrefix(word, "--"); ok && name != "help" && cmd.Flag(name) == nil {
					t.Errorf("%s: %s has no flag %s", path, cmd.CommandPath(), word)
				}
			}
		}
	}
	if seen < 100 {
		t.Errorf("only %d calls were found in the manual", seen)
	}
}
