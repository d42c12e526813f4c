package server

import (
	"context"
	"errors"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// Verify reads everything stored, and reports what is damaged.
func (s Storage) Verify(ctx context.Context, report func(protocol.Verification) error) error {
	return s.with(ctx, func(st *store.Store) error {
		verify, err := offline(st).Mend.Verify(ctx, doctor())
		if err != nil {
			return err
		}
		return verify(report)
	})
}

// doctor is the caller of what works without a server. Whoever can read the key and the database is a site admin in all
// but name.
func doctor() access.Caller {
	return access.Caller{Kind: access.KindUser, Name: "furrow doctor", SiteAdmin: true}
}

// Mend mends a damaged record.
func (s Storage) Mend(ctx context.Context, req protocol.MendRequest) (mended protocol.Mended, err error) {
	err = s.with(ctx, func(st *store.Store) error {
		mended, err = offline(st).Mend.Mend(ctx, doctor(), req)
		return err
	})
	return mended, ownWords(err)
}

// Inspection is what a look at a database finds.
type Inspection struct {
	store.KeyUse
	// Spare are the keys in the file that the database does not need.
	Spare []string
	// WriteError is why the database takes no writes, if it does not.
	WriteError error
}

// Inspect opens the database.
func (s Storage) Inspect(ctx context.Context) (found Inspection, err error) {
	err = s.with(ctx, func(st *store.Store) error {
		err := st.View(ctx, func(tx *store.Tx) (err error) {
			found.KeyUse, err = tx.KeyUse()
			return err
		})
		for _, key := range st.Keys().Keys() {
			if id := key.ID(); id != found.Current && id != found.Former {
				found.Spare = append(found.Spare, id)
			}
		}
		found.WriteError = st.ProbeWrite(ctx, time.Now())
		return err
	})
	return found, err
}

// RegainAdmin returns a new token and a sign-in link of the user admin. The audit log names the operator.
func (s Storage) RegainAdmin(ctx context.Context, operator string) (token string, link protocol.SignInLink, err error) {
	err = s.with(ctx, func(st *store.Store) (err error) {
		token, link, err = offline(st).SignIn.RegainAdmin(ctx, operator)
		return err
	})
	return token, link, ownWords(err)
}

// ownWords strips the internal steps from around a use case's refusal, as an HTTP face does.
// A command that calls a use case directly prints the whole error.
func ownWords(err error) error {
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return refusal
	}
	return err
}
