// Package mask hides secrets by value in text, log lines and JSON.
package mask

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// Placeholder stands where a secret was.
	Placeholder = "(sensitive)"
	// MinLength is the fewest characters that a masked value has. Hiding shorter ones
	// would garble the text around them, and the gaps would give them away.
	MinLength = 4
)

// Masker hides a fixed set of secrets. It is safe for concurrent use, and a nil Masker hides nothing.
type Masker struct {
	// spellings holds every way to write the secrets, by first bytes and longest first.
	spellings map[string][]string
	// openers has a bit for the first two bytes of each spelling, which spares most map look-ups.
	openers [1 << 16 / 64]uint64
	// placeholder is Placeholder, unless there is no room for that.
	placeholder string
}

// New returns a Masker for the secrets, for each line of those that have several,
// and for their quoted spellings.
func New(secrets []string) *Masker {
	all := map[string]bool{}
	for _, secret := range secrets {
		for _, part := range parts(secret) {
			// Twice, because a value put through jsonencode is quoted again when it is printed.
			for _, once := range spellings(part) {
				for _, twice := range spellings(once) {
					all[twice] = true
				}
			}
		}
	}
	if len(all) == 0 {
		return nil
	}
	m := &Masker{spellings: map[string][]string{}, placeholder: Placeholder}
	for s := range all {
		m.spellings[s[:MinLength]] = append(m.spellings[s[:MinLength]], s)
		word, bit := opener(s)
		m.openers[word] |= bit
	}
	for _, group := range m.spellings {
		slices.SortFunc(group, func(a, b string) int { return len(b) - len(a) })
	}
	return m
}

func opener(s string) (word int, bit uint64) {
	n := int(s[0])<<8 | int(s[1])
	return n / 64, 1 << (n % 64)
}

// parts returns a secret and its lines, which the engines print one by one with their own indentation.
func parts(secret string) []string {
	all := []string{secret}
	for line := range strings.Lines(secret) {
		all = append(all, strings.TrimSpace(line))
	}
	return slices.DeleteFunc(slices.Compact(all), func(s string) bool {
		return utf8.RuneCountInString(s) < MinLength || strings.TrimSpace(s) == ""
	})
}

// spellings returns s as it is, and as it stands between the quotes of JSON, HCL and Go.
func spellings(s string) []string {
	all := []string{s, hclEscaped(s)}
	for _, quoted := range []string{jsonQuoted(s, true), jsonQuoted(s, false), strconv.Quote(s)} {
		all = append(all, quoted[1:len(quoted)-1])
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func jsonQuoted(s string, escapeHTML bool) string {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(s) // A string always encodes.
	return strings.TrimSuffix(b.String(), "\n")
}

var hclEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "${", "$${", "%{", "%%{")

func hclEscaped(s string) string {
	var b strings.Builder
	for _, r := range hclEscapes.Replace(s) {
		switch {
		case unicode.IsPrint(r):
			b.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			fmt.Fprintf(&b, `\U%08x`, r)
		}
	}
	return b.String()
}

// find returns the bounds of the first secret that starts at or after from, or -1 twice.
func (m *Masker) find(s string, from int) (start, end int) {
	if m == nil {
		return -1, -1
	}
	for i := from; i+MinLength <= len(s); i++ {
		if word, bit := opener(s[i:]); m.openers[word]&bit == 0 {
			continue
		}
		for _, spelling := range m.spellings[s[i:i+MinLength]] {
			if strings.HasPrefix(s[i:], spelling) {
				return i, i + len(spelling)
			}
		}
	}
	return -1, -1
}

// In reports whether s holds a secret.
func (m *Masker) In(s string) bool {
	start, _ := m.find(s, 0)
	return start >= 0
}

// Text returns s with Placeholder for each secret. Secrets that overlap share one, so no part of either shows.
func (m *Masker) Text(s string) string {
	start, end := m.find(s, 0)
	if start < 0 {
		return s
	}
	var b strings.Builder
	done := 0
	for ; start >= 0; start, end = m.find(s, start+1) {
		if start >= done {
			b.WriteString(s[done:start])
			b.WriteString(m.placeholder)
		}
		done = max(done, end)
	}
	b.WriteString(s[done:])
	return b.String()
}
