package affected_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/affected"
	"furrow/internal/core/readset"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
)

// files is a copy of a source in which each file names the next one that a run reads, or holds something else.
type files map[string]string

var names = strings.Fields("a b c d e f g h")

// repository holds every copy that there has been, by archive.
type repository map[string]files

func (r repository) add(content files) string {
	archive := fmt.Sprint(content)
	r[archive] = maps.Clone(content)
	return archive
}

func (r repository) diff(from, to string) (changes []tree.Change, _ error) {
	if r[from] == nil || r[to] == nil {
		return nil, affected.ErrMissing
	}
	for _, name := range names {
		if r[from][name] != r[to][name] {
			changes = append(changes, tree.Change{Path: name, Kind: tree.Modified, Entry: tree.Entry{Kind: tree.File}})
		}
	}
	return changes, nil
}

// read follows the files from the first. It returns their names, and a result that depends on just those files.
func (f files) read(first string) (set readset.Set, result string) {
	for name := first; slices.Contains(names, name) && !slices.Contains(set.Files, name); name = f[name] {
		set.Files = append(set.Files, name)
		result += name + "=" + f[name] + " "
	}
	return set, result
}

// model is a workspace that runs whenever its code or its variable differs from the applied one's.
type model struct {
	t       *testing.T
	random  *rand.Rand
	repo    repository
	history affected.History
	latest  affected.Copy
	// variable is the first file that a plan reads. An apply reads from the file h too, if it runs its script.
	variable      string
	applied, open *modelRun
	started       int
}

type modelRun struct {
	id, variable string
	in           run.Inputs
	planned      bool
	// ranScript says that the run, or a repair of it, has read from the file h.
	ranScript bool
}

func (m *model) isWanted(r *modelRun) bool {
	return r != nil && r.in.CodeID() == m.history.Current().ID && r.variable == m.variable
}

func (m *model) reconcile() {
	var runs affected.Runs
	if m.applied != nil {
		runs.Settled = m.applied.id
	}
	if m.open != nil && !m.open.planned && m.open.variable == m.variable {
		runs.Planning = m.open.id
	}
	must(m.t, m.history.Follow(m.latest, nil, runs, m.repo.diff))
	if !m.isWanted(m.open) {
		m.open = nil
	}
	if m.open == nil && !m.isWanted(m.applied) {
		m.started++
		in := run.Inputs{Archive: m.latest.Archive, Revision: m.latest.Revision, Identity: m.history.Current().ID}
		m.open = &modelRun{id: fmt.Sprint("run-", m.started), variable: m.variable, in: in}
		m.history.Start(m.open.id, m.latest)
	}
	kept := []string{runs.Settled}
	if m.open != nil {
		kept = append(kept, m.open.id)
	}
	m.history.Keep(kept)
}

func (m *model) report(r *modelRun, phase run.Phase, first string) {
	set, _ := m.repo[r.in.Archive].read(first)
	report := affected.Report{RunID: r.id, Inputs: r.in, Phase: phase, Succeeded: true, Reads: &set}
	must(m.t, m.history.Learn(report, m.repo.diff))
}

func (m *model) runScript(r *modelRun) {
	r.ranScript = true
	m.report(r, run.ApplyPhase, "h")
}

// commit changes one file, and returns its name. Sources without revisions come back to earlier copies exactly.
func (m *model) commit(withRevisions bool) string {
	content := maps.Clone(m.repo[m.latest.Archive])
	name := names[m.random.IntN(len(names))]
	content[name] = []string{"x", "y", "c", "e"}[m.random.IntN(4)]
	m.latest.Archive = m.repo.add(content)
	if withRevisions {
		m.latest.Revision = fmt.Sprint(m.random.Int())
	}
	return name
}

func (m *model) step(withRevisions bool) {
	switch action := m.random.IntN(10); {
	case action < 4:
		before, started := *m.history.Current(), m.started
		name := m.commit(withRevisions)
		m.reconcile()
		// It may also be that the commit has brought back the applied code, which needs no run either.
		if before.Known() && !slices.Contains(before.Set().Files, name) && m.started != started && m.open != nil {
			m.t.Fatalf("a change of %s started a run, though the code reads %v", name, before.Set().Files)
		}
	case action == 4:
		m.variable = names[m.random.IntN(3)]
	case action == 5 && m.applied != nil:
		m.runScript(m.applied)
	case m.open != nil && !m.open.planned:
		m.open.planned = true
		m.report(m.open, run.PlanPhase, m.open.variable)
	case m.open != nil:
		if m.random.IntN(3) == 0 {
			m.runScript(m.open)
		}
		m.applied, m.open = m.open, nil
	}
	m.reconcile()
}

// requireSame fails unless a run that is taken to be up to date would do the same with the latest copy.
func (m *model) requireSame(r *modelRun) {
	firsts := []string{r.variable}
	if r.ranScript {
		firsts = append(firsts, "h")
	}
	for _, first := range firsts {
		_, got := m.repo[r.in.Archive].read(first)
		_, want := m.repo[m.latest.Archive].read(first)
		if got != want {
			m.t.Fatalf("%s read %q and counts as current, but the latest copy has %q", r.id, got, want)
		}
	}
}

func TestNoChangeIsMissedAndNoOtherStartsARun(t *testing.T) {
	passedOver := 0
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{t: t, random: rand.New(rand.NewPCG(seed, 18)), repo: repository{}, variable: "a"}
			m.latest.Archive = m.repo.add(files{"a": "x"})
			m.reconcile()
			for range 150 {
				m.step(seed%2 == 0)
				switch {
				case m.open == nil:
					m.requireSame(m.applied)
					if m.applied.in.Archive != m.latest.Archive {
						passedOver++
					}
				case m.open.planned:
					m.requireSame(m.open)
				}
				if len(m.history.Codes) > 2 {
					t.Fatalf("%d codes are remembered for two runs", len(m.history.Codes))
				}
			}
		})
	}
	if passedOver < 5000 {
		t.Errorf("only %d steps had a copy that was passed over, so little was tested", passedOver)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
