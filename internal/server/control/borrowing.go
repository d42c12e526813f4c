package control

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// A workspace's code can read all that its spec names. So an admin of the organization may name
// anything, and anyone else only borrows: Profiles and Secrets that are lent to the workspace's
// project, and the outputs of workspaces that they may read. What is already named may stay.

// use is one thing that a spec names. The part is a key or an output, or where a Secret is sent.
type use struct {
	kind       protocol.Kind
	name, part string
}

// These are named as documents are, but are none.
const (
	kindClass protocol.Kind = "Class"
	// kindWorkerPath is a repository on a worker's own disk. It is never lent.
	kindWorkerPath protocol.Kind = "WorkerPath"
)

func (u use) key() string { return string(u.kind) + "/" + u.name }

func usesOf(spec workspace.Spec) (uses []use) {
	for _, ref := range spec.AllRefs() {
		if ref.Secret != "" {
			uses = append(uses, use{protocol.KindSecret, ref.Secret, ref.Key})
		} else {
			uses = append(uses, use{protocol.KindWorkspace, ref.Workspace, ref.Output})
		}
	}
	for _, name := range spec.DependsOn {
		uses = append(uses, use{kind: protocol.KindWorkspace, name: name})
	}
	for _, name := range spec.Profiles {
		uses = append(uses, use{kind: protocol.KindProfile, name: name})
	}
	if spec.SourceSecret != "" {
		repository, _, _ := strings.Cut(spec.Source, "?")
		uses = append(uses, use{protocol.KindSecret, spec.SourceSecret, "sent to " + repository})
	}
	if address, err := source.Parse(spec.Source); err == nil && address.OnWorker() {
		uses = append(uses, use{kind: kindWorkerPath, name: address.URL})
	}
	if class := spec.ClassName(); class != workspace.DefaultClass {
		uses = append(uses, use{kind: kindClass, name: class})
	}
	return uses
}

// borrower is a workspace that an apply declares, with what its spec named before.
type borrower struct {
	ws  *workspace.Workspace
	had []use
}

// checkBorrowing runs once all the request's workspaces exist, so that they may name each other.
func (b *batch) checkBorrowing() error {
	for _, one := range b.borrowers {
		ws := one.ws
		if b.caller.Can(access.Admin, b.orgScope()) {
			ws.Borrowed, ws.PlainOnly = nil, nil
			continue
		}
		borrowed := map[string]string{}
		maps.Copy(borrowed, ws.Borrowed)
		for _, u := range usesOf(ws.Spec) {
			had := slices.Contains(one.had, u)
			if _, was := borrowed[u.key()]; had && !was {
				continue
			}
			refusal, err := b.borrow(ws, u, borrowed)
			if err != nil {
				return err
			}
			if refusal != "" && !had {
				return fault.New(fault.Forbidden, "workspace %s: %s", ws.Name, refusal)
			}
		}
		ws.Borrowed = borrowed
		if err := b.limitToPlainOutputs(one); err != nil {
			return err
		}
	}
	return nil
}

// borrow records a use, or says why it is refused. What is missing and what is hidden get the same words.
func (b *batch) borrow(ws *workspace.Workspace, u use, borrowed map[string]string) (refusal string, err error) {
	if u.kind == kindWorkerPath {
		return "its source is a path on a worker, which only an admin of the organization may name; " +
			"use the repository's https or ssh address, or ask an admin to apply this document", nil
	}
	if u.kind == protocol.KindWorkspace {
		found, err := b.tx.WorkspacesNamed(b.orgID, []string{u.name})
		switch {
		case b.caller.Can(access.ReadOutputs, b.orgScope()):
			delete(borrowed, u.key())
		case len(found) > 0 && b.caller.Can(access.ReadOutputs, found[0].Scope()):
			borrowed[u.key()] = found[0].ID
		default:
			refusal = fmt.Sprintf("there is no workspace %s that %s may read; declare it too, or ask for access to its outputs", u.name, b.caller.Name)
		}
		return refusal, err
	}
	var docs []*store.Document
	if u.kind == kindClass {
		docs, err = b.tx.DefaultProfiles(b.orgID, u.name)
	} else if doc, findErr := optional(b.tx.Document(b.orgID, u.kind, u.name)); doc != nil {
		docs = append(docs, doc)
	} else {
		err = findErr
	}
	if len(docs) == 0 || slices.ContainsFunc(docs, func(doc *store.Document) bool { return !slices.Contains(doc.Spec.ProjectIDs, ws.ProjectID) }) {
		what := fmt.Sprintf("no %s %s is", u.kind, u.name)
		if u.kind == kindClass {
			what = "the Profiles of class " + u.name + " are not"
		}
		return what + " lent to its project; an admin of the organization can add the project to spec.projects there, or apply this document", err
	}
	for _, doc := range docs {
		borrowed[use{kind: doc.Kind, name: doc.Name}.key()] = doc.ID
	}
	if u.kind == kindClass {
		// It may be given more default Profiles later.
		borrowed[u.key()] = u.name
	}
	return "", err
}

// withdrawn reports whether the workspace only borrowed a Profile or a Secret, or its class, and its project is not lent that now.
func (l *loader) withdrawn(doc *store.Document) bool {
	_, borrowed := l.ws.Borrowed[use{kind: doc.Kind, name: doc.Name}.key()]
	if profile := doc.Spec.Profile; profile != nil && !borrowed {
		_, borrowed = l.ws.Borrowed[use{kind: kindClass, name: profile.DefaultFor}.key()]
	}
	return borrowed && !slices.Contains(doc.Spec.ProjectIDs, l.ws.ProjectID)
}

// impostor reports whether a workspace of another project has taken the name of one whose outputs were borrowed.
func (l *loader) impostor(upstream *workspace.Workspace) bool {
	id, borrowed := l.ws.Borrowed[use{kind: protocol.KindWorkspace, name: upstream.Name}.key()]
	return borrowed && id != upstream.ID && upstream.ProjectID != l.ws.ProjectID
}

// nameOf names another workspace in this one's status, which all who may read this one see.
func (u *unit) nameOf(other *workspace.Workspace) string {
	if other.ProjectID != u.ws.ProjectID {
		return "(one in another project)"
	}
	return other.Name
}
