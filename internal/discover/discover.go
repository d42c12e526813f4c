// Package discover reads a checkout, and works out a workspace for each state that its root modules keep.
// It needs no server, runs no engine and changes no file. What it cannot work out, it says in a note.
//
// Unless they say otherwise, paths here are clean, slash-separated, and relative to the top of the checkout.
package discover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/workspace"
)

// Options say what to read, and how the documents name it.
type Options struct {
	// Dir is the checkout, or the part of one whose roots are wanted.
	Dir string
	// RelativeTo is the directory in which the documents will be saved. With it, sources are relative paths.
	RelativeTo string
	// Ref replaces the branch that git sources name.
	Ref string
	// Prefix begins every name.
	Prefix string
	// StateObjects are the names of the objects in the state buckets. They tell which CLI workspaces there are.
	StateObjects []string
}

// Result is what was found in a checkout.
type Result struct {
	// Workspaces are sorted by name.
	Workspaces []*Workspace
	// Notes are all that need a person, those of the workspaces too, sorted by file.
	Notes []Note
	// Roots counts the root modules, Shared the modules that are called, and Examples the examples and tests.
	Roots, Shared, Examples int
	// Sources says, in a sentence, where the documents' code comes from.
	Sources string
}

// Workspace is one state of one root module.
type Workspace struct {
	Name   string
	Labels map[string]string
	Spec   workspace.Spec
	// Withheld says that the document would do harm as it is, and so is printed as a comment.
	Withheld bool
	// Remarks explain the document, and Notes are what a person must see to.
	Remarks []string
	Notes   []Note

	root *module
	env  environment
	// place names the state. It is empty if the checkout does not say.
	place string
	// usualPlace is where the state is by convention, if a cloud block does not name its workspace.
	usualPlace string
	// reads are the other states that the module reads.
	reads []stateRead
}

// Note is something that needs a person.
type Note struct {
	// File may end in a line number, or be a directory.
	File string
	Text string
}

func (n Note) String() string { return n.File + ": " + n.Text }

func notef(file, format string, args ...any) Note {
	return Note{File: file, Text: fmt.Sprintf(format, args...)}
}

func (w *Workspace) note(file, format string, args ...any) {
	w.Notes = append(w.Notes, notef(file, format, args...))
}

// Run reads the checkout. It fails only if that cannot be read, or if its atlantis.yaml or an option is not valid.
func Run(ctx context.Context, options Options) (*Result, error) {
	if err := checkPrefix(options.Prefix); err != nil {
		return nil, err
	}
	origin, err := locate(ctx, options)
	if err != nil {
		return nil, err
	}
	c, err := scan(ctx, origin.top, origin.within)
	if err != nil {
		return nil, err
	}
	projects, err := c.readAtlantis()
	if err != nil {
		return nil, err
	}
	result := &Result{Sources: origin.describe()}
	roots := c.findRoots(projects, result)
	all := c.workspaces(roots, projects, options.StateObjects)
	c.listUnusedFiles(all)
	assignNames(all, options.Prefix)
	withholdSharedStates(all)
	c.chooseEngines(all)
	for _, w := range all {
		w.Labels = labelsOf(w.root.dir, w.env.name)
		w.Spec.Policy = workspace.Observe
		w.Spec.Source = origin.source(w.root.dir)
		w.withholdIfInvalid()
	}
	result.Workspaces = slices.DeleteFunc(slices.Clone(all), func(w *Workspace) bool { return !c.wanted(w.root.dir) })
	slices.SortFunc(result.Workspaces, func(a, b *Workspace) int { return strings.Compare(a.Name, b.Name) })
	linkDependencies(result.Workspaces, all)
	result.Notes = sortedNotes(slices.Concat(origin.notes, c.notes), result.Workspaces)
	return result, nil
}

// withholdIfInvalid keeps one odd file name or setting from making `furrow apply` refuse all the documents.
func (w *Workspace) withholdIfInvalid() {
	for _, problem := range w.Spec.Validate() {
		w.Withheld = true
		w.note(w.root.dir, "spec.%s of %s is not valid: %s. Its document is commented out.",
			strings.Join(problem.Path, "."), w.Name, problem.Message)
	}
}

func sortedNotes(notes []Note, workspaces []*Workspace) []Note {
	for _, w := range workspaces {
		w.Notes = sortedNotes(w.Notes, nil)
		notes = append(notes, w.Notes...)
	}
	slices.SortFunc(notes, func(a, b Note) int {
		return cmp.Or(strings.Compare(a.File, b.File), strings.Compare(a.Text, b.Text))
	})
	return slices.Compact(notes)
}
