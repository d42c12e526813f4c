package web

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// sentence makes an error's message stand alone.
func sentence(message string) string {
	if message == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(message)
	if !strings.ContainsAny(message[len(message)-1:], ".?!") {
		message += "."
	}
	return string(unicode.ToUpper(first)) + message[size:]
}

// clip cuts text to about limit bytes, between characters, and marks the cut.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}

func number(n int) string { return humanize.Comma(int64(n)) }

// counted returns a number with its noun, whose plural ends in s.
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}
