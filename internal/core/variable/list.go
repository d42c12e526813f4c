package variable

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
)

// MaxDescription is the longest description of a variable or a set, in characters.
const MaxDescription = 512

func checkDescription(name, text string) error {
	if n := utf8.RuneCountInString(text); n > MaxDescription {
		return fault.New(fault.Invalid, "the description of %s has %d characters; the limit is %d", name, n, MaxDescription)
	}
	return nil
}

// Compare orders variables by key, and then by category.
func Compare(a, b Variable) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Category, b.Category))
}

// List is the variables of one workspace or set, in order. No two have the same key and category.
type List []Variable

// Find returns the variable with the ID.
func (l List) Find(id string) (Variable, error) {
	if i := slices.IndexFunc(l, func(v Variable) bool { return v.ID == id }); i >= 0 {
		return l[i], nil
	}
	return Variable{}, fault.New(fault.NotFound, "variable %q not found", id)
}

// Like returns the other variable with v's key and category, or nil.
func (l List) Like(v Variable) *Variable {
	if i := slices.IndexFunc(l, func(other Variable) bool { return other.ID != v.ID && Compare(other, v) == 0 }); i >= 0 {
		return &l[i]
	}
	return nil
}

// Add adds a variable, and returns it as stored. An existing variable with the same key and category is replaced if
// replace is true, and is an error otherwise.
func (l *List) Add(v Variable, replace bool) (Variable, error) {
	v.ID = ident.New("var")
	if twin := l.Like(v); twin != nil && replace {
		v.ID = twin.ID
	}
	return l.put(v)
}

// Edit changes a variable, and returns it as stored. If edit returns an error, nothing changes.
func (l *List) Edit(id string, edit func(*Variable) error) (Variable, error) {
	old, err := l.Find(id)
	if err != nil {
		return old, err
	}
	v := old
	if err := edit(&v); err != nil {
		return Variable{}, err
	}
	if old.Sensitive && !v.Sensitive {
		return Variable{}, fault.New(fault.Invalid,
			"variable %s is sensitive, and cannot be made readable; delete it and add it again", old.Key)
	}
	return l.put(v)
}

// Remove removes a variable, and returns it.
func (l *List) Remove(id string) (Variable, error) {
	v, err := l.Find(id)
	*l = slices.DeleteFunc(*l, func(v Variable) bool { return v.ID == id })
	return v, err
}

func (l *List) put(v Variable) (Variable, error) {
	if err := v.Validate(); err != nil {
		return Variable{}, err
	}
	if l.Like(v) != nil {
		return Variable{}, fault.New(fault.Invalid, "the key %s has already been taken by another %s variable",
			v.Key, v.Category)
	}
	v.VersionID = ident.New("ver")
	*l = append(slices.DeleteFunc(*l, func(old Variable) bool { return old.ID == v.ID }), v)
	slices.SortFunc(*l, Compare)
	return v, nil
}

// Redacted returns the variables as they may be read back.
func (l List) Redacted() List {
	redacted := make(List, len(l))
	for i, v := range l {
		redacted[i] = v.Redacted()
	}
	return redacted
}
