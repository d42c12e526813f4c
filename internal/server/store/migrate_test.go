package store

import (
	"fmt"
	"strings"
	"testing"
)

func TestASchemaFromBeforeTheFirstReleaseIsRefused(t *testing.T) {
	eachStore(t, func(f fixture) {
		f.do(func(tx *Tx) error { return tx.exec(`DELETE FROM goose_db_version WHERE version_id > 9`) })
		f.do(func(tx *Tx) error { return tx.exec(`UPDATE goose_db_version SET version_id = 8 WHERE version_id = 9`) })
		f.do(func(tx *Tx) error { return tx.exec(`DROP TABLE restoration`) })

		_, opening := Open(f.t.Context(), f.address, keyOf(1))
		_, peeking := Peek(f.t.Context(), f.address)
		for _, err := range []error{opening, peeking} {
			if !strings.Contains(fmt.Sprint(err), "schema version 8 is from before the first release") {
				f.t.Errorf("the refusal is: %v", err)
			}
		}
		f.want("the version afterwards", get(f, (*Tx).schemaVersion), 8)
	})
}
