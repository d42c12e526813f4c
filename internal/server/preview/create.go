package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/preview"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/repositories"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Merge is the result of merging a pull request into its base branch.
type Merge struct {
	// ID, if set, is the preview's ID, from ident.New(IDPrefix). To ask again with the same ID makes no second preview.
	ID          string              `json:"id,omitempty"`
	PullRequest preview.PullRequest `json:"pullRequest"`
	// BaseRef is the full name of the base branch, such as refs/heads/main.
	BaseRef string `json:"baseRef"`
	// Archive is the merged tree, and Revision the merge's commit.
	Archive  string `json:"archive"`
	Revision string `json:"revision"`
}

// change is what a preview is of: a caller's apply or checkout, or a merge. It is stored while the preview
// waits for a fetch.
type change struct {
	Caller access.Caller         `json:"caller"`
	Apply  protocol.ApplyRequest `json:"apply"`
	Merge  *Merge                `json:"merge,omitempty"`
	// Ref replaces the refs of git sources. Those in Apply have it already.
	Ref string `json:"ref,omitempty"`
}

func storedChange(previewID string) store.Value[change] {
	return store.Value[change]{Owner: previewID, Name: "change"}
}

// Create starts a preview of an apply. It refuses what the apply would refuse.
func (s *Service) Create(
	ctx context.Context, c access.Caller, orgName string, req protocol.PreviewRequest,
) (protocol.Preview, error) {
	p, err := authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) (*preview.Preview, error) {
		return s.newPreview(ident.New(IDPrefix), orgID, c), mayCreate(tx, c, orgID)
	})
	if err != nil {
		return protocol.Preview{}, err
	}
	ch, err := s.changeOf(ctx, c, p, req)
	if err != nil {
		return protocol.Preview{}, err
	}
	if err := s.begin(ctx, p, ch); err != nil {
		return protocol.Preview{}, err
	}
	return s.Get(ctx, c, orgName, p.ID, protocol.PreviewQuery{})
}

// changeOf checks a request, and returns the change that it proposes.
func (s *Service) changeOf(
	ctx context.Context, c access.Caller, p *preview.Preview, req protocol.PreviewRequest,
) (ch change, err error) {
	ch = change{Caller: c, Ref: req.Ref}
	if req.Checkout != nil {
		p.Keep(req.Checkout.Archive)
		ch.Merge, err = usecase.View(ctx, s.Env, func(tx *store.Tx) (*Merge, error) {
			return mergeOfCheckout(tx, c, p.OrgID, req)
		})
		return ch, err
	}
	ch.Apply = req.Apply()
	if err := replaceRefs(&ch.Apply.Documents, req.Ref); err != nil {
		return ch, err
	}
	return ch, ch.Apply.Check()
}

func mayCreate(tx *store.Tx, c access.Caller, orgID string) error {
	if !c.HasAnywhere(access.LevelPlan, orgID) {
		return fault.New(fault.Forbidden,
			"a preview needs plan access to a workspace, and %s has none; an admin can give it with `furrow grant`", c.Name)
	}
	open, err := tx.CountOpenPreviews(c.ID)
	if err != nil {
		return fmt.Errorf("count the caller's previews: %w", err)
	}
	if open >= preview.MaxOpen {
		return fault.New(fault.Conflict, "%s has %d previews under way, which is the limit; wait for one, or cancel it",
			c.Name, open)
	}
	return nil
}

// replaceRefs gives every git source the ref, if there is one.
func replaceRefs(docs *protocol.Documents, ref string) error {
	if ref == "" {
		return nil
	}
	var specs []*workspace.Spec
	docs.Workspaces = slices.Clone(docs.Workspaces)
	for i := range docs.Workspaces {
		specs = append(specs, &docs.Workspaces[i].Spec)
	}
	docs.Stacks = slices.Clone(docs.Stacks)
	for i := range docs.Stacks {
		stack := &docs.Stacks[i].Spec
		stack.Workspaces = slices.Clone(stack.Workspaces)
		for j := range stack.Workspaces {
			specs = append(specs, &stack.Workspaces[j].Spec)
		}
	}
	replaced := false
	for _, spec := range specs {
		address, _ := source.Parse(spec.Source) // Validating the documents reports a source that is wrong.
		if address.Kind != source.Git {
			continue
		}
		address.Ref = ref
		if _, err := source.Parse(address.String()); err != nil {
			return fault.New(fault.Invalid, "the ref %q cannot be used: %s", ref, fault.Message(err))
		}
		spec.Source = address.String()
		spec.Upload = nil
		replaced = true
	}
	if !replaced {
		return fault.New(fault.Invalid, "no workspace in these documents has a git source, so there is no ref to replace; "+
			"leave out --ref, and check out %s to preview local code", ref)
	}
	return nil
}

