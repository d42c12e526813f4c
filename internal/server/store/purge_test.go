package store

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/server/seal"
)

// serverTables hold no row of any one organization.
var serverTables = []string{
	"chores", "encryption_key", "identity", "last_restore", "restoration",
	"sessions", "signin_failures", "tickets", "users",
}

// referents names the table whose ID a column holds.
var referents = map[string]string{
	"org_id": "organizations", "workspace_id": "workspaces", "source_id": "workspaces", "run_id": "runs",
	"team_id": "teams", "user_id": "users", "pool_id": "pools", "set_id": "variable_sets",
	"profile_id": "documents", "project_id": "projects",
	"variable_sets.owner_id": "projects", "tokens.owner_id": "teams", "blobs.owner_id": "organizations",
	"blob_contents.owner_id": "organizations", "content_id": "blob_contents",
	"links.name": "sources", "jobs.subject_id": "runs",
	"repository_id": "documents", "pull_request_id": "pull_requests", "preview_id": "previews",
}

// sampleRow returns a row of a table, all of whose texts end in mark. Those in fixed are used as they are.
func sampleRow(t table, mark string, fixed map[string]string) Batch {
	row := make([]Cell, len(t.columns))
	for i, c := range t.columns {
		text := "some-" + mark
		for _, key := range []string{c.Name, t.name + "." + c.Name} {
			if parent := referents[key]; parent != "" {
				text = parent + "-" + mark
			}
		}
		if c.Name == "id" {
			text = t.name + "-" + mark
		}
		if given := fixed[c.Name]; given != "" {
			text = given
		}
		row[i] = Cell{Bytes: []byte(text)}
	}
	return Batch{Table: t.name, Columns: t.columns, Rows: [][]Cell{row}}
}

// sampleRows returns a row for each way in which a table can hold something of the organization with the mark.
func sampleRows(t table, mark string) []Batch {
	variants := []map[string]string{nil}
	switch t.name {
	case "links":
		variants = []map[string]string{{"kind": "source"}}
	case "repositories":
		variants = []map[string]string{{"id": "documents-" + mark, "source_id": "sources-" + mark}}
	case "blobs":
		for _, owner := range []string{"workspaces", "runs", "state_versions", "previews"} {
			variants = append(variants, map[string]string{"owner_id": owner + "-" + mark})
		}
	case "tokens":
		variants = append(variants, map[string]string{"id": mark, "hash": mark, "owner_id": "organizations-" + mark})
	case "jobs":
		fetch := map[string]string{"id": mark, "kind": "fetch", "subject_id": "sources-" + mark, "workspace_id": "-"}
		variants = append(variants, fetch)
	}
	var rows []Batch
	for _, fixed := range variants {
		rows = append(rows, sampleRow(t, mark, fixed))
	}
	return rows
}

// rowsWith counts, by table, the rows that have a text which ends in mark.
func (f fixture) rowsWith(mark string) map[string]int {
	counts := map[string]int{}
	marked := func(c Cell) bool { return strings.HasSuffix(string(c.Bytes), mark) }
	err := f.Dump(f.t.Context(), func(Snapshot) error { return nil }, func(b Batch) error {
		for _, row := range b.Rows {
			if slices.ContainsFunc(row, marked) {
				counts[b.Table]++
			}
		}
		return nil
	})
	if err != nil {
		f.t.Fatal(err)
	}
	return counts
}

func TestADeletedOrganizationLeavesNoRow(t *testing.T) {
	eachStore(t, func(f fixture) {
		owned := map[string]bool{"audit_events": true, "users": true}
		// These go with their blobs.
		owned["blob_contents"] = true
		owned["blob_chunks"] = true
		for _, rows := range organizationRows {
			owned[rows.table] = true
		}
		var filling []Batch
		for _, each := range get(f, (*Tx).tables) {
			switch {
			case owned[each.name]:
				filling = slices.Concat(filling, sampleRows(each, "doomed"), sampleRows(each, "spared"))
			case !slices.Contains(serverTables, each.name):
				f.t.Fatalf("table %s is not classified; add it to organizationRows, or to serverTables", each.name)
			}
		}
		f.do(func(tx *Tx) error {
			for _, batch := range filling {
				if err := tx.insert(batch); err != nil {
					return fmt.Errorf("fill %s: %w", batch.Table, err)
				}
			}
			return nil
		})
		spared := f.rowsWith("spared")
		f.want("the number of tables filled", len(spared), len(owned))

		f.do(func(tx *Tx) error { return tx.DeleteOrganization("organizations-doomed") })
		f.want("what is left", f.rowsWith("doomed"), map[string]int{"users": 1, "audit_events": 1})
		f.want("the rows with its ID", f.rowsWith("organizations-doomed"), map[string]int{})
		f.want("the other organization's rows", f.rowsWith("spared"), spared)
	})
}

func TestAnUpgradeKeepsProjectsWorkingAndDropsUnusedSources(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	file, restored := filepath.Join(dir, "furrow.db"), filepath.Join(dir, "restored.db")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ring, err := unpackRelease("testdata/releases/schema-9", file)
	check(err)
	old, err := connect(ctx, file)
	check(err)
	released := fixture{Store: old, t: t}
	released.do(func(tx *Tx) error {
		return tx.exec(`INSERT INTO sources (id, repository, body) VALUES ('used', '', 'x'), ('left', '', 'x');
			INSERT INTO links (workspace_id, org_id, kind, name)
			SELECT id, org_id, 'source', 'used' FROM workspaces WHERE name = 'app'`)
	})
	var backup []Batch
	check(old.Dump(ctx, func(Snapshot) error { return nil }, func(b Batch) error {
		backup = append(backup, b)
		return nil
	}))
	check(old.Close())
	check(Load(ctx, restored, 9, time.Now(), func(yield func(Batch, error) bool) {
		for _, b := range backup {
			if !yield(b, nil) {
				return
			}
		}
	}))

	for _, address := range []string{file, restored} {
		s, err := Open(ctx, address, func(bool) (*seal.Ring, error) { return ring, nil })
		check(err)
		f := fixture{Store: s, t: t}
		org := get(f, func(tx *Tx) (Organization, error) { return tx.OrganizationByName("default") })
		f.do(func(tx *Tx) error { return tx.SaveProject(access.Project{ID: "prj-new", OrgID: org.ID, Name: "new"}) })
		for name, want := range map[string]bool{access.DefaultProject: true, "payments": true, "new": false} {
			f.want("whether "+name+" has the default pool", get(f, func(tx *Tx) (bool, error) {
				project, err := tx.ProjectByName(org.ID, name)
				if err != nil {
					return false, err
				}
				p, err := tx.DefaultPoolFor(project.Scope())
				return p.Admits("ws-any", project.ID), err
			}), want)
		}
		sources := get(f, func(tx *Tx) ([]string, error) { return column[string](tx, `SELECT id FROM sources`) })
		f.want("the sources", sources, []string{"used"})
		owned := get(f, func(tx *Tx) ([]string, error) {
			return column[string](tx, `SELECT name FROM blobs WHERE owner_id LIKE 'org-%'`)
		})
		f.want("whether the release has archives", len(owned) > 0, true)
		f.want("the archives that a server converts", len(get(f, (*Tx).PackedArchives)), len(owned))
		check(s.Close())
	}
}
