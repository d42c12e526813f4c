package policies

import (
	"cmp"
	"context"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/ptr"
	"furrow/internal/core/stage"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// KindPolicy is the kind of a policy that stands by itself. Only HCP Terraform's API has those.
const KindPolicy protocol.Kind = "Policy"

// ruleKinds has the duty that manages each kind, and how its IDs and audit actions begin.
var ruleKinds = map[protocol.Kind]struct {
	duty   access.Right
	prefix string
}{
	KindPolicy:             {access.ManagePolicies, "pol"},
	protocol.KindPolicySet: {access.ManagePolicies, "polset"},
	protocol.KindRunTask:   {access.ManageRunTasks, "task"},
}

// Rule is a policy, a policy set or a run task, as HCP Terraform's API sees it. It holds no HMAC key.
type Rule struct {
	stage.Rule
	Policy    *stage.StoredPolicy
	Org       string
	CreatedAt time.Time
}

// describeRule leaves out what the caller may not see.
func describeRule(tx *store.Tx, c access.Caller, doc *store.Document) (Rule, error) {
	org, err := tx.Organization(doc.OrgID)
	if err != nil {
		return Rule{}, err
	}
	r := Rule{Rule: doc.Rule(), Policy: doc.Spec.Policy, Org: org.Name, CreatedAt: doc.CreatedAt}
	if r.RunTask != nil && (r.Managed == nil || !c.Can(access.ManageRunTasks, org.Scope())) {
		r.RunTask = new(r.RunTask.Redacted())
	}
	if r.Managed == nil {
		return r, nil
	}
	hidden := func(id string) bool {
		ws, readErr := usecase.Optional(tx.WorkspaceOrPlaceholder(id))
		if err == nil {
			err = readErr
		}
		return ws == nil || ws.Removed || !c.Can(access.Read, ws.Scope()) && !c.Can(ruleKinds[doc.Kind].duty, org.Scope())
	}
	m := *r.Managed
	m.HMACKey = ""
	m.WorkspaceIDs = slices.DeleteFunc(slices.Clone(m.WorkspaceIDs), hidden)
	m.ExceptIDs = slices.DeleteFunc(slices.Clone(m.ExceptIDs), hidden)
	m.Attachments = slices.DeleteFunc(slices.Clone(m.Attachments), func(a stage.Attachment) bool {
		return hidden(a.WorkspaceID)
	})
	r.Managed = &m
	return r, err
}

func describeRules(tx *store.Tx, c access.Caller, orgID string, kind protocol.Kind) (rules []Rule, err error) {
	docs, err := tx.Documents(orgID, kind)
	slices.SortFunc(docs, func(a, b *store.Document) int { return cmp.Compare(a.Name, b.Name) })
	for _, doc := range docs {
		r, err := describeRule(tx, c, doc)
		if err != nil {
			return nil, err
		}
		rules = append(rules, r)
	}
	return rules, err
}

// findRule finds a rule by its ID, for a caller who must have the right on its organization.
func findRule(
	tx *store.Tx, c access.Caller, right access.Right, kind protocol.Kind, id string,
) (*store.Document, error) {
	doc, err := tx.DocumentByID(id)
	if err == nil && doc.Kind != kind {
		err = store.ErrNotFound
	}
	if err == nil {
		err = c.Require(right, access.Scope{Org: doc.OrgID})
	}
	return doc, authz.NameNotFound(err, "%s %q", kind.Noun(), id)
}

// Rules lists an organization's rules of a kind, declared ones too, by name.
func (s *Service) Rules(ctx context.Context, c access.Caller, org string, kind protocol.Kind) ([]Rule, error) {
	return authz.ReadOrg(ctx, s.Env, c, org, func(tx *store.Tx, orgID string) ([]Rule, error) {
		return describeRules(tx, c, orgID, kind)
	})
}

// Rule reads a rule by its ID.
func (s *Service) Rule(ctx context.Context, c access.Caller, kind protocol.Kind, id string) (Rule, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (Rule, error) {
		doc, err := findRule(tx, c, access.OrgMember, kind, id)
		if err != nil {
			return Rule{}, err
		}
		return describeRule(tx, c, doc)
	})
}

