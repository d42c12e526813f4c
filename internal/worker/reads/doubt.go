package reads

import (
	"regexp"
	"slices"

	"furrow/internal/terraform/partial"
)

const (
	// fileCommand is a shell's way of looking for a file, up to the file's name.
	fileCommand = `(?m)(?:\b(?:cat|cd|cp|find|head|ls|source|stat|tail)|(?:\[|\btest) +(?:! +)?-[deLfrsx]|[^<]<|` +
		`(?:^|[;&|]|\bdo|\bthen)\s*\.) +(?:-\w+ +)*["']?`
	// computed begins a word that comes from a value which is not known, or from the output of a command.
	computed = `(?:` + partial.Unknown + "|(?:\\$\\(|`)\\s*(\\w+))"
)

var (
	computedOperand = regexp.MustCompile(fileCommand + computed)
	variableOperand = regexp.MustCompile(fileCommand + `\$\{?(\w+)`)
	computedSetting = regexp.MustCompile(`\b(\w+)=["']?` + computed)
	readSetting     = regexp.MustCompile(`\bread +(?:-\w+ +)*(\w+)`)
	// plainCommands print a path that is made from their own words, or one outside the tree.
	plainCommands = []string{"dirname", "pwd", "cd", "realpath", "readlink", "mktemp", "which", "command", "git"}
)

// looksAnywhere reports whether some shell code looks for a file by a path of which not even the start is written
// down. Such a file may be added anywhere, and a failed attempt to open it is not seen.
func looksAnywhere(code string) bool {
	code = commentLine.ReplaceAllString(code, "")
	for _, match := range computedOperand.FindAllStringSubmatch(code, -1) {
		if !slices.Contains(plainCommands, match[1]) {
			return true
		}
	}
	unknown := map[string]bool{}
	for _, match := range computedSetting.FindAllStringSubmatch(code, -1) {
		unknown[match[1]] = unknown[match[1]] || !slices.Contains(plainCommands, match[2])
	}
	for _, match := range readSetting.FindAllStringSubmatch(code, -1) {
		unknown[match[1]] = true
	}
	return slices.ContainsFunc(variableOperand.FindAllStringSubmatch(code, -1), func(match []string) bool {
		return unknown[match[1]]
	})
}
