// Package protection finds out, without a plan, whether prevent_destroy would stop a workspace's destroy.
package protection

import (
	"fmt"
	"path"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
	"furrow/internal/terraform/tfmodule"
)

// Checker checks the workspaces of one organization within one transaction.
type Checker struct {
	env *usecase.Env
	tx  *store.Tx
}

// NewChecker returns a Checker that reads in the transaction.
func NewChecker(env *usecase.Env, tx *store.Tx) *Checker { return &Checker{env: env, tx: tx} }

// Check refuses at once to delete a workspace that has a resource with prevent_destroy, so that none of a
// stack or a prune goes. The destroy's plan has the last word: it also sees new commits, and modules that are
// downloaded.
func (c *Checker) Check(ws *workspace.Workspace) error {
	summary, err := inputs.LatestSummary(c.tx, ws)
	if err != nil || summary.Managed() == 0 {
		return err
	}
	var addresses []string
	for _, resource := range summary.Resources {
		if !resource.Data {
			addresses = append(addresses, resource.Address)
		}
	}
	protections, err := c.knownProtections(ws)
	if err != nil {
		return err
	}
	why := run.FirstProtected(protections, run.PreventDestroy, addresses)
	if why == "" {
		return nil
	}
	return fault.New(fault.Forbidden, "workspace %s cannot be destroyed: %s. Nothing was changed. "+
		"Remove that setting and apply the change first, or leave the resources with `furrow delete workspace "+
		"%[1]s --orphan`", ws.Name, why)
}

// knownProtections gathers the protections in the spec's code, and those that workers saw in the last apply
// and in a waiting plan.
func (c *Checker) knownProtections(ws *workspace.Workspace) ([]run.Protection, error) {
	protections, err := c.declaredProtections(ws)
	if err != nil {
		return nil, err
	}
	runs, err := c.tx.OpenRuns(ws.ID)
	if err != nil {
		return nil, fmt.Errorf("list the open runs: %w", err)
	}
	owners := []string{ws.ID}
	for _, r := range runs {
		if r.Converges() {
			owners = append(owners, r.ID)
		}
	}
	for _, owner := range owners {
		seen, err := usecase.Optional(blob.Evidence(owner).Get(c.tx))
		if err != nil {
			return nil, err
		}
		protections = append(protections, seen.Protected...)
	}
	return protections, nil
}

func (c *Checker) declaredProtections(ws *workspace.Workspace) ([]run.Protection, error) {
	code, binary, err := inputs.DeclaredCode(c.env, c.tx, ws)
	if err != nil || code.Archive == "" {
		return nil, err
	}
	files, err := trees.Open(c.tx, ws.OrgID, code.Archive)
	if err != nil {
		return nil, fmt.Errorf("read archive %s: %w", code.Archive, err)
	}
	configuration := &trees.Configuration{Tree: files, Added: tfmodule.MemoryTree{}}
	for name, content := range code.Files {
		configuration.Added[path.Join(code.Subdir, name)] = []byte(content)
	}
	protections := tfmodule.Protections(configuration, code.Subdir, binary)
	return protections, configuration.Err
}
