package inputs

import (
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// MergeSource returns the source of a commit's merge into a fetched branch, and whether that is stored yet.
// It names both commits, so it is fetched once.
func MergeSource(env *usecase.Env, tx *store.Tx, branch *store.Source, head string) (*store.Source, bool, error) {
	wanted := &store.Source{
		OrgID: branch.OrgID, Address: branch.Address, Pool: branch.Pool, RepositoryID: branch.RepositoryID,
		Merge: store.SourceMerge{Head: head, BranchID: branch.ID, BaseArchive: branch.Archive},
	}
	wanted.Address.Ref = branch.Revision
	return findSource(env, tx, wanted)
}
