// Package protection finds out, without a plan, whether prevent_destroy would stop a workspace's destroy.
package protection

import (
	"bytes"
	"fmt"
	"maps"
	"path"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/terraform/tfmodule"
)

// Checker checks the workspaces of one organization within one transaction.
type Checker struct {
	env *usecase.Env
	tx  *store.Tx
	// lastRead spares the workspaces of a stack from reading the archive that they share again and again.
	lastRead readArchive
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
	tree, err := c.configurationIn(ws.OrgID, code.Archive)
	if err != nil {
		return nil, err
	}
	tree = maps.Clone(tree)
	for name, content := range code.Files {
		tree[path.Join(code.Subdir, name)] = []byte(content)
	}
	return tfmodule.Protections(tree, code.Subdir, binary), nil
}

// configurationIn reads an archive's configuration files. The workspaces of a stack often share one archive.
func (c *Checker) configurationIn(orgID, digest string) (tfmodule.MemoryTree, error) {
	if c.lastRead.digest == digest {
		return c.lastRead.tree, nil
	}
	data, err := c.tx.Blob(blob.Archive(orgID, digest))
	if err != nil {
		return nil, fmt.Errorf("read archive %s: %w", digest, err)
	}
	files, err := archive.ReadFiles(bytes.NewReader(data), tfmodule.IsConfiguration)
	if err != nil {
		return nil, err
	}
	c.lastRead = readArchive{digest, files}
	return files, nil
}

// readArchive is the configuration files of the archive with the digest.
type readArchive struct {
	digest string
	tree   tfmodule.MemoryTree
}
