package lifecycle

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"furrow/internal/server/trees"
)

// rootInUpload returns where the root module is within an archive that a client has uploaded.
//
// The stock CLI uploads the tree above only if its own directory ends in the working directory. From a copy of the
// module that lies anywhere else, it uploads just that copy, which must work where nobody has set a working directory.
func rootInUpload(wtx *WorkspaceTx, archive string) (string, error) {
	dir := path.Clean(wtx.Workspace.WorkingDirectory())
	if !wtx.Workspace.WorkingDirectoryFollowsSource() {
		return dir, nil
	}
	uploaded, err := trees.Open(wtx.Tx, wtx.Workspace.OrgID, archive)
	if err != nil {
		return "", fmt.Errorf("open the upload: %w", err)
	}
	_, _, err = uploaded.Resolve(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return ".", nil
	}
	if err != nil {
		return "", fmt.Errorf("look for %s in the upload: %w", dir, err)
	}
	return dir, nil
}