// lockRule locks an organization, and returns its rule with the ID, or without one a new rule.
func (s *Service) lockRule(
	tx *store.Tx, c access.Caller, right access.Right, kind protocol.Kind, ref authz.Ref,
) (*store.Document, error) {
	if ref.ID == "" {
		org, err := authz.OrgFor(tx, c, right, ref.Org)
		if err != nil {
			return nil, err
		}
		doc := &store.Document{ID: ident.New(ruleKinds[kind].prefix), OrgID: org.ID, Kind: kind, CreatedAt: s.Now().UTC()}
		doc.Spec.Managed = &stage.Managed{}
		return doc, tx.LockOrganization(org.ID)
	}
	doc, err := findRule(tx, c, right, kind, ref.ID)
	if err == nil {
		err = tx.LockOrganization(doc.OrgID)
	}
	if err == nil {
		doc, err = findRule(tx, c, right, kind, ref.ID)
	}
	if err == nil && doc.Spec.Managed == nil {
		err = fault.New(fault.Conflict,
			"%s %s is declared, and the next `furrow apply` would undo this; edit its document, or use `furrow delete`",
			kind, doc.Name)
	}
	return doc, err
}

// saveRule makes a rule, if ref has no ID, or changes one. Its name is kept unless one is given.
func (s *Service) saveRule(
	ctx context.Context, c access.Caller, kind protocol.Kind, ref authz.Ref, name *string,
	change func(*store.Tx, *store.Document) error,
) (saved Rule, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		doc, err := s.lockRule(tx, c, ruleKinds[kind].duty, kind, ref)
		if err != nil {
			return err
		}
		doc.Name = ptr.Deref(name, doc.Name)
		if err := ident.CheckName(doc.Name); err != nil {
			return err
		}
		if namesake, err := usecase.Optional(tx.Document(doc.OrgID, kind, doc.Name)); err != nil ||
			namesake != nil && namesake.ID != doc.ID {
			if err != nil {
				return err
			}
			return fault.New(fault.Invalid, "the name %s has already been taken", doc.Name)
		}
		if err := change(tx, doc); err != nil {
			return err
		}
		verb := ".update"
		if ref.ID == "" {
			verb = ".create"
		}
		if err := storeRule(s.Env, tx, doc); err != nil {
			return err
		}
		if err := s.RecordAudit(tx, c, access.Scope{Org: doc.OrgID}, kind.Noun()+verb, doc.Name, ""); err != nil {
			return err
		}
		saved, err = describeRule(tx, c, doc)
		return err
	})
	return saved, err
}

// storeRule stores a changed rule, and passes the change on.
func storeRule(env *usecase.Env, tx *store.Tx, doc *store.Document) error {
	doc.Generation++
	if err := tx.SaveDocument(doc); err != nil {
		return err
	}
	return RuleChanged(env, tx, doc)
}

func RuleChanged(env *usecase.Env, tx *store.Tx, doc *store.Document) error {
	if doc.Kind == KindPolicy {
		return refreshSets(env, tx, doc)
	}
	return tx.WakeUnready(doc.OrgID, env.Now())
}

// DeleteRule deletes a rule by its ID.
func (s *Service) DeleteRule(ctx context.Context, c access.Caller, kind protocol.Kind, id string) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		doc, err := s.lockRule(tx, c, ruleKinds[kind].duty, kind, authz.Ref{ID: id})
		if err != nil {
			return err
		}
		if err := tx.DeleteDocument(id); err != nil {
			return err
		}
		if err := RuleChanged(s.Env, tx, doc); err != nil {
			return err
		}
		return s.RecordAudit(tx, c, access.Scope{Org: doc.OrgID}, kind.Noun()+".delete", doc.Name, "")
	})
}

// workspaceNames returns the IDs of those workspaces that exist, and their names. Those that are
// wanted must be the organization's.
func workspaceNames(tx *store.Tx, orgID string, ids, wanted []string) (kept, names []string, err error) {
	for _, id := range ids {
		ws, err := usecase.Optional(tx.Workspace(id))
		switch {
		case err != nil:
			return nil, nil, err
		case ws != nil && ws.OrgID == orgID && !ws.Removed:
			kept = append(kept, id)
			names = append(names, ws.Name)
		case slices.Contains(wanted, id):
			return nil, nil, fault.New(fault.NotFound, "workspace %q not found", id)
		}
	}
	return kept, names, nil
}
