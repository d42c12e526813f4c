//go:build unix

package daemon

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"furrow/internal/cli"
	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server"
)

// database is reached through a server's API, or directly.
type database interface {
	Verify(ctx context.Context, report func(protocol.Verification) error) error
	Mend(ctx context.Context, req protocol.MendRequest) (protocol.Mended, error)
}

// maxDamage is how many damaged records are listed. The rest are only counted.
const maxDamage = 1000

func (f *findings) checkValues(ctx context.Context, db database) {
	var last protocol.Verification
	damaged := 0
	err := db.Verify(ctx, func(line protocol.Verification) error {
		last = line
		d := line.Damage
		if d == nil {
			return nil
		}
		damaged++
		if damaged <= maxDamage {
			f.add(verdictProblem, "damage", "%s (%s): %s %s", d.What, d.Record, d.Problem, d.Remedy)
		}
		return nil
	})
	switch {
	case err != nil:
		f.add(verdictProblem, "values", "They could not all be read: %v", err)
	case damaged > maxDamage:
		f.add(verdictProblem, "values",
			"%d of %d are damaged, and the first %d are listed. Check the disk, and restore a backup.",
			damaged, last.Values, maxDamage)
	case damaged > 0:
		f.add(verdictProblem, "values", "Found %s among %d values. Run `furrow backup FILE` before you mend anything.",
			console.CountOf(damaged, "damaged record"), last.Values)
	default:
		f.add(verdictOK, "values", "All %d values open, and agree with their checksums and with each other.", last.Values)
	}
}

// mending is what --mend and --from ask for.
type mending struct {
	record, from string
}

func (m mending) run(cmd *cobra.Command, storage server.Storage, format console.Format) error {
	req, err := m.request()
	if err != nil {
		return err
	}
	var db database = storage
	if storage == (server.Storage{}) {
		db, err = cli.NewClient()
	}
	if err != nil {
		return err
	}
	mended, err := db.Mend(cmd.Context(), req)
	if err != nil {
		return err
	}
	return console.Render(cmd.OutOrStdout(), format, mended, func() {
		console.Say(cmd.OutOrStdout(), "%s", mended.Message)
	})
}

func (m mending) request() (protocol.MendRequest, error) {
	req := protocol.MendRequest{Record: m.record}
	if m.record == "" {
		return req, fault.New(fault.Invalid, "--from needs --mend, to name the state that the file is a copy of")
	}
	if m.from == "" {
		return req, nil
	}
	content, err := os.ReadFile(m.from)
	if err != nil {
		return req, fault.New(fault.Invalid, "cannot read --from: %v", err)
	}
	if len(content) == 0 {
		// The server would read an empty file as no file at all, and delete the state version.
		return req, fault.New(fault.Invalid, "%s is empty; pull the state again", m.from)
	}
	req.Content = content
	return req, nil
}
