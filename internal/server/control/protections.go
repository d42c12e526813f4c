package control

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/tfmodule"
)

// reasonMayBeProtected is the reason of a destroy plan that waits because newer code could not be read.
const reasonMayBeProtected = "MayBeProtected"

// declaredCode returns the latest copy of the spec's code, whose archive is empty if there is none.
// The obstacle is a fetch that is under way. One that has failed is none: a delete works after its repository is gone.
func (u *unit) declaredCode() (run.Code, *resolve.Obstacle, error) {
	spec := u.ws.Spec
	in := run.Inputs{Archive: u.ws.Archive, Files: spec.Files}
	if spec.Upload != nil {
		in.Subdir = spec.Upload.Subdir
	}
	if spec.Upload != nil || spec.Source == "" {
		return in.Code(), nil, nil
	}
	address, err := source.Parse(spec.Source)
	if err != nil {
		return run.Code{}, nil, err
	}
	fetching, err := u.useSource(address, &in)
	if fetching != nil && !fetching.Busy {
		fetching = nil
	}
	return in.Code(), fetching, err
}

// loadDestroy works out a destroy's inputs: those of the last attempted apply, and the spec's code if that is newer.
func (u *unit) loadDestroy() (err error) {
	u.desired, err = u.reuse(u.ws.AttemptedRunID)
	if err != nil {
		return err
	}
	u.desired.Newer = nil
	u.Obstacle = u.materials.NoPool
	if u.ws.NothingToDestroy() {
		return nil
	}
	code, fetching, err := u.declaredCode()
	u.Obstacle = cmp.Or(u.Obstacle, fetching)
	if err != nil || code.Archive == "" || code.Equal(u.desired.Code()) {
		return err
	}
	u.desired.Newer = &code
	encoded, err := json.Marshal(code)
	u.NewerCode = u.s.store.Fingerprint("inputs", encoded)
	return err
}

// judgeDestroy fails a destroy's plan that the workspace's newer code forbids, and makes it wait if that cannot be told.
func (u *unit) judgeDestroy(r *run.Run, in run.Inputs, res *run.Result) {
	if !r.Options.Destroy || in.Newer == nil || res.Evidence == nil {
		return
	}
	var destroyed []string
	for _, change := range res.Plan.Changes {
		if change.Destroys() {
			destroyed = append(destroyed, change.Address)
		}
	}
	first := func(rule run.ProtectionRule) string {
		return run.FirstProtected(res.Evidence.Protected, rule, destroyed)
	}
	if why := cmp.Or(first(run.PreventDestroy), first(run.ForgetOnly)); why != "" {
		res.Outcome, res.Terminal = run.Failed, true
		res.Message = "The destroy is refused, and nothing was destroyed: in code that has not been applied yet, " + why + "."
		return
	}
	why := first(run.MayProtect)
	if why == "" {
		return
	}
	doubt := run.Gate{
		Reason:  reasonMayBeProtected,
		Message: "In code that has not been applied yet, " + why + ".",
		Remedy:  "To keep the resources, run " + u.ws.CancelDeleteCommand() + ".",
	}
	if r.Managed() {
		r.Gates = append(r.Gates, doubt)
	} else {
		r.Warnings = append(r.Warnings, doubt.Reason+": "+doubt.Message)
	}
}

// protectedError refuses at once to delete a workspace that has a resource with prevent_destroy, so that none of a
// stack or a prune goes. The destroy's plan has the last word: it also sees new commits, and modules that are downloaded.
func (b *batch) protectedError(ws *workspace.Workspace) error {
	summary, err := latestSummary(b.tx, ws)
	if err != nil || summary.Managed() == 0 {
		return err
	}
	var addresses []string
	for _, resource := range summary.Resources {
		if !resource.Data {
			addresses = append(addresses, resource.Address)
		}
	}
	protections, err := b.knownProtections(ws)
	if err != nil {
		return err
	}
	why := run.FirstProtected(protections, run.PreventDestroy, addresses)
	if why == "" {
		return nil
	}
	return fault.New(fault.Forbidden, "workspace %s cannot be destroyed: %s. Nothing was changed. "+
		"Remove that setting and apply the change first, or leave the resources with `furrow delete workspace %[1]s --orphan`", ws.Name, why)
}

// knownProtections gathers those that the spec's code shows, and those that workers saw in the last apply and in a waiting plan.
func (b *batch) knownProtections(ws *workspace.Workspace) ([]run.Protection, error) {
	protections, err := b.declaredProtections(ws)
	if err != nil {
		return nil, err
	}
	runs, err := b.tx.OpenRuns(ws.ID)
	if err != nil {
		return nil, err
	}
	owners := []string{ws.ID}
	for _, r := range runs {
		if r.Converges() {
			owners = append(owners, r.ID)
		}
	}
	for _, owner := range owners {
		seen, err := optional(evidenceOf(owner).Get(b.tx))
		if err != nil {
			return nil, err
		}
		protections = append(protections, seen.Protected...)
	}
	return protections, nil
}

func (b *batch) declaredProtections(ws *workspace.Workspace) ([]run.Protection, error) {
	// This unit only reads, and so is never settled.
	copied := *ws
	u := &unit{s: b.s, tx: b.tx, ws: &copied, Keeper: reconcile.Keeper{Facts: reconcile.Facts{Workspace: &copied}, Now: b.now}}
	if err := u.loadMaterials(); err != nil {
		return nil, err
	}
	code, _, err := u.declaredCode()
	if err != nil || code.Archive == "" {
		return nil, err
	}
	tree, err := b.configurationIn(code.Archive)
	if err != nil {
		return nil, err
	}
	tree = maps.Clone(tree)
	for name, content := range code.Files {
		tree[path.Join(code.Subdir, name)] = []byte(content)
	}
	return tfmodule.Protections(tree, code.Subdir, u.materials.Engine().Binary), nil
}

// configurationIn reads an archive's configuration files. The workspaces of a stack often share one archive.
func (b *batch) configurationIn(digest string) (tfmodule.MemoryTree, error) {
	if b.lastRead.digest == digest {
		return b.lastRead.tree, nil
	}
	data, err := b.tx.Blob(archiveBlob(b.orgID, digest))
	if err != nil {
		return nil, fmt.Errorf("read archive %s: %w", digest, err)
	}
	files, err := archive.ReadFiles(bytes.NewReader(data), tfmodule.IsConfiguration)
	if err != nil {
		return nil, err
	}
	b.lastRead = readArchive{digest, files}
	return files, nil
}

// readArchive is the configuration files of the archive with the digest.
type readArchive struct {
	digest string
	tree   tfmodule.MemoryTree
}
