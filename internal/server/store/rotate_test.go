package store

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/signin"
	"furrow/internal/server/seal"
	"furrow/internal/testenv"
)

// keyed is a database with a key file, and more rows of each sealed kind than one step of a walk takes.
type keyed struct {
	fixture
	keyFile string
}

func eachKeyed(t *testing.T, test func(k keyed)) {
	testenv.EachDatabase(t, func(t *testing.T, address string) {
		k := keyed{fixture{t: t, address: address}, filepath.Join(t.TempDir(), "key")}
		k.Store = k.reopen()
		k.do(addOrganization)
		k.orgID = get(k.fixture, func(tx *Tx) (string, error) {
			org, err := tx.OrganizationByName("org")
			return org.ID, err
		})
		k.workspace("ws")
		k.do(func(tx *Tx) error {
			r := &run.Run{ID: "run", WorkspaceID: "ws"}
			r.Begin("ada", now)
			err := tx.SaveRun(r)
			for i := 0; i < walkRows+10 && err == nil; i++ {
				if err = tx.PutBlob(Blob{Owner: "owner", Name: fmt.Sprint(i)}, []byte("blob")); err == nil {
					err = tx.AppendLog("run", run.PlanPhase, []byte("x"))
				}
			}
			return err
		})
		test(k)
	})
}

func (k keyed) reopen() *Store {
	k.t.Helper()
	s, err := Open(k.t.Context(), k.address, func(fresh bool) (*seal.Ring, error) {
		return seal.LoadRing(k.keyFile, fresh)
	})
	if err != nil {
		k.t.Fatal(err)
	}
	k.t.Cleanup(func() { s.Close() })
	return s
}

func (k keyed) openWith(keys ...*seal.Key) (*Store, error) {
	s, err := Open(k.t.Context(), k.address, func(bool) (*seal.Ring, error) { return seal.NewRing(keys...), nil })
	if err == nil {
		k.t.Cleanup(func() { s.Close() })
	}
	return s, err
}

func (k keyed) addKey() (*Store, *seal.Key) {
	k.t.Helper()
	operator := k.reopen()
	key, err := operator.Keys().Add()
	if err != nil {
		k.t.Fatal(err)
	}
	return operator, key
}

// wantWhole requires that the key alone opens every value.
func (k keyed) wantWhole(key *seal.Key) *Store {
	k.t.Helper()
	s, err := k.openWith(key)
	if err != nil {
		k.t.Fatal(err)
	}
	if values, damage, err := s.verify(k.t.Context()); err != nil || len(damage) > 0 || values < 2*walkRows {
		k.t.Fatalf("of %d values these do not open: %v, %v", values, damage, err)
	}
	return s
}

func TestARotationLosesNoWriteOfARunningServer(t *testing.T) {
	eachKeyed(t, func(k keyed) {
		old, fingerprint := k.Key(), k.Fingerprint("inputs", nil)
		signature := old.Digest("url", nil)
		fail := func(tx *Tx) (Failures, error) { return tx.CountFailure(signin.AccountLimit("ada"), now) }
		get(k.fixture, fail)
		operator, key := k.addKey()
		ctx, stop := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		var last [4]string
		for i := range last {
			writers.Go(func() {
				for n := 0; n < 3 || ctx.Err() == nil; n++ {
					last[i] = fmt.Sprint("write ", n)
					if err := k.Update(t.Context(), func(tx *Tx) error {
						return tx.PutBlob(Blob{Owner: "owner", Name: fmt.Sprint(i)}, []byte(last[i]))
					}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		_, err := operator.Rotate(t.Context(), key)
		stop()
		writers.Wait()
		k.want("the rotation's error", err, nil)

		_, err = k.openWith(old)
		k.want("the old key is refused", err != nil && strings.Contains(err.Error(), "encrypted with key "+key.ID()), true)
		after := fixture{Store: k.wantWhole(key), t: k.t}
		for i, want := range last {
			k.want("the last write", string(get(after, func(tx *Tx) ([]byte, error) {
				return tx.Blob(Blob{Owner: "owner", Name: fmt.Sprint(i)})
			})), want)
		}
		k.want("the fingerprint", after.Fingerprint("inputs", nil), fingerprint)
		k.want("the count of failed sign-ins", get(after, fail).Count, 2)
		k.want("an old signature, while the file has its key", k.Keys().Signed(signature, "url", nil), true)
		k.want("an old signature, once it has not", after.Keys().Signed(signature, "url", nil), false)
	})
}

func TestAnUnfinishedRotationNeedsBothKeysAndCanBeFinished(t *testing.T) {
	eachKeyed(t, func(k keyed) {
		old := k.Key()
		stranded, _ := k.openWith(old)
		operator, key := k.addKey()
		k.want("switching", operator.Update(t.Context(), func(tx *Tx) error { return tx.switchKey(key) }), nil)
		for _, alone := range []*seal.Key{old, key} {
			_, err := k.openWith(alone)
			k.want("one key alone is refused", err != nil, true)
		}
		k.want("a server without the new key is not ready", stranded.Ping(t.Context()) != nil, true)
		k.want("nor does it write", stranded.Update(t.Context(), func(tx *Tx) error {
			return tx.PutBlob(Blob{Owner: "a", Name: "b"}, nil)
		}) != nil, true)
		_, third := k.addKey()
		_, err := k.reopen().Rotate(t.Context(), third)
		k.want("a second rotation is refused", err != nil && strings.Contains(err.Error(), "unfinished"), true)
		_, err = k.reopen().Rotate(t.Context(), key)
		k.want("finishing", err, nil)
		k.wantWhole(key)
	})
}

func TestVerifyNamesADamagedValue(t *testing.T) {
	eachKeyed(t, func(k keyed) {
		k.do(func(tx *Tx) error {
			return tx.exec(`UPDATE blobs SET data = (SELECT data FROM blobs WHERE name = '8') WHERE name = '7'`)
		})
		_, damage, err := k.verify(t.Context())
		k.want(
			"what is found", fmt.Sprint(len(damage), err, strings.Contains(fmt.Sprint(damage), "owner/7 is damaged")),
			"1 <nil> true",
		)
	})
}

// verify opens every sealed value. It returns how many there are, and an error for each that is damaged.
func (s *Store) verify(ctx context.Context) (values int, damage []error, err error) {
	err = s.EachRecord(ctx, func(_ *Tx, r Record) error {
		values++
		if r.Damaged {
			damage = append(damage, &DamageError{Label: r.Label})
		}
		return nil
	})
	return values, damage, err
}
