package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/seal"
	"furrow/internal/testenv"
)

func TestMain(m *testing.M) {
	defer testenv.StopPostgres()
	m.Run()
}

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func keyOf(secret byte) func(bool) (*seal.Ring, error) {
	return func(bool) (*seal.Ring, error) { return seal.NewRing(seal.NewKey([32]byte{secret})), nil }
}

// fixture is an open store with one organization.
type fixture struct {
	*Store
	t              *testing.T
	address, orgID string
}

func eachStore(t *testing.T, test func(f fixture)) {
	testenv.EachDatabase(t, func(t *testing.T, address string) {
		s, err := Open(t.Context(), address, keyOf(1))
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		f := fixture{Store: s, t: t, address: address}
		f.do(addOrganization)
		f.orgID = get(f, func(tx *Tx) (Organization, error) { return tx.OrganizationByName("org") }).ID
		test(f)
	})
}

func addOrganization(tx *Tx) error {
	_, err := tx.AddOrganization(Organization{ID: "org-1", Name: "org", CreatedAt: time.Now()})
	return err
}

func (f fixture) do(fn func(*Tx) error) {
	f.t.Helper()
	if err := f.Update(f.t.Context(), fn); err != nil {
		f.t.Fatal(err)
	}
}

func get[T any](f fixture, fn func(*Tx) (T, error)) (value T) {
	f.t.Helper()
	f.do(func(tx *Tx) (err error) {
		value, err = fn(tx)
		return err
	})
	return value
}

// workspace stores a current workspace whose ID is its name.
func (f fixture) workspace(name string, upstreams ...string) *workspace.Workspace {
	ws := &workspace.Workspace{ID: name, OrgID: f.orgID, Name: name, Current: true}
	var links []Link
	for _, up := range upstreams {
		links = append(links, Link{ToWorkspace, up})
	}
	f.do(func(tx *Tx) error { return tx.SaveWorkspace(ws) })
	get(f, func(tx *Tx) ([]Link, error) { return tx.SetLinks(ws, links) })
	return ws
}

