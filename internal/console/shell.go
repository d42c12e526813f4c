package console

import (
	"regexp"
	"strings"
)

var exportLine = regexp.MustCompile(`(?m)^export (\w+)='([^']*)'$`)

// ParseExports reads the lines `export KEY='VALUE'` whose values need no escape.
func ParseExports(text string) map[string]string {
	exports := map[string]string{}
	for _, match := range exportLine.FindAllStringSubmatch(text, -1) {
		exports[match[1]] = match[2]
	}
	return exports
}

var plainShellWord = regexp.MustCompile(`^[\w./:-]+$`)

// ShellWord quotes text for a POSIX shell, if it needs that.
func ShellWord(text string) string {
	if plainShellWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
