package documents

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
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

func usesOf(spec workspace.Spec) (uses []inputs.Use) {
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

// borrower is a workspace that an apply declares, with what its spec named before.
type borrower struct {
	ws  *workspace.Workspace
	had []inputs.Use
}

// checkBorrowing runs once all the request's workspaces exist, so that they may name each other.
func (b *Batch) checkBorrowing() error {
	for _, one := range b.borrowers {
		ws := one.ws
		if b.caller.Can(access.Admin, b.orgScope()) {
			ws.ProjectScopedRefs = nil
			ws.PlainOnly = nil
			continue
		}
		borrowed := map[string]string{}
		maps.Copy(borrowed, ws.ProjectScopedRefs)
		for _, u := range usesOf(ws.Spec) {
			had := slices.Contains(one.had, u)
			if _, was := borrowed[u.Key()]; had && !was {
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
		ws.ProjectScopedRefs = borrowed
		if err := b.limitToPlainOutputs(one); err != nil {
			return err
		}
	}
	return nil
}

// borrow records a use, or says why it is refused. What is missing and what is hidden get the same words.
func (b *Batch) borrow(ws *workspace.Workspace, u inputs.Use, borrowed map[string]string) (refusal string, err error) {
	if u.Kind == inputs.KindWorkerPath {
		return "its source is a path on a worker, which only an admin of the organization may name; " +
			"use the repository's https or ssh address, or ask an admin to apply this document", nil
	}
	if u.Kind == protocol.KindWorkspace {
		found, err := b.Tx.WorkspacesNamed(b.OrgID, []string{u.Name})
		switch {
		case b.caller.Can(access.ReadOutputs, b.orgScope()):
			delete(borrowed, u.Key())
		case len(found) > 0 && b.caller.Can(access.ReadOutputs, found[0].Scope()):
			borrowed[u.Key()] = found[0].ID
		default:
			refusal = fmt.Sprintf("there is no workspace %s that %s may read; declare it too, or ask for access to its outputs",
				u.Name, b.caller.Name)
		}
		return refusal, err
	}
	var docs []*store.Document
	if u.Kind == inputs.KindClass {
		docs, err = b.Tx.DefaultProfiles(b.OrgID, u.Name)
	} else if doc, findErr := usecase.Optional(b.Tx.Document(b.OrgID, u.Kind, u.Name)); doc != nil {
		docs = append(docs, doc)
	} else {
		err = findErr
	}
	if len(docs) == 0 || slices.ContainsFunc(docs, func(doc *store.Document) bool {
		return !slices.Contains(doc.Spec.ProjectIDs, ws.ProjectID)
	}) {
		what := fmt.Sprintf("no %s %s is", u.Kind, u.Name)
		if u.Kind == inputs.KindClass {
			what = "the Profiles of class " + u.Name + " are not"
		}
		return what + " lent to its project; an admin of the organization can add the project to spec.projects there, " +
			"or apply this document", err
	}
	for _, doc := range docs {
		borrowed[inputs.Use{Kind: doc.Kind, Name: doc.Name}.Key()] = doc.ID
	}
	if u.Kind == inputs.KindClass {
		// It may be given more default Profiles later.
		borrowed[u.Key()] = u.Name
	}
	return "", err
}
