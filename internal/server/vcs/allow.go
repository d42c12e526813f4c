package vcs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/pullrequest"
	"furrow/internal/forge"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// furrowUser begins the name of someone who has allowed a commit in Furrow, rather than at the forge.
const furrowUser = "furrow:"

// findAllowance returns who lets the head be planned. If nobody does, it returns the allowance of an earlier head.
func (t *turn) findAllowance(ctx context.Context, pull forge.PullRequest) (pullrequest.Allowance, error) {
	earlier := t.p.Allowed
	inFurrow, err := usecase.View(ctx, t.Env, func(tx *store.Tx) (pullrequest.Allowance, error) {
		return tx.AllowedHead(t.p.ID)
	})
	if err != nil {
		return earlier, fmt.Errorf("read what has been allowed: %w", err)
	}
	if inFurrow.Head == pull.Head {
		return inFurrow, nil
	}
	// Whoever can push to a fork decides its commits, whatever rights the author has.
	if !pull.Fork {
		writes, err := t.forge.CanWrite(ctx, pull.Author)
		if err != nil {
			return earlier, fmt.Errorf("ask whether the author can push: %w", err)
		}
		if writes {
			return pullrequest.Allowance{Head: pull.Head}, nil
		}
	}
	comments, err := t.comments(ctx)
	if err != nil {
		return earlier, err
	}
	asked := map[int64]bool{}
	for _, comment := range comments {
		if asked[comment.Author.ID] || !pullrequest.Allows(comment.Body, pull.Head) {
			continue
		}
		asked[comment.Author.ID] = true
		writes, err := t.forge.CanWrite(ctx, comment.Author)
		if err != nil {
			return earlier, fmt.Errorf("ask whether a commenter can push: %w", err)
		}
		if writes {
			return pullrequest.Allowance{Head: pull.Head, By: "forge:" + comment.Author.Login}, nil
		}
	}
	return earlier, nil
}

// allowedInFurrow reports whether Allow has given the allowance, and so has audited it.
func allowedInFurrow(allowed pullrequest.Allowance) bool {
	return strings.HasPrefix(allowed.By, furrowUser)
}

func (t *turn) auditAllowance(tx *store.Tx, allowed pullrequest.Allowance) error {
	commenter := access.Caller{Kind: access.KindTeam, ID: t.doc.ID, Name: allowed.By}
	return t.audit(tx, commenter, t.doc, t.p.Number, allowed.Head)
}

func (s *Service) audit(tx *store.Tx, c access.Caller, doc *store.Document, number int, head string) error {
	detail := fmt.Sprintf("pull request %d, commit %s", number, head)
	if err := s.RecordAudit(tx, c, projectOf(doc), "repository.allow", doc.Name, detail); err != nil {
		return fmt.Errorf("audit the allowance: %w", err)
	}
	return nil
}

func projectOf(doc *store.Document) access.Scope {
	return access.Scope{Org: doc.OrgID, Project: doc.Spec.ProjectIDs[0]}
}

// Allow lets one commit of a pull request be planned, although its author cannot push.
func (s *Service) Allow(
	ctx context.Context, c access.Caller, org, name string, number int, req protocol.AllowRequest,
) (summary pullrequest.Summary, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		doc, err := repositoryToAllowIn(tx, c, org, name)
		if err != nil {
			return err
		}
		if err := pullrequest.CheckCommit(req.Commit); err != nil {
			return err
		}
		p, err := usecase.Optional(tx.PullRequest(Unseen(doc, number).ID))
		if err != nil {
			return fmt.Errorf("read the pull request: %w", err)
		}
		if p == nil || p.State != pullrequest.Open {
			return fault.New(fault.NotFound,
				"Repository %s has no open pull request %d; `furrow get repository %[1]s` lists those that it has found",
				name, number)
		}
		if !strings.EqualFold(p.Head, req.Commit) {
			return fault.New(fault.Conflict,
				"the head of pull request %d is %s, not %s; read that commit, and allow it if it is safe to run",
				number, p.Head, req.Commit)
		}
		summary = p.Summary()
		if err := tx.AllowHead(p.ID, pullrequest.Allowance{Head: p.Head, By: furrowUser + c.Name}); err != nil {
			return fmt.Errorf("save the allowance: %w", err)
		}
		return s.audit(tx, c, doc, number, p.Head)
	})
	return summary, err
}

// repositoryToAllowIn finds a Repository, if the caller could run code with all of its rights anyway.
func repositoryToAllowIn(tx *store.Tx, c access.Caller, org, name string) (*store.Document, error) {
	found, err := authz.OrgFor(tx, c, access.OrgMember, org)
	if err != nil {
		return nil, err
	}
	doc, err := usecase.Optional(tx.Document(found.ID, protocol.KindRepository, name))
	if err != nil {
		return nil, fmt.Errorf("read the Repository: %w", err)
	}
	if doc == nil || !c.Can(access.Read, projectOf(doc)) && !slices.Contains(c.Teams, doc.Spec.TeamID) {
		return nil, fault.New(fault.NotFound,
			"Repository %s does not exist; `furrow list repositories` shows those that do", name)
	}
	switch {
	case doc.Spec.TeamID == "":
		return doc, c.Require(access.Write, projectOf(doc))
	case slices.Contains(c.Teams, doc.Spec.TeamID):
		return doc, nil
	}
	return doc, c.Require(access.Write, access.Scope{Org: doc.OrgID})
}
