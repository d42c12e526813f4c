package fault

import (
	"fmt"
	"strings"
)

// Problem is one thing wrong with a document.
type Problem struct {
	// Kind and Name say which document, where several were given.
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
	// Path leads to the field, as in spec, varsFrom, vpc_id. A list index is its decimal text.
	Path    []string `json:"path,omitempty"`
	Message string   `json:"message"`
}

func (p Problem) String() string {
	var parts []string
	if p.Kind != "" {
		parts = append(parts, p.Kind+" "+p.Name)
	}
	if len(p.Path) > 0 {
		parts = append(parts, strings.Join(p.Path, "."))
	}
	return strings.Join(append(parts, p.Message), ": ")
}

// Problems collects everything wrong with some input, so that a user sees it all at once.
type Problems []Problem

// Add records a problem with the field at path.
func (ps *Problems) Add(message string, path ...string) {
	*ps = append(*ps, Problem{Path: path, Message: message})
}

// Check records err, if there is one, as a problem with the field at path.
func (ps *Problems) Check(err error, path ...string) {
	if err != nil {
		ps.Add(Message(err), path...)
	}
}

// Nest records the problems of the value at path.
func (ps *Problems) Nest(inner Problems, path ...string) {
	for _, p := range inner {
		p.Path = append(append([]string{}, path...), p.Path...)
		*ps = append(*ps, p)
	}
}

// In records the problems of one document.
func (ps *Problems) In(kind, name string, inner Problems) {
	for _, p := range inner {
		p.Kind = kind
		p.Name = name
		*ps = append(*ps, p)
	}
}

// Err returns an Invalid error that lists the problems, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return &Error{Code: Invalid, Message: strings.Join(lines, "\n"), Problems: ps}
}

// OneOf returns an error unless value is empty or one of the allowed values.
func OneOf[T ~string](value T, allowed ...T) error {
	names := make([]string, len(allowed))
	for i, a := range allowed {
		if value == "" || value == a {
			return nil
		}
		names[i] = string(a)
	}
	return &Error{Code: Invalid, Message: fmt.Sprintf("%q is unknown; use one of %s", value, strings.Join(names, ", "))}
}
