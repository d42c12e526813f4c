// Package preview works out what proposed documents and code would do to every workspace, and changes nothing.
package preview

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/preview"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Service makes, reads and cancels previews.
type Service struct {
	*usecase.Env
	// Moved, if set, is called in each transaction that changes the preview of a pull request.
	Moved func(*store.Tx, *preview.Preview) error
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}

// Merge is the result of merging a pull request into its base branch.
type Merge struct {
	// ID, if set, is the preview's ID, from ident.New(IDPrefix). To ask again with the same ID makes no second preview.
	ID          string
	PullRequest preview.PullRequest
	// BaseRef is the full name of the base branch, such as refs/heads/main.
	BaseRef string
	// Archive is the merged tree, and Revision the merge's commit.
	Archive, Revision string
}

// IDPrefix begins the ID of every preview.
const IDPrefix = "preview"

var errNotYet = fault.New(fault.Conflict, "previews are not built yet")

// Create starts a preview of an apply.
func (s *Service) Create(context.Context, access.Caller, string, protocol.PreviewRequest) (protocol.Preview, error) {
	return protocol.Preview{}, errNotYet
}

// CreateForMerge starts the preview of a pull request, with the rights of its Repository.
func (s *Service) CreateForMerge(context.Context, Merge) (*preview.Preview, error) {
	return nil, errNotYet
}

// Get reads a preview, or waits a while for it to change.
func (s *Service) Get(context.Context, access.Caller, string, string, protocol.PreviewQuery) (protocol.Preview, error) {
	return protocol.Preview{}, errNotYet
}

// Cancel ends a preview and its plans.
func (s *Service) Cancel(context.Context, access.Caller, string, string) (protocol.Preview, error) {
	return protocol.Preview{}, errNotYet
}

// CancelIn is Cancel within a transaction, for a caller that has checked the right to it.
func (s *Service) CancelIn(_ *store.Tx, _, _ string) error { return errNotYet }

// Read returns a preview as it is stored, or store.ErrNotFound.
func Read(*store.Tx, string) (*preview.Preview, error) { return nil, errNotYet }

// Describe returns what a caller may see of a preview.
func Describe(*store.Tx, access.Caller, *preview.Preview, bool) (protocol.Preview, error) {
	return protocol.Preview{}, errNotYet
}

// BasisOf returns what the plan of an item was made from.
func BasisOf(*store.Tx, *preview.Item) (preview.Basis, error) { return preview.Basis{}, errNotYet }
