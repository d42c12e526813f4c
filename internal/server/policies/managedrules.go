package policies

import (
	"cmp"
	"context"
	"fmt"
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

// KindPolicy is the kind of a policy that is stored apart from any set. Only HCP Terraform's API makes those.
const KindPolicy protocol.Kind = "Policy"

// ruleKinds has, for each kind, the right that manages it and the prefix of its IDs.
var ruleKinds = map[protocol.Kind]struct {
	right  access.Right
	prefix string
}{
	KindPolicy:             {access.ManagePolicies, "pol"},
	protocol.KindPolicySet: {access.ManagePolicies, "polset"},
	protocol.KindRunTask:   {access.ManageRunTasks, "task"},
}

// Rule is a policy, a policy set or a run task, as HCP Terraform's API sees it. It contains no HMAC key.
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
		return Rule{}, fmt.Errorf("read the organization: %w", err)
	}
	r := Rule{Rule: doc.Rule(), Policy: doc.Spec.Policy, Org: org.Name, CreatedAt: doc.CreatedAt}
	if r.RunTask != nil && (r.Managed == nil || !c.Can(access.ManageRunTasks, org.Scope())) {
		r.RunTask = new(r.RunTask.Redacted())
	}
	if r.Managed == nil {
		return r, nil
	}
	hidden, err := hiddenWorkspaces(tx, c, doc)
	if err != nil {
		return Rule{}, err
	}
	isHidden := func(id string) bool { return hidden[id] }
	shown := *r.Managed
	shown.HMACKey = ""
	shown.WorkspaceIDs = slices.DeleteFunc(slices.Clone(shown.WorkspaceIDs), isHidden)
	shown.ExceptIDs = slices.DeleteFunc(slices.Clone(shown.ExceptIDs), isHidden)
	shown.Attachments = slices.DeleteFunc(slices.Clone(shown.Attachments), func(a stage.Attachment) bool {
		return hidden[a.WorkspaceID]
	})
	r.Managed = &shown
	return r, nil
}

// hiddenWorkspaces says, by ID, which of a managed rule's workspaces are gone, or are hidden from the caller.
func hiddenWorkspaces(tx *store.Tx, c access.Caller, doc *store.Document) (map[string]bool, error) {
	managed := doc.Spec.Managed
	manages := c.Can(ruleKinds[doc.Kind].right, access.Scope{Org: doc.OrgID})
	hidden := map[string]bool{}
	for _, id := range slices.Concat(managed.WorkspaceIDs, managed.ExceptIDs, attachedWorkspaces(managed)) {
		ws, err := usecase.Optional(tx.WorkspaceOrPlaceholder(id))
		if err != nil {
			return nil, fmt.Errorf("read workspace %s: %w", id, err)
		}
		hidden[id] = ws == nil || ws.Removed || !manages && !c.Can(access.Read, ws.Scope())
	}
	return hidden, nil
}

func describeRules(tx *store.Tx, c access.Caller, orgID string, kind protocol.Kind) (rules []Rule, err error) {
	docs, err := tx.Documents(orgID, kind)
	if err != nil {
		return nil, fmt.Errorf("list the rules: %w", err)
	}
	slices.SortFunc(docs, func(a, b *store.Document) int { return cmp.Compare(a.Name, b.Name) })
	for _, doc := range docs {
		r, err := describeRule(tx, c, doc)
		if err != nil {
			return nil, err
		}
		rules = append(rules, r)
	}
	return rules, nil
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

// lockRule locks an organization, and returns its rule with ref.ID. If ref has no ID, it returns a new rule.
// It refuses a rule that a document declares.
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
	find := func() (*store.Document, error) { return findRule(tx, c, right, kind, ref.ID) }
	doc, err := authz.Relock(tx, find, func(doc *store.Document) string { return doc.OrgID })
	if err != nil {
		return nil, err
	}
	if doc.Spec.Managed == nil {
		return nil, fault.New(fault.Conflict,
			"%s %s is declared, and the next `furrow apply` would undo this; edit its document, or use `furrow delete`",
			kind, doc.Name)
	}
	return doc, nil
}

// saveRule changes the rule with ref.ID, or makes a rule if ref has no ID. With a nil name, the rule keeps its name.
func (s *Service) saveRule(
	ctx context.Context, c access.Caller, kind protocol.Kind, ref authz.Ref, name *string,
	change func(*store.Tx, *store.Document) error,
) (saved Rule, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		doc, err := s.lockRule(tx, c, ruleKinds[kind].right, kind, ref)
		if err != nil {
			return err
		}
		doc.Name = ptr.Deref(name, doc.Name)
		if err := ident.CheckName(doc.Name); err != nil {
			return err
		}
		namesake, err := usecase.Optional(tx.Document(doc.OrgID, kind, doc.Name))
		if err != nil {
			return fmt.Errorf("look for a rule of the same name: %w", err)
		}
		if namesake != nil && namesake.ID != doc.ID {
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
		return fmt.Errorf("save the rule: %w", err)
	}
	return ruleChanged(env, tx, doc)
}

// ruleChanged passes on a rule's change or deletion: a policy's to its sets, and any other's to the workspaces that
// are not ready, since the rule may be what stopped them.
func ruleChanged(env *usecase.Env, tx *store.Tx, doc *store.Document) error {
	if doc.Kind == KindPolicy {
		return refreshSets(env, tx, doc)
	}
	return tx.WakeUnready(doc.OrgID, env.Now())
}

// DeleteRule deletes a rule by its ID.
func (s *Service) DeleteRule(ctx context.Context, c access.Caller, kind protocol.Kind, id string) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		doc, err := s.lockRule(tx, c, ruleKinds[kind].right, kind, authz.Ref{ID: id})
		if err != nil {
			return err
		}
		if err := tx.DeleteDocument(id); err != nil {
			return fmt.Errorf("delete the rule: %w", err)
		}
		if err := ruleChanged(s.Env, tx, doc); err != nil {
			return err
		}
		return s.RecordAudit(tx, c, access.Scope{Org: doc.OrgID}, kind.Noun()+".delete", doc.Name, "")
	})
}

// workspaceNames returns the IDs and names of those workspaces that the organization still has. The workspaces being
// added must be among them.
func workspaceNames(tx *store.Tx, orgID string, ids, added []string) (kept, names []string, err error) {
	for _, id := range ids {
		ws, err := usecase.Optional(tx.Workspace(id))
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("read workspace %s: %w", id, err)
		case ws != nil && ws.OrgID == orgID && !ws.Removed:
			kept = append(kept, id)
			names = append(names, ws.Name)
		case slices.Contains(added, id):
			return nil, nil, fault.New(fault.NotFound, "workspace %q not found", id)
		}
	}
	return kept, names, nil
}
