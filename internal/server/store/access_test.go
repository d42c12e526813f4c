package store

import (
	"io/fs"
	"testing"

	"github.com/pressly/goose/v3"

	"furrow/internal/core/access"
	"furrow/internal/core/ident"
	"furrow/internal/testenv"
)

func TestATokenFromBeforeUsersBelongsToAdmin(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, address string) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		dialect := goose.DialectSQLite3
		if IsPostgres(address) {
			dialect = goose.DialectPostgres
		}
		old, err := connect(t.Context(), address)
		must(err)
		files, err := fs.Sub(migrations, "migrations")
		must(err)
		provider, err := goose.NewProvider(dialect, old.writer, files)
		must(err)
		_, err = provider.UpTo(t.Context(), 1)
		must(err)
		_, err = old.writer.Exec(`INSERT INTO organizations (id, name) VALUES ('org-abc', 'default');
			INSERT INTO tokens (id, hash, name, role, created_at) VALUES ('at-1', '` + ident.Hash("secret") + `', 'admin', 'admin', 1000)`)
		must(err)
		must(old.writer.Close())
		must(old.reader.Close())

		s, err := Open(t.Context(), address, keyOf(1))
		must(err)
		defer s.Close()
		f := fixture{Store: s, t: t}
		token := get(f, func(tx *Tx) (access.Token, error) { return tx.TokenBySecret("secret") })
		f.want("whether it is a user's, for good", token.Kind == access.KindUser && token.ExpiresAt.IsZero(), true)
		f.want("whether its owner is a site admin", get(f, func(tx *Tx) (access.User, error) { return tx.User(token.OwnerID) }).SiteAdmin, true)
		c := access.Caller{Kind: access.KindUser, ID: token.OwnerID}
		f.do(func(tx *Tx) error { return tx.LoadRights(&c) })
		f.want("what admin owns", c.Owner, "[org-abc]")
		f.want("the default project", get(f, func(tx *Tx) (access.Project, error) { return tx.Project(access.DefaultProjectID("org-abc")) }).Name, access.DefaultProject)
	})
}
