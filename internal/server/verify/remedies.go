package verify

import (
	"errors"
	"fmt"

	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
)

// RestoreRemedy is the way out that is left when nothing can be rebuilt.
const RestoreRemedy = "Restore a backup from before the damage with `furrow restore FILE`."

// owner is the workspace that a record belongs to. It is zero for a record that belongs to none.
type owner struct {
	// name is what commands take, and title has the organization too.
	name, title string
	// withoutCopy is set if the record is its current state file, and says what to do if there is no copy.
	withoutCopy string
}

// Owner returns the ID of the workspace that a record belongs to, or "" if it belongs to none.
func Owner(tx *store.Tx, r store.Record) (string, error) {
	switch r.Table {
	case store.TableWorkspaces:
		return r.Label, nil
	case store.TableBlobs, store.TableLogChunks:
		parent, err := tx.Record(r.Text("owner_id") + r.Text("run_id"))
		if errors.Is(err, store.ErrNotFound) {
			return "", nil
		}
		if err != nil {
			return "", err
		}
		return Owner(tx, parent)
	default:
		return r.Text("workspace_id"), nil
	}
}

func ownerOf(tx *store.Tx, r store.Record) (owner, error) {
	id, err := Owner(tx, r)
	if err != nil || id == "" {
		return owner{}, err
	}
	ws, err := tx.WorkspaceOrPlaceholder(id)
	if errors.Is(err, store.ErrNotFound) {
		return owner{}, nil
	}
	if err != nil {
		return owner{}, err
	}
	if ws.Removed {
		return owner{name: "NAME", title: "the deleted workspace " + id}, nil
	}
	org, err := tx.Organization(ws.OrgID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return owner{}, err
	}
	of := owner{name: ws.Name, title: "workspace " + org.Name + "/" + ws.Name}
	if r.Label != blob.State(ws.State.VersionID).Label() {
		return of, nil
	}
	of.withoutCopy, err = WithoutCopy(tx, ws)
	return of, err
}

func describe(tx *store.Tx, f Flaw) (*protocol.Damage, error) {
	of, err := ownerOf(tx, f.Record)
	if err != nil {
		return nil, err
	}
	d := &protocol.Damage{Record: f.Label, Problem: f.Problem}
	d.What, d.Remedy = advise(f.Record, of)
	if of.title != "" {
		d.What += " of " + of.title
	}
	if f.Structural {
		d.Remedy = RestoreRemedy
	}
	return d, nil
}

// advise names a record, and says how to mend it. Package mend does what it promises.
func advise(r store.Record, of owner) (what, remedy string) {
	mend := "`furrow doctor --mend " + r.Label + "`"
	switch r.Table {
	case store.TableWorkspaces:
		return "The record", mend + " rebuilds it, paused, with its state, runs and variables. Then apply its document " +
			"or make its settings again, and run `furrow resume " + of.name + "`."
	case store.TableRuns:
		return "A run", mend + " rebuilds it without its details, and ends it if it is open."
	case store.TableStateVersions:
		return "A state version", mend + " rebuilds it from its state file."
	case store.TableConfigVersions:
		return "A configuration version", mend + " retires it. The next run must upload its configuration."
	case store.TableVariables:
		return "A variable", fmt.Sprintf("%s deletes it and pauses the workspace. Set it again with `furrow var set`, "+
			"and run `furrow resume %s`.", mend, of.name)
	case store.TableVariableSets:
		return "Variable set " + r.Text("name"), mend + " empties it and pauses the workspaces that use it. " +
			"Set its variables and its priority again, and resume them."
	case store.TableDocuments:
		return adviseOnDocument(r, mend)
	case store.TablePools:
		return "Pool " + r.Text("name"), mend + " rebuilds it with its tokens. Then lend it again with `furrow pool allow`."
	case store.TableSources:
		return "A source", mend + " forgets it, and it is fetched again."
	case store.TablePreviews:
		return "A preview", mend + " deletes it, with its runs."
	case store.TablePullRequests:
		return "A pull request", mend + " forgets it. If it is open, it is previewed afresh."
	case store.TableForgeWatches:
		return "The polling of a forge", mend + " starts it afresh."
	case store.TableOutbox:
		return "An undelivered notification", mend + " deletes it."
	case store.TableTickets:
		return "A sign-in link or code", mend + " deletes it."
	case store.TableAuditEvents:
		return "An audit event", mend + " keeps its time, actor, action and target, and notes that the rest is lost."
	case store.TableLogChunks:
		return "A part of a log", mend + " replaces it with a note that it is lost."
	case store.TableBlobs:
		return adviseOnBlob(r.Blob(), of, mend)
	default:
		return "A value in table " + string(r.Table), RestoreRemedy
	}
}

func adviseOnDocument(r store.Record, mend string) (what, remedy string) {
	what = r.Text("kind") + " " + r.Text("name")
	remedy = "Apply its document again with `furrow apply`, in a file of its own and without --prune."
	kind := protocol.Kind(r.Text("kind"))
	if kind != protocol.KindStack {
		remedy += " If it has none, " + mend + " deletes it, and it must then be made again."
	}
	if kind == protocol.KindPolicySet || kind == protocol.KindRunTask {
		remedy += " Runs go on without it in between, so first pause the workspaces that it guards."
	}
	return what, remedy
}

func adviseOnBlob(b store.Blob, of owner, mend string) (what, remedy string) {
	withCopy := fmt.Sprintf("Run `furrow doctor --mend %s --from FILE` with a copy of that version: one that "+
		"`state pull` gave earlier, or what `furrow state pull %s --version %s` gives from a restored backup.",
		b.Label(), of.name, b.Owner)
	switch {
	case IsArchive(b):
		return "An archive of code", mend + " deletes what is left of it. A remote source is fetched " +
			"again; for any other, run `furrow apply` or upload the same code again."
	case b.Kind == store.ObjectBlob:
		return "A file of code", mend + " deletes it, with the archives that have it. A remote source is fetched " +
			"again; for any other, run `furrow apply` or upload the same code again."
	case of.withoutCopy != "":
		return "The current state file", fmt.Sprintf("%s Without a copy, %s. Then run %s.", withCopy, of.withoutCopy, mend)
	case b.Name == store.BlobState:
		return "An earlier state file", withCopy + " Without a copy, " + mend + " deletes the version."
	case b.Name == store.BlobSummary:
		return "The summary of a state", mend + " makes it again from the state file, or leaves that to the next apply."
	case b.Name == store.BlobInputs:
		return "The inputs of a run", mend + " deletes them, and ends the run if it is open. If it was the last apply, " +
			"checks and destroys need a new one, whose plan waits for approval."
	case b.Name == store.BlobLateSecrets:
		return "The list of values that became secrets", mend + " makes it again from recent runs. " +
			"Older logs may then show a value that was made a secret after they were written."
	default:
		return "The stored " + b.Name, mend + " deletes it, and ends its run if that is open."
	}
}
