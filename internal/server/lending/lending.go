// Package lending decides who may name Secrets, Profiles, classes and outputs in a spec.
package lending

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/repository"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// UsesOf returns all that a spec names outside its own workspace. The rules of lending are in package inputs.
func UsesOf(spec workspace.Spec) (uses []inputs.Use) {
	for _, ref := range spec.AllRefs() {
		if ref.Secret != "" {
			uses = append(uses, inputs.Use{Kind: protocol.KindSecret, Name: ref.Secret, Part: ref.Key})
		} else {
			uses = append(uses, inputs.Use{Kind: protocol.KindWorkspace, Name: ref.Workspace, Part: ref.Output})
		}
	}
	for _, name := range spec.DependsOn {
		uses = append(uses, inputs.Use{Kind: protocol.KindWorkspace, Name: name})
	}
	for _, name := range spec.Profiles {
		uses = append(uses, inputs.Use{Kind: protocol.KindProfile, Name: name})
	}
	if spec.SourceSecret != "" {
		repository, _, _ := strings.Cut(spec.Source, "?")
		uses = append(uses, inputs.Use{Kind: protocol.KindSecret, Name: spec.SourceSecret, Part: "sent to " + repository})
	}
	if address, err := source.Parse(spec.Source); err == nil && address.OnWorker() {
		uses = append(uses, inputs.Use{Kind: inputs.KindWorkerPath, Name: address.URL})
	}
	if class := spec.ClassName(); class != workspace.DefaultClass {
		uses = append(uses, inputs.Use{Kind: inputs.KindClass, Name: class})
	}
	return uses
}

// OwnURL returns the use that a followed document may always make: that of the Repository's own path on a worker.
func OwnURL(repo repository.Spec, spec workspace.Spec) []inputs.Use {
	address, _ := source.Parse(spec.Source) // A workspace may have no source.
	if address.URL != repo.Address().URL {
		return nil
	}
	return []inputs.Use{{Kind: inputs.KindWorkerPath, Name: address.URL}}
}

// Lender decides whether a caller may name what the specs of one request name.
type Lender struct {
	tx     *store.Tx
	caller access.Caller
	orgID  string
	// drafted has the request's workspaces by name. They are not saved yet, and may name each other.
	drafted map[string]*workspace.Workspace
}

// New returns the Lender for a request that declares these workspaces.
func New(tx *store.Tx, c access.Caller, orgID string, declared []*workspace.Workspace) *Lender {
	l := &Lender{tx: tx, caller: c, orgID: orgID, drafted: map[string]*workspace.Workspace{}}
	for _, ws := range declared {
		l.drafted[ws.Name] = ws
	}
	return l
}

func (l *Lender) orgScope() access.Scope { return access.Scope{Org: l.orgID} }

// Authorise returns an error unless the caller may name all that the workspace's spec names. What it had before may
// stay, whoever applies it. Authorise records in the workspace what is only borrowed.
func (l *Lender) Authorise(ws *workspace.Workspace, had []inputs.Use) error {
	if l.caller.Can(access.Admin, l.orgScope()) {
		ws.ProjectScopedRefs = nil
		ws.PlainOnly = nil
		ws.OutputLoans = nil
		return nil
	}
	borrowed := map[string]string{}
	maps.Copy(borrowed, ws.ProjectScopedRefs)
	for _, use := range UsesOf(ws.Spec) {
		isNew := !slices.Contains(had, use)
		_, wasBorrowed := borrowed[use.Key()]
		if !isNew && !wasBorrowed {
			continue
		}
		refusal, err := l.borrow(ws, use, borrowed)
		if err != nil {
			return err
		}
		if refusal != "" && isNew {
			return fault.New(fault.Forbidden, "workspace %s: %s", ws.Name, refusal)
		}
	}
	ws.ProjectScopedRefs = borrowed
	if err := l.recordOutputLoans(ws, had); err != nil {
		return err
	}
	return l.limitToPlainOutputs(ws, had)
}

// borrow records a use, or says why it is refused. What is missing and what is hidden get the same words.
func (l *Lender) borrow(ws *workspace.Workspace, use inputs.Use, borrowed map[string]string) (string, error) {
	switch use.Kind {
	case inputs.KindWorkerPath:
		return "its source is a path on a worker, which only an admin of the organization may name; " +
			"use the repository's https or ssh address, or ask an admin to apply this document", nil
	case protocol.KindWorkspace:
		return l.borrowOutputs(use, borrowed)
	case inputs.KindClass:
		return l.borrowClass(ws, use, borrowed)
	}
	return l.borrowDocument(ws, use, borrowed)
}

