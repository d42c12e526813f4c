package previewreport

import (
	"cmp"
	"html"
	"net/url"
	"regexp"
	"strings"

	"furrow/internal/console"
)

// Forges find mentions, references, emoji and links in a comment's text after they have parsed its Markdown, so a
// backslash does not stop them. They all leave code alone. So a user's text reaches a comment only through this file,
// which puts everything but plain words into code.

// manyBackticks matches a run that is too long to quote. GitHub's parser gives up on a code span of over 80.
var manyBackticks = regexp.MustCompile("(`{16})`+")

// oneLine returns text as one printable line that can be quoted.
func oneLine(text string) string {
	return manyBackticks.ReplaceAllString(console.OneLine(text), "$1…")
}

// clip is oneLine, with at most so many characters.
func clip(text string, most int) string {
	line := []rune(oneLine(text))
	if len(line) > most {
		return string(line[:most-1]) + "…"
	}
	return string(line)
}

// backticks returns a run of at least so many backticks that is longer than any in the text.
func backticks(text string, least int) string {
	run := 0
	for _, r := range text {
		if r != '`' {
			run = 0
			continue
		}
		run++
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// codeSpan returns one printable line as inline code.
func codeSpan(line string) string {
	line = cmp.Or(strings.TrimSpace(line), `""`)
	ticks := backticks(line, 1)
	if len(ticks) > 1 {
		line = " " + line + " "
	}
	return ticks + line + ticks
}

// codeTag is codeSpan for a place where only HTML is read.
func codeTag(line string) string { return "<code>" + html.EscapeString(line) + "</code>" }

// inCell makes inline Markdown fit for a table, where a pipe ends the cell even within code.
func inCell(markdown string) string { return strings.ReplaceAll(markdown, "|", `\|`) }

var (
	// A token is a phrase in backticks, as Furrow's messages quote commands, or else a word.
	token     = regexp.MustCompile("`[^`]+`[.,;:]?(?: |$)|[^ ]+")
	quoted    = regexp.MustCompile("^`([^`]+)`([.,;:]?)$")
	plainWord = regexp.MustCompile(`^\(?([A-Za-z]+(['-][A-Za-z]+)*|[0-9]{1,6})\)?[.,;:]?$`)
	// A forge may take such a word for a commit.
	hexWord = regexp.MustCompile(`(?i)^\(?[a-f]{7,}\b`)
)

// prose returns one printable line of a message, with every word that a forge might act on as code. The result must not
// begin a line, where a number and a full stop would begin a list.
func prose(line string) string {
	var words []string
	for _, word := range token.FindAllString(line, -1) {
		word = strings.TrimSuffix(word, " ")
		parts := quoted.FindStringSubmatch(word)
		last := len(word) - 1
		switch {
		case parts != nil:
			word = codeSpan(parts[1]) + parts[2]
		case plainWord.MatchString(word) && !hexWord.MatchString(word):
		case last > 0 && strings.Contains(".,;:", word[last:]):
			word = codeSpan(word[:last]) + word[last:]
		default:
			word = codeSpan(word)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// codeBlock returns printable lines in a fence. No line may begin with a user's text: GitLab looks for quick actions
// and for the end of a fence at the start of a line, by rules of its own.
func codeBlock(language string, lines []string) string {
	body := strings.Join(lines, "\n")
	fence := backticks(body, 3)
	return fence + language + "\n" + body + "\n" + fence
}

// maxURL is the longest address that is linked to.
const maxURL = 500

var urlEscaper = strings.NewReplacer(
	" ", "%20", "(", "%28", ")", "%29", "<", "%3C", ">", "%3E", "`", "%60", "|", "%7C", `\`, "%5C", `"`, "%22",
)

// link returns a label, which is Markdown already, as a link. Without an http or https address, it is only the label.
func link(label, address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || len(address) > maxURL ||
		console.OneLine(address) != address {
		return label
	}
	return "[" + label + "](" + urlEscaper.Replace(address) + ")"
}
