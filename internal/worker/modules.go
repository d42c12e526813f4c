package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
)

// sendModules sends the modules that a plan has resolved, if the runner left any. The plan is valid without them.
func (r *relay) sendModules(result *run.Result) error {
	dir := r.s.Output(protocol.Modules)
	if _, err := os.Stat(dir); result.Outcome != run.Succeeded || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	files, err := tree.Build(os.DirFS(dir), nil)
	if err != nil {
		return err
	}
	err = r.worker.retry(r.ctx, "upload the modules", transferTimeout, func(ctx context.Context) error {
		return r.lease.PutTree(ctx, protocol.Modules, files)
	})
	if !refused(err) {
		return err
	}
	r.warn(result, fmt.Sprintf("The server refused the plan's modules, so later runs download them again: %v", err))
	return nil
}
