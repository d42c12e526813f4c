package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/moby/patternmatcher"

	"furrow/internal/manifest/filesys"
	"furrow/internal/manifest/node"
)

var localState = regexp.MustCompile(`\.tfstate(\.d|(\.[0-9]+)?\.backup|\.lock\.info)?$`)

// LocalOnly reports whether a name is that of something which git or the engine keeps beside a module.
func LocalOnly(name string) bool {
	return name == ".git" || name == ".terraform" || localState.MatchString(name)
}

// ignoreFiles holds the rules of each directory's .terraformignore.
type ignoreFiles map[string]*patternmatcher.PatternMatcher

func readIgnoreFiles(dirs []string) (ignoreFiles, error) {
	files := ignoreFiles{}
	for _, dir := range dirs {
		const name = ".terraformignore"
		data, err := filesys.ReadFile(filesys.Disk{}, filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%s %w", name, err)
		}
		var report node.Report
		text, _ := report.DecodeText(name, data)
		var patterns []string
		for i, line := range strings.Split(text, "\n") {
			line = strings.TrimSpace(line)
			if line == "" || line[0] == '#' {
				continue
			}
			patterns = append(patterns, ignorePattern(line))
			if !validPattern(patterns[len(patterns)-1]) {
				report.ErrorAt(node.Pos{File: name, Line: i + 1},
					"the pattern is malformed; close its brackets, or escape them with \\")
			}
		}
		if err := report.Err(); err != nil {
			return nil, err
		}
		files[dir], err = patternmatcher.New(patterns)
		if err != nil {
			return nil, fmt.Errorf("compile the ignore patterns of %s: %w", dir, err)
		}
	}
	return files, nil
}

// ignorePattern rewrites a rule as the engines read it: it matches at any depth unless
// it starts with a slash, and only within a directory if it ends with one.
func ignorePattern(rule string) string {
	rule, negated := strings.CutPrefix(rule, "!")
	if strings.HasSuffix(rule, "/") {
		rule += "*"
	}
	rule, anchored := strings.CutPrefix(rule, "/")
	if !anchored {
		rule = "**/" + rule
	}
	if negated {
		return "!" + rule
	}
	return rule
}

// validPattern reports whether a pattern compiles. It tries a match, because the library compiles only on first use.
func validPattern(pattern string) bool {
	m, err := patternmatcher.New([]string{strings.TrimPrefix(pattern, "!")})
	if err == nil {
		_, err = m.MatchesOrParentMatches("file")
	}
	return err == nil
}

func (files ignoreFiles) excludes(path string, isDir bool) bool {
	for dir, rules := range files {
		// A later rule may bring back something beneath an ignored directory.
		if !within(dir, path) || isDir && rules.Exclusions() {
			continue
		}
		if matched, _ := rules.MatchesOrParentMatches(relative(dir, path)); matched { // the patterns are valid
			return true
		}
	}
	return false
}
