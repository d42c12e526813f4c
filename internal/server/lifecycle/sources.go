package lifecycle

import (
	"fmt"
	"time"

	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/lfs"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
)

// useDeclaredCode points in at the latest copy of the spec's code. It links the workspace to a remote source, and asks
// for a fetch if the copy is too old. The blocker says why a run would have to wait for the code.
func (wtx *WorkspaceTx) useDeclaredCode(in *run.Inputs) (*resolve.Blocker, error) {
	remote, blocker, err := inputs.FindCode(wtx.Env, wtx.Tx, wtx.Sources, wtx.Workspace.PoolID, in)
	if err != nil {
		return nil, err
	}
	if err := wtx.identifyCode(in); err != nil {
		return nil, err
	}
	wtx.Workspace.Code.SourceID = ""
	if remote == nil {
		return blocker, nil
	}
	wtx.Workspace.Code.SourceID = remote.Record.ID
	wtx.inputLinks = append(wtx.inputLinks, store.Link{Kind: store.ToSource, Name: remote.Record.ID})
	if !remote.Stored {
		if err := wtx.Tx.SaveSource(remote.Record); err != nil {
			return nil, fmt.Errorf("add the source: %w", err)
		}
	}
	if err := checkStoredLFS(wtx.Tx, remote.Record, wtx.Workspace.FetchAfter, wtx.Now); err != nil {
		return nil, err
	}
	return requireFetch(wtx.Tx, remote, wtx.Workspace.FetchAfter, wtx.Now)
}

// requireFetch asks for a fetch unless the source has been checked since fetchAfter.
func requireFetch(tx *store.Tx, remote *inputs.RemoteSource, fetchAfter, now time.Time) (*resolve.Blocker, error) {
	switch src := remote.Record; {
	case src.Settled():
		return nil, nil
	case src.CheckedAt.Before(fetchAfter):
		if src.QueuedAt.Before(fetchAfter) {
			if err := tx.ScheduleSource(src.ID, now); err != nil {
				return nil, fmt.Errorf("schedule the fetch: %w", err)
			}
		}
		return &resolve.Blocker{
			Reason: workspace.ReasonFetching, Busy: true, Message: "Fetching " + remote.Address.String() + ".",
		}, nil
	case src.Failure != "":
		return &resolve.Blocker{
			Reason: workspace.ReasonFetchFailed, Failed: true, IgnoreIfConverged: true,
			Message: "Could not fetch " + remote.Address.String() + ": " + src.Failure + "\nFurrow keeps trying.",
		}, nil
	}
	return nil, nil
}

// awaitFetch makes a workspace that waits for a fetch due within a minute. The end of the fetch wakes it sooner,
// unless the source's last user dropped the source just as this workspace took it up.
func awaitFetch(ws *workspace.Workspace, now time.Time) {
	latest := now.Add(time.Minute)
	if ws.DueAt.IsZero() || ws.DueAt.After(latest) {
		ws.DueAt = latest
	}
}

// checkStoredLFS has a git source fetched again if an earlier release stored it with LFS pointers.
// New content starts runs, so this waits for a person's apply or retry, which sets fetchAfter.
func checkStoredLFS(tx *store.Tx, src *store.Source, fetchAfter, now time.Time) error {
	justAsked := now.Sub(fetchAfter) < time.Minute && src.CheckedAt.Before(fetchAfter)
	if src.LFSChecked || src.Address.Kind != source.Git || src.Archive == "" || !justAsked {
		return nil
	}
	code, err := trees.Open(tx, src.OrgID, src.Archive)
	if err != nil {
		return fmt.Errorf("read archive %s: %w", src.Archive, err)
	}
	pointers, err := lfs.Find(code.FS())
	if err != nil {
		return fmt.Errorf("search %s for LFS pointers: %w", src.Address, err)
	}
	src.Refetch = len(pointers) > 0
	src.LFSChecked = true
	if err := tx.SaveSource(src); err != nil {
		return fmt.Errorf("save the source: %w", err)
	}
	return nil
}

// releaseSources deletes the sources whose last link a workspace has dropped, and so their credentials.
func releaseSources(tx *store.Tx, orgID string, dropped []store.Link, now time.Time) error {
	for _, link := range dropped {
		if link.Kind != store.ToSource {
			continue
		}
		if err := releaseSource(tx, orgID, link, now); err != nil {
			return fmt.Errorf("release a source: %w", err)
		}
	}
	return nil
}

func releaseSource(tx *store.Tx, orgID string, link store.Link, now time.Time) error {
	used, err := tx.SourceUsed(orgID, link.Name)
	if err != nil {
		return err
	}
	if used {
		// Two workspaces that let go at once each see the other's link. When the source is due, its users are counted again.
		return tx.ScheduleSource(link.Name, now.Add(time.Minute))
	}
	if err := tx.DropJob(link.Name); err != nil {
		return err
	}
	return tx.DeleteSource(link.Name)
}
