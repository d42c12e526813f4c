package reads

import (
	"regexp"
	"strings"

	"furrow/internal/core/tree"
	"furrow/internal/terraform/partial"
)

var (
	commentLine = regexp.MustCompile(`(?m)^\s*#.*$`)
	// variable matches a variable, a wildcard, and a field of a format.
	variable = regexp.MustCompile(`\$\w+|[*?]+|%s|\$?\{\w*\}`)
	// expansion matches the innermost ${...} or $(...).
	expansion = regexp.MustCompile(`\$\{[^{}]*\}|\$\([^()]*\)`)
	// joint matches what stands between the steps of a path in a call such as join("..", "conf").
	joint  = regexp.MustCompile(`["']\s*[,/]\s*["']`)
	quoted = regexp.MustCompile(`"[^"\n]*"|'[^'\n]*'`)
	quotes = strings.NewReplacer(`"`, "", `'`, "")
)

// maxNesting is how many expansions inside one another are understood.
const maxNesting = 4

// wordsOf returns whatever may be a path in a script or a command. Variables and wildcards become unknown parts.
// Each way of reading the text adds its words, since it is not known which is right.
func wordsOf(text string) []string {
	text = commentLine.ReplaceAllString(text, "")
	text = variable.ReplaceAllString(text, partial.Unknown)
	var words []string
	for range maxNesting {
		// What is inside an expansion may be a command with paths of its own.
		for _, inner := range expansion.FindAllString(text, -1) {
			words = append(words, split(strings.ReplaceAll(inner[2:], ":-", " "))...)
		}
		text = expansion.ReplaceAllString(text, partial.Unknown)
	}
	words = append(words, split(text)...)
	words = append(words, split(joint.ReplaceAllString(text, "/"))...)
	// A name may have spaces in it.
	for _, phrase := range append(quoted.FindAllString(text, -1), text) {
		if strings.Contains(phrase, " ") && !strings.Contains(phrase, "\n") {
			words = append(words, quotes.Replace(phrase))
		}
	}
	var paths []string
	for _, word := range words {
		if len(word) <= tree.MaxPath {
			paths = append(paths, word)
		}
	}
	return paths
}

func split(text string) []string {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n`;|&<>()[]{},=:\\", r) }
	words := strings.FieldsFunc(quotes.Replace(text), isSeparator)
	for i, word := range words {
		// curl and others take @file.
		words[i] = strings.TrimPrefix(word, "@")
	}
	return words
}
