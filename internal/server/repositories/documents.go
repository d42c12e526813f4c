package repositories

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/applyset"
	"furrow/internal/core/document"
	"furrow/internal/core/fault"
	"furrow/internal/core/source"
	"furrow/internal/core/tree"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Documents are the documents of a tree, as a Repository would apply them.
type Documents struct {
	// Request prunes. Each workspace in it whose code is the tree itself has Spec.RunsFollowedCommit.
	Request protocol.ApplyRequest
	// Warnings are what was passed over, or may not be meant, each as FILE:LINE: text.
	Warnings []string

	bundle *manifest.Bundle
}

// Locate rewrites a refusal of the request as FILE:LINE: cause lines.
func (d *Documents) Locate(err error) error { return d.bundle.Locate(err) }

// ReadDocuments reads the documents of any tree as the Repository would apply them, and changes nothing. ref is the
// full name of the branch that it follows. What is wrong with the tree is a fault.Error that names files and lines.
// Whether the Repository may touch each workspace is decided by the apply, with the rights that CallerFor gives.
func ReadDocuments(repo *store.Document, t tree.Tree, ref string) (*Documents, error) {
	spec := repo.Spec.Repository
	bundle, err := manifest.LoadCommit(t, spec.Directory(), repo.Name)
	if err != nil {
		return nil, err
	}
	directory := applyset.Origin{Set: spec.ApplySet()}
	d := &Documents{Warnings: slices.Concat(bundle.Skipped, bundle.Warnings), bundle: bundle}
	d.Request = protocol.ApplyRequest{Prune: true, Set: cmp.Or(manifest.AppSet(bundle.App), directory.Set)}
	d.Request.Translated = bundle.Documents.Translated
	for _, place := range bundle.Places {
		d.Request.Origins = append(d.Request.Origins, place.Origin(directory, d.Request.Set))
	}
	var problems fault.Problems
	others := 0
	for _, doc := range bundle.Documents.All() {
		itself := doc.Kind == protocol.KindRepository && doc.Metadata.Name == repo.Name
		if refusal := refusalOf(repo, doc, itself); refusal != "" {
			problems = append(problems, fault.Problem{Kind: string(doc.Kind), Name: doc.Metadata.Name, Message: refusal})
		}
		if !itself {
			others++
			// A uid and a generation, as `furrow get` prints them, would let a commit edit what another set owns.
			d.Request.Add(doc.Kind, protocol.Metadata{Name: doc.Metadata.Name, Labels: doc.Metadata.Labels}, doc.Spec)
		}
	}
	if err := problems.Err(); err != nil {
		return nil, d.Locate(err)
	}
	if others == 0 {
		return nil, fault.New(fault.Invalid, "%s: no documents to apply but the Repository's own", spec.Directory())
	}
	for _, own := range d.Workspaces() {
		pinToCommit(repo, ref, own)
	}
	return d, nil
}

// refusalOf says why a Repository may not apply a document, whatever the server holds, or returns "".
func refusalOf(repo *store.Document, doc protocol.Document, itself bool) string {
	switch {
	case itself && usecase.SameJSON(doc.Spec, document.Spec(*repo.Spec.Repository)) &&
		maps.Equal(doc.Metadata.Labels, repo.Labels):
		return ""
	case itself:
		return "a commit cannot change the Repository that follows it; an admin can `furrow apply` this file"
	case doc.Type.Scope != document.InProject && repo.Spec.TeamID == "":
		return fmt.Sprintf("Repository %s has no team, so it applies only Workspaces and Stacks; "+
			"move this %s to another directory and `furrow apply` it, or give the Repository a team", repo.Name, doc.Kind)
	}
	return ""
}

// Workspaces returns the spec of each workspace by its name, those of stacks included.
func (d *Documents) Workspaces() map[string]*workspace.Spec {
	specs := map[string]*workspace.Spec{}
	for i, doc := range d.Request.Workspaces {
		specs[doc.Metadata.Name] = &d.Request.Workspaces[i].Spec
	}
	for _, stack := range d.Request.Stacks {
		for i, child := range stack.Spec.Workspaces {
			specs[child.Name] = &stack.Spec.Workspaces[i].Spec
		}
	}
	return specs
}

// pinToCommit treats a source that spells out the followed branch as a ./dir is treated. If it were fetched by itself,
// a commit's code could run before that commit's documents, or although they are refused.
func pinToCommit(repo *store.Document, ref string, spec *workspace.Spec) {
	address, _ := source.Parse(spec.Source) // A workspace may have no source.
	names := []string{repo.Spec.Repository.Branch}
	if ref != "" {
		names = append(names, ref, strings.TrimPrefix(ref, "refs/heads/"))
	}
	if repo.Spec.Repository.Holds(address) && slices.Contains(names, address.Ref) {
		spec.Upload = &workspace.Upload{Repository: repo.Name, Subdir: address.Subdir}
	}
}
