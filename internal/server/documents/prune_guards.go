package documents

import (
	"fmt"
	"slices"

	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/server/inputs"
	"furrow/internal/server/usecase"
)

// guards are the rules as they stood before an apply, and the workspaces that were being deleted already.
type guards struct {
	rules    []stage.Rule
	deleting map[string]bool
}

func (p *pruner) readGuards() (before guards, err error) {
	mayPrune := p.req.Prune || len(p.req.Stacks) > 0
	if !mayPrune || !p.req.hasRules() {
		return before, nil
	}
	before.rules, err = p.tx.Rules(p.orgID)
	if err != nil {
		return before, fmt.Errorf("read the rules: %w", err)
	}
	deleting, err := p.tx.DeletingWorkspaces(p.orgID)
	if err != nil {
		return before, fmt.Errorf("list the workspaces that are being deleted: %w", err)
	}
	before.deleting = map[string]bool{}
	for _, ws := range deleting {
		before.deleting[ws.ID] = true
	}
	return before, nil
}

// keepGuards stops an apply from both pruning a workspace and editing away the rule that would judge its destroy.
// A rule whose scope no longer has the workspace still judges it. If a mandatory rule was edited in another way,
// the destroy waits for a person.
func (p *pruner) keepGuards(before guards) error {
	for _, ws := range p.touched {
		if len(before.rules) == 0 || ws.Deletion == nil || before.deleting[ws.ID] {
			continue
		}
		subject, err := inputs.RuleSubject(p.tx, ws)
		if err != nil {
			return err
		}
		for _, rule := range before.rules {
			if !judges(rule, subject) {
				continue
			}
			if err := p.keepGuard(rule, ws, subject); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pruner) keepGuard(before stage.Rule, ws *workspace.Workspace, subject stage.Subject) error {
	doc, err := usecase.Optional(p.tx.DocumentByID(before.ID))
	if err != nil {
		return fmt.Errorf("read the rule: %w", err)
	}
	if doc == nil {
		return nil
	}
	if !judges(doc.Rule(), subject) && !slices.Contains(doc.StillJudges, ws.ID) {
		doc.StillJudges = append(doc.StillJudges, ws.ID)
		if err := p.tx.SaveDocument(doc); err != nil {
			return fmt.Errorf("save the document: %w", err)
		}
	}
	demanded := stage.For(subject, []stage.Rule{before}).Digest
	if demanded != "" && demanded != stage.For(subject, []stage.Rule{doc.Rule()}).Digest {
		ws.Deletion.EditedRule = keyOf(doc).String()
	}
	return nil
}
