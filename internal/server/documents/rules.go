package documents

import (
	"fmt"
	"strconv"

	"furrow/internal/core/stage"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// PolicySets reads PolicySet documents.
func (s *Service) PolicySets() usecase.Collection[protocol.PolicySet] {
	return documents(s.Env, protocol.KindPolicySet,
		func(_ *store.Tx, h protocol.Header, d *store.Document) (protocol.PolicySet, error) {
			return protocol.PolicySet{Header: h, Spec: *d.Spec.PolicySet}, nil
		})
}

// RunTasks reads RunTask documents, with their URLs masked.
func (s *Service) RunTasks() usecase.Collection[protocol.RunTask] {
	return documents(s.Env, protocol.KindRunTask,
		func(_ *store.Tx, h protocol.Header, d *store.Document) (protocol.RunTask, error) {
			return protocol.RunTask{Header: h, Spec: d.Spec.RunTask.Redacted()}, nil
		})
}

// putRule stores a policy set or a run task.
func (b *Batch) putRule(h protocol.Header, spec store.Spec, scope stage.Scope) error {
	if task := spec.RunTask; task != nil && task.URL != "" {
		if err := b.Env.Notifier.Check(task.URL); err != nil {
			b.refuse(h.Kind, h.Metadata.Name, err.Error(), "spec", "url")
		}
	}
	for i, name := range scope.Projects {
		project, err := usecase.Optional(b.Tx.ProjectByName(b.OrgID, name))
		if err != nil {
			return err
		}
		spec.ProjectIDs = append(spec.ProjectIDs, project.ID)
		if project.ID == "" {
			b.refuse(
				h.Kind, h.Metadata.Name, fmt.Sprintf("there is no project %q; create it first", name), "spec",
				"scope", "projects", strconv.Itoa(i),
			)
		}
	}
	if old, err := usecase.Optional(b.Tx.LockDocumentOrPlaceholder(b.OrgID, h.Kind, h.Metadata.Name)); err != nil {
		return err
	} else if old != nil && old.Spec.Managed != nil {
		b.refuse(h.Kind, h.Metadata.Name,
			"one of this name was made through the HCP API, and may be tied to workspaces there; "+
				"delete it first, or choose another name",
			"metadata", "name")
	}
	return b.putDocument(h, spec)
}