func (f fixture) want(what string, got, want any) {
	f.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestAWrongKeyAndANewerSchemaAreRefused(t *testing.T) {
	eachStore(t, func(f fixture) {
		refusal := func(secret byte) string {
			s, err := Open(t.Context(), f.address, keyOf(secret))
			if err == nil {
				err = s.Close()
			}
			return fmt.Sprint(err)
		}
		f.want("reopening", refusal(1), nil)
		f.want("another key", strings.Contains(refusal(2), "encrypted with key "+f.Key().ID()), true)
		f.do(func(tx *Tx) error {
			return tx.exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
		})
		f.want("a newer schema", strings.Contains(refusal(1), "schema version 9999"), true)
	})
}

func TestServersCanStartTogetherOnPostgres(t *testing.T) {
	address := testenv.Postgres(t)
	var starts sync.WaitGroup
	for range 3 {
		starts.Go(func() {
			s, err := Open(t.Context(), address, keyOf(1))
			if err != nil {
				t.Error(err)
				return
			}
			s.Close()
		})
	}
	starts.Wait()
}

func TestNoColumnHoldsASecretInClear(t *testing.T) {
	const secret = "hunter2"
	eachStore(t, func(f fixture) {
		ws := f.workspace("a")
		ws.Spec.Module = secret
		f.do(func(tx *Tx) error {
			return errors.Join(
				tx.SaveWorkspace(ws), tx.AddToken(access.Token{ID: "t", OwnerID: "admin"}, secret),
				tx.PutBlob(Blob{Owner: "a", Name: "b"}, []byte(secret)),
				tx.SaveRun(&run.Run{ID: "r", WorkspaceID: "a", Message: secret}),
				tx.AppendLog("r", run.PlanPhase, []byte(secret)),
				tx.SaveDocument(&Document{
					ID:    "d",
					OrgID: f.orgID,
					Spec:  Spec{Secret: &workspace.Secret{Data: map[string]string{"k": secret}}},
				}),
			)
		})
		for _, query := range []string{
			"body FROM workspaces", "hash FROM tokens", "data FROM blobs", "body FROM runs", "data FROM log_chunks",
			"body FROM documents",
		} {
			values := get(f, func(tx *Tx) ([][]byte, error) { return column[[]byte](tx, "SELECT "+query) })
			f.want(query, len(values) == 1 && !bytes.Contains(values[0], []byte(secret)), true)
		}
		f.want("the token's owner", get(f, func(tx *Tx) (access.Token, error) {
			return tx.TokenBySecret(secret)
		}).OwnerID, "admin")
	})
}

func TestAFailedTransactionChangesNothingAndWakesNobody(t *testing.T) {
	eachStore(t, func(f fixture) {
		wake, stop := f.Watch(f.orgID)
		defer stop()
		err := f.Update(t.Context(), func(tx *Tx) error {
			return errors.Join(tx.SaveWorkspace(&workspace.Workspace{ID: "a", OrgID: f.orgID, Name: "a"}), errors.ErrUnsupported)
		})
		f.want("the error", err, errors.ErrUnsupported)
		f.want("workspaces", get(f, func(tx *Tx) ([]string, error) {
			return tx.WorkspaceNames(access.Everything(f.orgID))
		}), "[]")
		f.want("wake-ups", len(wake), 0)
		f.workspace("a")
		f.want("wake-ups after a commit", len(wake), 1)
	})
}

func TestALockedWorkspaceLosesNoUpdate(t *testing.T) {
	eachStore(t, func(f fixture) {
		f.workspace("a")
		var writers sync.WaitGroup
		for range 20 {
			writers.Go(func() {
				f.want("a write", f.Update(t.Context(), func(tx *Tx) error {
					ws, err := tx.LockWorkspace("a")
					if err != nil {
						return err
					}
					ws.Generation++
					return tx.SaveWorkspace(ws)
				}), nil)
			})
		}
		writers.Wait()
		f.want("the count", get(f, func(tx *Tx) (*workspace.Workspace, error) { return tx.Workspace("a") }).Generation, 20)
	})
}

func TestALogReadsBackFromAnyOffset(t *testing.T) {
	eachStore(t, func(f fixture) {
		f.workspace("a")
		f.do(func(tx *Tx) error { return tx.SaveRun(&run.Run{ID: "r", WorkspaceID: "a"}) })
		random := rand.NewChaCha8([32]byte{})
		var whole []byte
		for _, size := range []int{1, 0, logChunkSize, 3*logChunkSize + 7, 100} {
			part := make([]byte, size)
			_, _ = random.Read(part)
			whole = append(whole, part...)
			f.do(func(tx *Tx) error { return tx.AppendLog("r", run.PlanPhase, part) })
		}
		size := int64(len(whole))
		for _, offset := range []int64{0, 1, 2, logChunkSize, logChunkSize + 1, size - 1, size} {
			for _, limit := range []int64{1, 4096, logChunkSize, size} {
				got := get(f, func(tx *Tx) ([]byte, error) { return tx.ReadLog("r", run.PlanPhase, offset, limit) })
				f.want(fmt.Sprint(limit, " bytes at ", offset), bytes.Equal(got, whole[offset:min(offset+limit, size)]), true)
			}
		}
	})
}

func TestInvalidateReachesEverythingDownstreamAndNothingElse(t *testing.T) {
	eachStore(t, func(f fixture) {
		f.workspace("top")
		f.workspace("left", "top")
		f.workspace("right", "top")
		f.workspace("bottom", "left", "right")
		f.workspace("apart", "elsewhere")
		f.do(func(tx *Tx) error { return tx.Invalidate(f.orgID, Link{ToWorkspace, "top"}, now) })
		var stale []string
		for _, ws := range get(f, func(tx *Tx) ([]*workspace.Workspace, error) {
			return tx.WorkspacesAfter(access.Everything(f.orgID), "", 10)
		}) {
			if ws.Stale && ws.DueAt.Equal(now) {
				stale = append(stale, ws.Name)
			}
		}
		f.want("stale", stale, "[bottom left right]")
	})
}

func TestARemovedWorkspaceFreesItsNameAndKeepsItsState(t *testing.T) {
	eachStore(t, func(f fixture) {
		ws := f.workspace("a")
		for _, v := range []state.Version{{ID: "v1", Pending: true}, {ID: "v2"}, {ID: "v3", Pending: true}, {ID: "v1"}} {
			v.WorkspaceID = "a"
			f.do(func(tx *Tx) error { return tx.SaveStateVersion(&v) })
		}
		ws.Removed = true
		f.do(func(tx *Tx) error {
			return errors.Join(
				tx.SaveWorkspace(ws), tx.SaveWorkspace(&workspace.Workspace{ID: "again", OrgID: f.orgID, Name: "a"}),
			)
		})
		f.want("the name's owner", get(f, func(tx *Tx) (string, error) { return tx.WorkspaceID(f.orgID, "a") }), "again")
		ids := func(w Window) (ids []string) {
			for _, v := range get(f, func(tx *Tx) ([]*state.Version, error) { return tx.StateVersions("a", w) }) {
				ids = append(ids, v.ID)
			}
			return ids
		}
		f.want("versions, as they were completed", ids(Window{Limit: 9}), "[v1 v2]")
		f.want("the next page", ids(Window{After: "v1", Limit: 9}), "[v2]")
	})
}

func TestASetHoldsThoseBeneathItAndNoLookalikes(t *testing.T) {
	eachStore(t, func(f fixture) {
		for name, set := range map[string]string{
			"same":     "é/a_",
			"beneath":  "é/a_/f.yaml",
			"longer":   "é/a_b",
			"wildcard": "é/ab/f.yaml",
			"above":    "é",
		} {
			ws := f.workspace(name)
			ws.ApplySet = set
			f.do(func(tx *Tx) error { return tx.SaveWorkspace(ws) })
		}
		var names []string
		for _, ws := range get(f, func(tx *Tx) ([]*workspace.Workspace, error) {
			return tx.WorkspacesInSet(f.orgID, "é/a_")
		}) {
			names = append(names, ws.Name)
		}
		f.want("the set", names, "[beneath same]")
	})
}
