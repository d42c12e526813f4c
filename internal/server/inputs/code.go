package inputs

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"furrow/internal/core/engine"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// RemoteSource is the source from which a workspace's code is fetched.
type RemoteSource struct {
	Record *store.Source
	// Stored is false if no workspace has asked for the source yet.
	Stored bool
	// Address is what the spec names, with its subdirectory.
	Address source.Address
}

// FindCode points in at the latest copy of the code that the workspace's spec declares. The archive is empty if there
// is no copy yet. For code that is fetched it also returns the source, or else what keeps it from being fetched.
func FindCode(
	env *usecase.Env, tx *store.Tx, sources resolve.InputSources, poolID string, in *run.Inputs,
) (*RemoteSource, *resolve.Blocker, error) {
	ws := sources.Workspace
	in.Archive = ws.Archive
	if ws.Spec.Upload != nil {
		in.Subdir = ws.Spec.Upload.Subdir
	}
	if followed := ws.Followed; followed != nil && ws.Spec.RunsFollowedCommit() {
		in.Revision = followed.Revision
		in.Commit = followed.Commit
		in.Context = run.AtCommit(followed.Revision, followed.Ref)
	}
	if ws.Spec.Upload != nil || ws.Spec.Source == "" {
		return nil, nil, nil
	}
	address, err := source.Parse(ws.Spec.Source)
	if err != nil {
		return nil, nil, err
	}
	environment, git, blocker := sources.Fetching()
	if blocker != nil {
		return nil, blocker, nil
	}
	address = address.For(in.Engine.Binary)
	record, stored, err := findWorkspaceSource(env, tx, ws, &store.Source{
		OrgID:   ws.OrgID,
		Address: address.Origin(),
		Pool:    poolID,
		Env:     environment,
		Git:     git,
	})
	if err != nil {
		return nil, nil, err
	}
	remote := &RemoteSource{Record: record, Stored: stored, Address: address}
	remote.pointAtCopy(in)
	return remote, nil, nil
}

// pointAtCopy gives the inputs the source's latest copy.
func (s *RemoteSource) pointAtCopy(in *run.Inputs) {
	in.Archive = s.Record.Archive
	in.Revision = s.Record.Revision
	in.Commit = s.Record.Commit
	in.Subdir = path.Join(s.Record.Subdir, s.Address.Subdir)
	if s.Address.Kind == source.Git {
		in.Context = run.AtCommit(s.Record.Revision, s.Record.Ref)
	}
}

// findSource returns the stored source with the address, pool and credentials of wanted, or else wanted with its ID.
func findSource(env *usecase.Env, tx *store.Tx, wanted *store.Source) (record *store.Source, stored bool, err error) {
	identity, err := json.Marshal(wanted)
	if err != nil {
		return nil, false, fmt.Errorf("encode the source for its ID: %w", err)
	}
	wanted.ID = "src-" + env.Store.Fingerprint("source", identity)
	record, err = tx.Source(wanted.ID)
	if errors.Is(err, store.ErrNotFound) {
		return wanted, false, nil
	}
	if err != nil {
		return nil, false, fmt.Errorf("read the source: %w", err)
	}
	return record, true, nil
}

// DeclaredCode reads the latest copy of the code that the workspace's spec declares, and the engine that would run it.
// The code's archive is empty if there is no copy yet.
func DeclaredCode(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace) (run.Code, engine.Binary, error) {
	loaded, err := Load(tx, ws)
	if err != nil {
		return run.Code{}, "", err
	}
	in := run.Inputs{Files: ws.Spec.Files}
	if _, _, err := FindCode(env, tx, loaded.Sources, loaded.PoolID, &in); err != nil {
		return run.Code{}, "", err
	}
	return in.Code(), loaded.Sources.Engine().Binary, nil
}