func (l *Lender) borrowOutputs(use inputs.Use, borrowed map[string]string) (refusal string, err error) {
	if l.caller.Can(access.ReadOutputs, l.orgScope()) {
		delete(borrowed, use.Key())
		return "", nil
	}
	found, err := l.workspacesNamed([]string{use.Name})
	if err != nil {
		return "", err
	}
	upstream := found[use.Name]
	if upstream == nil || !l.caller.Can(access.ReadOutputs, upstream.Scope()) {
		return fmt.Sprintf("there is no workspace %s that %s may read; declare it too, or ask for access to its outputs",
			use.Name, l.caller.Name), nil
	}
	borrowed[use.Key()] = upstream.ID
	return "", nil
}

const notLent = " lent to its project; an admin of the organization can add the project to spec.projects there, " +
	"or apply this document"

func (l *Lender) borrowDocument(
	ws *workspace.Workspace, use inputs.Use, borrowed map[string]string,
) (refusal string, err error) {
	doc, err := usecase.Optional(l.tx.Document(l.orgID, use.Kind, use.Name))
	if err != nil {
		return "", fmt.Errorf("read the %s: %w", use.Kind, err)
	}
	if doc == nil || !slices.Contains(doc.Spec.ProjectIDs, ws.ProjectID) {
		return fmt.Sprintf("no %s %s is", use.Kind, use.Name) + notLent, nil
	}
	borrowed[use.Key()] = doc.ID
	return "", nil
}

// borrowClass demands that every default Profile of the class is lent.
func (l *Lender) borrowClass(
	ws *workspace.Workspace, use inputs.Use, borrowed map[string]string,
) (refusal string, err error) {
	profiles, err := l.tx.DefaultProfiles(l.orgID, use.Name)
	if err != nil {
		return "", fmt.Errorf("read the default Profiles: %w", err)
	}
	withheld := func(doc *store.Document) bool { return !slices.Contains(doc.Spec.ProjectIDs, ws.ProjectID) }
	if len(profiles) == 0 || slices.ContainsFunc(profiles, withheld) {
		return "the Profiles of class " + use.Name + " are not" + notLent, nil
	}
	for _, doc := range profiles {
		borrowed[inputs.Use{Kind: doc.Kind, Name: doc.Name}.Key()] = doc.ID
	}
	// The class itself is recorded too, since it may be given more default Profiles later.
	borrowed[use.Key()] = use.Name
	return "", nil
}

// workspacesNamed returns, by name, the workspaces as they will be once the request is saved.
func (l *Lender) workspacesNamed(names []string) (map[string]*workspace.Workspace, error) {
	stored, err := l.tx.WorkspacesNamed(l.orgID, names)
	if err != nil {
		return nil, fmt.Errorf("find the upstreams: %w", err)
	}
	found := map[string]*workspace.Workspace{}
	for _, ws := range stored {
		found[ws.Name] = ws
	}
	for _, name := range names {
		if ws := l.drafted[name]; ws != nil {
			found[name] = ws
		}
	}
	return found, nil
}

// limitToPlainOutputs records which outputs a workspace may use only while they are not sensitive: those
// that were named by someone who cannot read sensitive ones, until someone who can applies the document.
func (l *Lender) limitToPlainOutputs(ws *workspace.Workspace, oldUses []inputs.Use) error {
	byName, err := l.workspacesNamed(ws.Spec.Upstreams())
	if err != nil {
		return err
	}
	limited := workspace.PlainOnly{}
	for _, ref := range ws.Spec.AllRefs() {
		if ref.Secret != "" || l.caller.Can(access.RevealOutputs, l.orgScope()) {
			continue
		}
		up := byName[ref.Workspace]
		if up != nil && (up.SharesWith(ws) || l.caller.Can(access.RevealOutputs, up.Scope())) {
			continue
		}
		had := slices.Contains(oldUses, inputs.Use{Kind: protocol.KindWorkspace, Name: ref.Workspace, Part: ref.Output})
		if had && !ws.PlainOnly.Has(ref.Workspace, ref.Output) {
			continue
		}
		if !had && up != nil && up.Outputs[ref.Output].Sensitive {
			return fault.New(fault.Forbidden, "workspace %[1]s: output %[2]s of workspace %[3]s is sensitive, and "+
				"naming it needs plan access to %[3]s; have someone with that apply this document, "+
				"or have its admin run `furrow state share %[3]s --add %[1]s`", ws.Name, ref.Output, up.Name)
		}
		limited.Add(ref.Workspace, ref.Output)
	}
	ws.PlainOnly = limited
	return nil
}
