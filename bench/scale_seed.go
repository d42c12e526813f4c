package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"furrow/internal/core/ident"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/seal"
)

const originalName = "original"

func scaleDocuments() string {
	return fmt.Sprintf(`
{apiVersion: furrow/v1, kind: Profile, metadata: {name: p},
  spec: {env: {AWS_REGION: eu-west-1}, sync: {enabled: true, period: %s}}}
---
{apiVersion: furrow/v1, kind: Workspace, metadata: {name: %s, labels: {env: prod}},
  spec: {module: 'variable "size" {}', vars: {size: 3}, profiles: [p]}}
`, scaleSync().Period, originalName)
}

// convergeOriginal takes one workspace through an apply, a full check and a replay.
func (l *lab) convergeOriginal(s server) {
	c := startCrew([]server{s})
	defer c.dismiss()
	sh := l.shell(s.env)
	sh.write("original.yaml", scaleDocuments())
	sh.run("furrow", "apply", "-f", "original.yaml", "--wait")
	sh.run("furrow", "sync", originalName)
	sh.run("furrow", "sync", originalName)
	if ws := must(protocol.Get[protocol.Workspace](
		context.Background(), s.client, protocol.KindWorkspace, originalName,
	)); ws.Status.Sync.Method != workspace.ByReplay {
		panic(fmt.Sprintf("the original is not checked by replay: %+v", ws.Status.Sync))
	}
}

// cloner copies the original workspace's rows, but for its logs, straight into the database.
type cloner struct {
	db  postgres
	key *seal.Key
	// ids are those of the original, its runs and its state. A clone has its mark in each.
	ids   []string
	marks []string
}

const markSize = 12

func marked(id, mark string) string {
	at := strings.IndexByte(id, '-') + 1
	return id[:at] + mark + id[at+markSize:]
}

func cloneName(i int) string { return fmt.Sprintf("w%07d", i) }

// seed makes the clones, and returns their IDs and the time from which they are due.
func seed(db postgres, keyFile string, size int) (ids []string, epoch time.Time) {
	c := cloner{db: db, key: must(seal.LoadRing(keyFile, false)).Newest()}
	db.with(func(ctx context.Context, conn *pgx.Conn) {
		c.ids = must(pgx.CollectRows(
			must(conn.Query(ctx,
				`SELECT id FROM workspaces UNION ALL SELECT id FROM runs UNION ALL SELECT id FROM state_versions`)),
			pgx.RowTo[string],
		))
	})
	for range size {
		c.marks = append(c.marks, ident.New("")[1:][:markSize])
	}
	slices.Sort(c.marks)
	for _, mark := range c.marks {
		ids = append(ids, marked(c.ids[0], mark))
	}
	took := seconds(func() {
		var copying sync.WaitGroup
		copying.Go(func() { c.copy("blobs", `owner_id NOT LIKE 'org-%'`, nil) })
		for _, table := range []string{"runs", "state_versions", "links", "workspace_tags"} {
			c.copy(table, "TRUE", nil)
		}
		copying.Wait()
		db.exec(`VACUUM ANALYZE`)
		db.exec(`CHECKPOINT`)
	})
	// Workspaces come last, so that few are overdue when the servers start. They take less time than the rest.
	epoch = time.Now().Add(time.Duration((2 + took*0.6) * float64(time.Second)))
	c.copy("workspaces", "TRUE", scheduler(epoch, size))
	db.exec(`VACUUM ANALYZE workspaces`)
	db.exec(`CHECKPOINT`)
	return ids, epoch
}

// row is a row by its columns' names, with its sealed value open.
type row map[string]any

// sealed returns the row's sealed column and its label, if it has one.
func (r row) sealed() (column, label string) {
	switch {
	case r["body"] != nil:
		return "body", r["id"].(string)
	case r["data"] != nil:
		return "data", r["owner_id"].(string) + "/" + r["name"].(string)
	}
	return "", ""
}

// copy clones a table's rows. adjust, if set, changes a clone's row while it still has the original's IDs.
func (c cloner) copy(table, where string, adjust func(r row, id string, i int)) {
	c.db.with(func(ctx context.Context, conn *pgx.Conn) {
		// That skips the checks of foreign keys, so the tables may be filled in any order.
		must(conn.Exec(ctx, `SET session_replication_role = replica`))
		for _, original := range must(pgx.CollectRows(
			must(conn.Query(ctx, `SELECT * FROM `+table+` WHERE `+where)), pgx.RowToMap,
		)) {
			if column, label := row(original).sealed(); column != "" {
				original[column] = must(c.key.Open(label, original[column].([]byte)))
			}
			columns, clone := slices.Collect(maps.Keys(original)), row{}
			must(conn.CopyFrom(ctx, pgx.Identifier{table}, columns, pgx.CopyFromSlice(len(c.marks),
				func(i int) (values []any, _ error) {
					maps.Copy(clone, original)
					if adjust != nil {
						adjust(clone, marked(c.ids[0], c.marks[i]), i)
					}
					c.rename(clone, c.marks[i])
					if column, label := clone.sealed(); column != "" {
						clone[column] = c.key.Seal(label, clone[column].([]byte))
					}
					for _, name := range columns {
						values = append(values, clone[name])
					}
					return values, nil
				})))
		}
	})
}

func (c cloner) rename(r row, mark string) {
	for name, value := range r {
		switch value := value.(type) {
		case string:
			if slices.Contains(c.ids, value) {
				r[name] = marked(value, mark)
			}
		case []byte:
			for _, id := range c.ids {
				if bytes.Contains(value, []byte(id)) {
					value = bytes.ReplaceAll(value, []byte(id), []byte(marked(id, mark)))
				}
			}
			r[name] = value
		}
	}
}

func scaleSync() *workspace.Sync {
	return &workspace.Sync{Enabled: new(true), Period: workspace.Duration(fmt.Sprintf("%.0fs", scalePeriod.Seconds()))}
}

// scheduler gives each clone a name, the due time that the server would, a whole history, and a trace
// whose age is anywhere between two full plans.
func scheduler(epoch time.Time, size int) func(row, string, int) {
	var original *workspace.Workspace
	names, period := rand.Perm(size), *scalePeriod
	return func(r row, id string, i int) {
		if original == nil {
			check(json.Unmarshal(r["body"].([]byte), &original))
		}
		ws, trace := *original, *original.Checks.Replay.Trace
		due := scaleSync().Next(id, epoch)
		trace.At = due.Add(-time.Duration(1+i%checksPerPlan) * period)
		trace.Worker = workerName(rand.N(crewSize))
		ws.Name = cloneName(names[i])
		ws.Checks.Next = due
		ws.Checks.Replay.Trace = &trace
		ws.Checks.History = nil
		for age := range reconcile.HistoryLength {
			past := workspace.Check{
				Due:     due.Add(-time.Duration(1+age) * period),
				Verdict: workspace.Clean,
				Method:  workspace.ByReplay,
				RunID:   trace.RunID,
			}
			past.Began = past.Due.Add(rand.N(time.Second)).Truncate(time.Millisecond)
			past.At = past.Began.Add(rand.N(time.Second))
			ws.Checks.History = append(ws.Checks.History, past)
		}
		r["name"] = ws.Name
		r["due_at"] = due.UnixMilli()
		r["body"] = must(json.Marshal(ws))
	}
}
