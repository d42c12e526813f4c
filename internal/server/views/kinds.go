package views

import (
	"furrow/internal/core/document"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Collections returns the collection of each kind.
func (s *Service) Collections() []Collection {
	return []Collection{
		untyped(s.Secrets()), untyped(s.Profiles()), untyped(s.Repositories()), untyped(s.Notifications()),
		untyped(s.PolicySets()), untyped(s.RunTasks()), untyped(s.Stacks()), untyped(s.Workspaces()),
	}
}

// Secrets reads Secret documents, with their values masked.
func (s *Service) Secrets() usecase.Collection[protocol.Secret] {
	return collectionOf(s.Env, protocol.KindSecret,
		func(_ *store.Tx, h protocol.Header, d *store.Document) (protocol.Secret, error) {
			t, _ := document.TypeOf(d.Kind) // Secret is a kind.
			masked := t.Redact(*d.Spec.Secret)
			return protocol.Secret{Header: h, Spec: masked.(workspace.Secret)}, nil
		})
}

// Profiles reads Profile documents.
func (s *Service) Profiles() usecase.Collection[protocol.Profile] {
	return collectionOf(s.Env, protocol.KindProfile,
		func(_ *store.Tx, h protocol.Header, d *store.Document) (protocol.Profile, error) {
			return protocol.Profile{Header: h, Spec: *d.Spec.Profile}, nil
		})
}

// Repositories reads Repository documents, with how far each has followed its branch.
func (s *Service) Repositories() usecase.Collection[protocol.Repository] {
	return collectionOf(s.Env, protocol.KindRepository,
		func(tx *store.Tx, h protocol.Header, d *store.Document) (protocol.Repository, error) {
			status, err := RepositoryStatus(tx, d)
			if err != nil {
				return protocol.Repository{}, err
			}
			org, err := tx.Organization(d.OrgID)
			if d.Spec.Repository.WebhookSecret != nil {
				status.Webhook = s.URL + protocol.WebhookPath(org.Name, d.Name)
			}
			if damage := tx.Damage(d.ID); damage != nil {
				status.Phase = workspace.Failed
				status.Message = fault.Message(damage)
			}
			return protocol.Repository{Header: h, Spec: *d.Spec.Repository, Status: &status}, err
		})
}

// Notifications reads Notification documents, with what they have yet to deliver.
func (s *Service) Notifications() usecase.Collection[protocol.Notification] {
	return collectionOf(s.Env, protocol.KindNotification,
		func(tx *store.Tx, h protocol.Header, d *store.Document) (protocol.Notification, error) {
			deliveries, err := tx.Deliveries(d.ID)
			status := &protocol.NotificationStatus{}
			for _, delivery := range deliveries {
				if delivery.GivenUp {
					status.Failed++
				} else {
					status.Pending++
				}
				if status.LastError == "" {
					status.LastError = delivery.LastError
				}
			}
			return protocol.Notification{Header: h, Spec: d.Spec.Notification.Redacted(), Status: status}, err
		})
}

// PolicySets reads PolicySet documents.
func (s *Service) PolicySets() usecase.Collection[protocol.PolicySet] {
	return collectionOf(s.Env, protocol.KindPolicySet,
		func(_ *store.Tx, h protocol.Header, d *store.Document) (protocol.PolicySet, error) {
			return protocol.PolicySet{Header: h, Spec: *d.Spec.PolicySet}, nil
		})
}

// RunTasks reads RunTask documents, with their URLs masked.
func (s *Service) RunTasks() usecase.Collection[protocol.RunTask] {
	return collectionOf(s.Env, protocol.KindRunTask,
		func(_ *store.Tx, h protocol.Header, d *store.Document) (protocol.RunTask, error) {
			return protocol.RunTask{Header: h, Spec: d.Spec.RunTask.Redacted()}, nil
		})
}

// Stacks reads Stack documents, with their workspaces' phases rolled up.
func (s *Service) Stacks() usecase.Collection[protocol.Stack] {
	return collectionOf(s.Env, protocol.KindStack,
		func(tx *store.Tx, h protocol.Header, d *store.Document) (protocol.Stack, error) {
			children, err := tx.StackWorkspaces(d.OrgID, d.Name)
			members := []workspace.Member{}
			for _, child := range children {
				members = append(members, Member(s.Env, child))
			}
			status := &protocol.StackStatus{Status: workspace.RollUp(members, d.Deleting), Workspaces: members}
			return protocol.Stack{Header: h, Spec: *d.Spec.Stack, Status: status}, err
		})
}