// CreateForMerge starts the preview of a pull request, with the rights of its Repository. If the Repository would
// refuse the merged documents, the preview is errored from the start, and its message says why.
func (s *Service) CreateForMerge(ctx context.Context, m Merge) (*preview.Preview, error) {
	id := cmp.Or(m.ID, ident.New(IDPrefix))
	p, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (*preview.Preview, error) {
		p, err := usecase.Optional(tx.Preview(id))
		if p != nil || err != nil {
			return p, err
		}
		repo, err := tx.DocumentByID(m.PullRequest.RepositoryID)
		if err != nil {
			return nil, fmt.Errorf("read the Repository: %w", err)
		}
		// If its team is gone, the rehearsal says so.
		c, _ := repositories.CallerFor(tx, repo)
		p = s.newPreview(id, repo.OrgID, c)
		p.PullRequest = &m.PullRequest
		p.ProjectID = repo.Spec.ProjectIDs[0]
		p.Keep(m.Archive)
		return p, nil
	})
	if err != nil || p.Version > 0 {
		return p, err
	}
	err = s.begin(ctx, p, change{Merge: &m})
	if message := refusalOf(err); message != "" {
		err = s.write(ctx, p, func(tx *store.Tx, p *preview.Preview) error { return s.end(tx, p, preview.Errored, message) })
	}
	if err != nil {
		return nil, err
	}
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (*preview.Preview, error) { return tx.Preview(id) })
}

// refusalOf returns the words of an error that is meant for users, or "" for any other.
func refusalOf(err error) string {
	if err == nil || fault.CodeOf(err) == "" {
		return ""
	}
	return fault.Message(err)
}

func (s *Service) newPreview(id, orgID string, c access.Caller) *preview.Preview {
	return &preview.Preview{
		ID: id, OrgID: orgID, State: preview.Fetching, CreatorID: c.ID, CreatedBy: c.Name, CreatedAt: s.Now().UTC(),
	}
}

// resume begins again with a preview whose sources have been fetched.
func (s *Service) resume(ctx context.Context, p *preview.Preview) error {
	ch, err := usecase.Optional(usecase.View(ctx, s.Env, func(tx *store.Tx) (*change, error) {
		ch, err := storedChange(p.ID).Get(tx)
		return &ch, err
	}))
	if ch == nil || err != nil {
		// Another server has been quicker.
		return err
	}
	return s.begin(ctx, p, *ch)
}

// begin rehearses the change. It then starts the first plans, or else the fetches that the change needs.
func (s *Service) begin(ctx context.Context, p *preview.Preview, ch change) error {
	found, err := s.rehearse(ctx, p, ch)
	if err != nil {
		return err
	}
	return s.write(ctx, p, func(tx *store.Tx, p *preview.Preview) error {
		if len(found.unfetched) > 0 {
			return s.awaitFetches(tx, p, ch, found.unfetched)
		}
		p.State = preview.Planning
		p.Warnings = found.warnings
		if err := s.admit(tx, p, found); err != nil {
			return err
		}
		if err := tx.DeleteBlob(store.Blob(storedChange(p.ID))); err != nil {
			return fmt.Errorf("delete the change: %w", err)
		}
		if err := tx.ReleasePreviewSources(p.ID, s.Now()); err != nil {
			return fmt.Errorf("release the sources: %w", err)
		}
		return s.advance(tx, p)
	})
}

// write lets fn change a preview that has no items yet, and which it stores first if it is new. It does nothing if
// another transaction has moved the preview on.
func (s *Service) write(ctx context.Context, p *preview.Preview, fn func(*store.Tx, *preview.Preview) error) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		if p.Version == 0 {
			// This keeps two servers from both making it.
			if err := tx.LockOrganization(p.OrgID); err != nil {
				return fmt.Errorf("lock the organization: %w", err)
			}
		}
		stored, err := usecase.Optional(tx.LockPreview(p.ID))
		if err != nil {
			return fmt.Errorf("lock the preview: %w", err)
		}
		if stored == nil {
			stored, err = s.add(tx, *p)
		}
		if err != nil || stored.State != preview.Fetching {
			return err
		}
		return fn(tx, stored)
	})
}

func (s *Service) add(tx *store.Tx, p preview.Preview) (*preview.Preview, error) {
	p.Archives = slices.Clone(p.Archives)
	if err := tx.SavePreview(&p); err != nil {
		return nil, fmt.Errorf("add the preview: %w", err)
	}
	creator := access.Caller{ID: p.CreatorID, Name: p.CreatedBy}
	if err := s.RecordAudit(tx, creator, access.Scope{Org: p.OrgID}, "preview.create", p.ID, ""); err != nil {
		return nil, fmt.Errorf("audit the preview: %w", err)
	}
	return &p, useArchives(tx, &p)
}

// useArchives keeps retention from deleting the code that a preview has just taken up.
func useArchives(tx *store.Tx, p *preview.Preview) error {
	for _, name := range p.Archives {
		if _, err := tx.UseArchive(blob.Archive(p.OrgID, name)); err != nil {
			return fmt.Errorf("keep archive %s: %w", name, err)
		}
	}
	return nil
}
