package lifecycle

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"furrow/internal/core/affected"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

// CodeComparison is how proposed code stands to a workspace's code of today.
type CodeComparison struct {
	// Same says that the two agree in all that the workspace reads.
	Same bool
	// Cause lists the files in which they differ, if that is known.
	Cause *run.Cause
}

// CompareCode judges proposed code as a real run's would be judged, and names the code of both inputs. paths are the
// globs of the proposed spec. It changes ws, which must not be saved afterwards.
func CompareCode(
	env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, paths []string, today, proposed *run.Inputs,
) (c CodeComparison, err error) {
	wtx := newWorkspaceTx(env, tx, ws, nil)
	if err := wtx.identifyCode(today); err != nil {
		return c, err
	}
	earlier := ws.Code.Current()
	if today.Archive == "" || proposed.Archive == "" {
		return c, nil
	}
	if today.Archive == proposed.Archive && today.Subdir == proposed.Subdir && slices.Equal(paths, ws.Spec.Paths) {
		proposed.Identity = today.Identity
		return CodeComparison{Same: true}, nil
	}
	top, within := strings.CutSuffix("/"+today.Subdir, strings.TrimSuffix("/"+proposed.Subdir, "/"))
	if within && top != "" && today.Revision != "" && proposed.Revision == "" {
		return wtx.compareUpload(top[1:], paths, *today, *proposed)
	}
	ws.Spec.Paths = paths
	if err := wtx.identifyCode(proposed); err != nil {
		return c, err
	}
	if ws.Code.Current() == earlier {
		return CodeComparison{Same: true}, nil
	}
	c.Cause, err = ws.Code.Cause(earlier, affected.CopyOf(*proposed), wtx.differ())
	return c, err
}

// compareUpload compares a commit with an upload from a checkout. An upload begins at the nearest directory that holds
// all that its module needs, and top is that directory in the commit.
func (wtx *WorkspaceTx) compareUpload(top string, paths []string, commit, upload run.Inputs) (CodeComparison, error) {
	changes, err := diffBelow(wtx.Tx, wtx.Workspace.OrgID, commit.Archive, top, upload.Archive)
	if isUnreadable(err) || errors.Is(err, fs.ErrNotExist) {
		return CodeComparison{}, nil
	}
	if err != nil {
		return CodeComparison{}, fmt.Errorf("compare an upload with the commit: %w", err)
	}
	history := &wtx.Workspace.Code
	history.Paths = paths
	known := func(_, _ string) ([]tree.Change, error) { return changes, nil }
	cause, err := history.Cause(history.Current(), affected.Copy{Archive: upload.Archive, Subdir: commit.Subdir}, known)
	return CodeComparison{Same: cause == nil, Cause: cause}, err
}

func diffBelow(tx *store.Tx, orgID, whole, top, part string) ([]tree.Change, error) {
	before, err := trees.Open(tx, orgID, whole)
	if err != nil {
		return nil, err
	}
	after, err := trees.Open(tx, orgID, part)
	if err != nil {
		return nil, err
	}
	dir, err := before.Lookup(top)
	if err != nil {
		return nil, err
	}
	if dir.Kind != tree.Directory {
		return nil, fs.ErrNotExist
	}
	changes, err := tree.Diff(tree.Tree{Root: dir.Digest, Objects: before.Objects}, after)
	for i := range changes {
		changes[i].Path = path.Join(top, changes[i].Path)
	}
	return changes, err
}
