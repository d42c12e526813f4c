package lifecycle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
)

// useSource points in at the latest copy of a remote source, and asks for a fetch if that is too old.
func (wtx *WorkspaceTx) useSource(address source.Address, in *run.Inputs) (*resolve.Blocker, error) {
	env, git, obstacle := wtx.Sources.Fetching()
	if obstacle != nil {
		return obstacle, nil
	}
	address = address.For(in.Engine.Binary)
	src := &store.Source{
		OrgID:   wtx.Workspace.OrgID,
		Address: address.Origin(),
		Pool:    wtx.Workspace.PoolID,
		Env:     env,
		Git: protocol.GitCredentials{
			Username: git["username"], Password: git["password"], SSHKey: git["sshKey"], KnownHosts: git["knownHosts"],
		},
	}
	identity, err := json.Marshal(src)
	if err != nil {
		return nil, err
	}
	src.ID = "src-" + wtx.Env.Store.Fingerprint("source", identity)
	wtx.links = append(wtx.links, store.Link{Kind: store.ToSource, Name: src.ID})
	stored, err := wtx.Tx.Source(src.ID)
	if errors.Is(err, store.ErrNotFound) {
		stored = src
		err = wtx.Tx.SaveSource(src)
	}
	if err != nil {
		return nil, err
	}
	src = stored
	in.Archive = src.Archive
	in.Revision = src.Revision
	in.Subdir = path.Join(src.Subdir, address.Subdir)
	if address.Kind == source.Git {
		in.Context = run.AtCommit(src.Revision, src.Ref)
	}
	if err := wtx.checkStoredLFS(src); err != nil {
		return nil, err
	}
	switch {
	case src.Settled():
		return nil, nil
	case src.CheckedAt.Before(wtx.Workspace.FetchAfter):
		if src.QueuedAt.Before(wtx.Workspace.FetchAfter) {
			err = wtx.Tx.ScheduleSource(src.ID, wtx.Now)
		}
		return &resolve.Blocker{
			Reason:  workspace.ReasonFetching,
			Busy:    true,
			Message: "Fetching " + address.String() + ".",
		}, err
	case src.Failure != "":
		return &resolve.Blocker{
			Reason: workspace.ReasonFetchFailed, Failed: true, IgnoreIfConverged: true,
			Message: "Could not fetch " + address.String() + ": " + src.Failure + "\nFurrow keeps trying.",
		}, nil
	}
	return nil, nil
}

// checkStoredLFS has a git source fetched again if an earlier release stored it with LFS pointers.
// New content starts runs, so this waits for a person's apply or retry, which sets FetchAfter.
func (wtx *WorkspaceTx) checkStoredLFS(src *store.Source) error {
	justAsked := wtx.Now.Sub(wtx.Workspace.FetchAfter) < time.Minute && src.CheckedAt.Before(wtx.Workspace.FetchAfter)
	if src.LFSChecked || src.Address.Kind != source.Git || src.Archive == "" || !justAsked {
		return nil
	}
	data, err := wtx.Tx.Blob(blob.Archive(src.OrgID, src.Archive))
	if err != nil {
		return err
	}
	src.Refetch, err = archive.HasLFSPointer(bytes.NewReader(data), archive.Limits{Packed: int64(len(data))})
	if err != nil {
		return fmt.Errorf("search %s for LFS pointers: %w", src.Address, err)
	}
	src.LFSChecked = true
	return wtx.Tx.SaveSource(src)
}

// releaseSources deletes the sources whose last link a workspace has dropped, and so their credentials.
func releaseSources(tx *store.Tx, orgID string, dropped []store.Link, now time.Time) error {
	for _, link := range dropped {
		if link.Kind != store.ToSource {
			continue
		}
		used, err := tx.Used(orgID, link)
		if err != nil {
			return fmt.Errorf("look for the users of a source: %w", err)
		}
		if used {
			// Two workspaces that let go at once each see the other's link, so queueFetch looks again.
			err = tx.ScheduleSource(link.Name, now.Add(time.Minute))
		} else {
			err = errors.Join(tx.DropJob(link.Name), tx.DeleteSource(link.Name))
		}
		if err != nil {
			return fmt.Errorf("release a source: %w", err)
		}
	}
	return nil
}
