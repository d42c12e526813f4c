package unknown

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// names turns made-up names back into the user's.
type names struct {
	prefix string
	// call matches the address of a variable's module.
	call     *regexp.Regexp
	replacer *strings.Replacer
}

func (r *Rewrite) names() names {
	p := r.prefix
	var pairs []string
	// The longest name of a file comes first, since it may end with another.
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	for _, name := range slices.SortedFunc(maps.Keys(r.origins), longestFirst) {
		if strings.Contains(name, p) {
			pairs = append(pairs, name, r.origins[name].name)
		}
	}
	for _, kind := range []string{remoteStateType, tfeOutputsType} {
		for _, mark := range []string{"", routeMark, tableMark} {
			pairs = append(pairs, "local."+p+mark+kind+"_", "data."+kind+".")
		}
	}
	pairs = append(pairs,
		"local."+p+valueMark, "var.",
		`local["`+p+valueMark, `var["`,
		"module."+p+callMark, "var.",
		`module "`+p+callMark, `variable "`,
		p+stubMark, "",
		p+probeMark, "",
	)
	call := regexp.MustCompile(`module\.` + p + callMark + `[^.\s]+\.(var\.)`)
	return names{p, call, strings.NewReplacer(pairs...)}
}

func (n names) restore(text string) string {
	if !strings.Contains(text, n.prefix) {
		return text
	}
	return n.replacer.Replace(n.call.ReplaceAllString(text, "$1"))
}

// LogRestorer makes one engine's output read as if it had run on the user's own files.
type LogRestorer struct {
	names
	origins map[string]origin
	// quoted is the file from which the following lines of text quote.
	quoted *file
}

// LogRestorer returns nil, which changes no line, if r is nil or has changed nothing.
func (r *Rewrite) LogRestorer() *LogRestorer {
	if r == nil || len(r.origins) == 0 {
		return nil
	}
	return &LogRestorer{names: r.names(), origins: r.origins}
}

var (
	placeLine = regexp.MustCompile(`^  on (.+?) line \d+`)
	codeLine  = regexp.MustCompile(`^( *(\d+): )[^\n]*`)
	// valueLine matches the start of a line that says what a reference stood for.
	valueLine = regexp.MustCompile(`^ +│ `)
)

// Line takes a line of text or of JSON. It reports false for one that speaks only of what was made up.
func (l *LogRestorer) Line(line []byte) ([]byte, bool) {
	switch {
	case l == nil:
		return line, true
	case bytes.HasPrefix(line, []byte("{")):
		return l.event(line)
	}
	text := string(line)
	if place := placeLine.FindStringSubmatch(text); place != nil {
		l.quoted = l.origins[place[1]].file
	} else if code := codeLine.FindStringSubmatch(text); code != nil && l.quoted != nil {
		number, _ := strconv.Atoi(code[2])
		return []byte(code[1] + l.quoted.lines(number, 1) + text[len(code[0]):]), true
	} else if strings.TrimSpace(text) == "" {
		l.quoted = nil
	}
	progress := !strings.HasPrefix(text, " ") && strings.Contains(text, "."+l.prefix+probeMark)
	if progress && strings.Contains(text, ": Read") || valueLine.MatchString(text) && l.isPlumbing(text) {
		return nil, false
	}
	return []byte(l.restore(text)), true
}

// isPlumbing reports whether the text names a value that has no counterpart in the user's files.
func (n names) isPlumbing(text string) bool {
	return slices.ContainsFunc([]string{stubMark, tableMark, routeMark, probeMark}, func(mark string) bool {
		return strings.Contains(text, n.prefix+mark)
	})
}

// lines returns some lines of the file, of which the first is number 1.
func (f *file) lines(first, count int) string {
	all := strings.Split(strings.ReplaceAll(string(f.src), "\r\n", "\n"), "\n")
	start := min(max(first-1, 0), len(all))
	return strings.Join(all[start:min(start+count, len(all))], "\n")
}

// fields is a JSON object of which only some fields are looked at.
type fields map[string]json.RawMessage

// field returns the zero value if the field is missing or has another type.
func field[T any](of fields, name string) (value T) {
	_ = json.Unmarshal(of[name], &value)
	return value
}

func (l *LogRestorer) event(line []byte) ([]byte, bool) {
	if !bytes.Contains(line, []byte(l.prefix)) {
		return line, true
	}
	var event fields
	if json.Unmarshal(line, &event) != nil {
		return []byte(l.restore(string(line))), true
	}
	diagnostic := field[fields](event, "diagnostic")
	if diagnostic == nil {
		return []byte(l.restoreJSON(line)), !l.isPlumbing(string(line))
	}
	if snippet := field[fields](diagnostic, "snippet"); snippet != nil {
		l.restoreSnippet(snippet, l.origins[field[string](field[fields](diagnostic, "range"), "filename")].file)
		diagnostic["snippet"] = encodeJSON(snippet)
		event["diagnostic"] = encodeJSON(diagnostic)
	}
	ending := line[len(bytes.TrimRight(line, "\r\n")):]
	return append([]byte(l.restoreJSON(encodeJSON(event))), ending...), true
}

// jsonString matches a string in valid JSON.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// restoreJSON restores each string by itself, since a name may need escaping.
func (n names) restoreJSON(document []byte) string {
	return jsonString.ReplaceAllStringFunc(string(document), func(quoted string) string {
		var text string
		if !strings.Contains(quoted, n.prefix) || json.Unmarshal([]byte(quoted), &text) != nil {
			return quoted
		}
		return string(encodeJSON(n.restore(text)))
	})
}

func (l *LogRestorer) restoreSnippet(snippet fields, from *file) {
	values := field[[]json.RawMessage](snippet, "values")
	values = slices.DeleteFunc(values, func(value json.RawMessage) bool { return l.isPlumbing(string(value)) })
	snippet["values"] = encodeJSON(append([]json.RawMessage{}, values...))
	if from == nil {
		return
	}
	code := field[string](snippet, "code")
	own := from.lines(field[int](snippet, "start_line"), strings.Count(code, "\n")+1)
	snippet["code"] = encodeJSON(own)
	for name, whole := range map[string]int{"highlight_start_offset": 0, "highlight_end_offset": len(own)} {
		before := l.restore(code[:min(max(field[int](snippet, name), 0), len(code))])
		offset := whole
		if l.restore(code) == own && strings.HasPrefix(own, before) {
			offset = len(before)
		}
		snippet[name] = encodeJSON(offset)
	}
}
