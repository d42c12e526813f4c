// Package hclsize bounds HCL before it is lexed, which takes some hundred bytes of memory for each token.
package hclsize

import "fmt"

// MaxTokens is the most words, signs and line breaks in one piece of HCL, those in strings and comments included.
const MaxTokens = 1_000_000

// Check returns an error, to follow the text's name, if src may have more than MaxTokens.
func Check(src []byte) error {
	var tokens int
	var inWord bool
	for _, c := range src {
		letter := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if c != ' ' && c != '\t' && (!letter || !inWord) {
			tokens++
		}
		inWord = letter
	}
	if tokens > MaxTokens {
		return fmt.Errorf("has more than the limit of %d words and signs", MaxTokens)
	}
	return nil
}
