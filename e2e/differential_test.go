package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"furrow/internal/core/gate"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

var (
	differentialSeed    = flag.Uint64("differential.seed", 1, "the seed of TestDifferential's changes")
	differentialChanges = flag.Int("differential.changes", 20,
		"how many changes TestDifferential makes, undoings included")
)

// TestDifferential makes random changes, and after each compares a check with a plain plan.
// Now and then it changes nothing, which is when a check should be a replay.
func TestDifferential(t *testing.T) {
	t.Parallel()
	score := &scorecard{kinds: map[string]int{}}
	// A plain plan with the AWS provider costs as much as a dozen of the others.
	aws := max(*differentialChanges/12, 1)
	cheap := (*differentialChanges - aws) / 2
	t.Cleanup(func() {
		t.Logf("seed %d: %s", *differentialSeed, score)
		if score.replays == 0 || score.replays < score.kinds[noChange]/2 {
			t.Errorf("only %d checks were replays, although %d followed no change", score.replays, score.kinds[noChange])
		}
	})
	for stream, c := range []struct {
		name    string
		changes int
		start   func(t *testing.T, engine string) *specimen
		engine  string
	}{
		{"tofu", cheap, newFileSpecimen, "tofu"},
		{"terraform", *differentialChanges - aws - cheap, newFileSpecimen, "terraform"},
		{"aws", aws, newAWSSpecimen, "tofu"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := c.start(t, c.engine)
			s.score, s.random = score, rand.New(rand.NewPCG(*differentialSeed, uint64(stream)))
			s.applyAll()
			s.plain.ok(s.engine, "init")
			s.checkedBy(workspace.ByPlan, "ws", "")
			for made := 0; made < c.changes; {
				if s.step() != noChange {
					made++
				}
			}
		})
	}
}

// scorecard adds up the comparisons of all specimens.
type scorecard struct {
	mu                                     sync.Mutex
	kinds                                  map[string]int
	replays, plans, drifted, failed        int
	falseClean, falseDrifted, otherMistake int
}

func (c *scorecard) String() string {
	var kinds []string
	changes := 0
	for _, kind := range slices.Sorted(maps.Keys(c.kinds)) {
		if kind != noChange {
			kinds, changes = append(kinds, fmt.Sprint(kind, " ", c.kinds[kind])), changes+c.kinds[kind]
		}
	}
	return fmt.Sprintf(
		"%d changes (%s) and %d checks after none; %d replays, %d plans; plain plans found %d drifted and %d failed; "+
			"%d false clean, %d false drifted, %d otherwise wrong",
		changes, strings.Join(kinds, ", "), c.kinds[noChange],
		c.replays, c.plans, c.drifted, c.failed, c.falseClean, c.falseDrifted, c.otherMistake,
	)
}

func (c *scorecard) add(kind string, method workspace.Method, got, want finding) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kinds[kind]++
	if method == workspace.ByReplay {
		c.replays++
	} else {
		c.plans++
	}
	switch want.verdict {
	case workspace.DriftFound:
		c.drifted++
	case workspace.CheckFailed:
		c.failed++
	}
	switch {
	case got == want:
	case got.verdict == workspace.Clean:
		c.falseClean++
	case got.verdict == workspace.DriftFound && want.verdict == workspace.Clean:
		c.falseDrifted++
	default:
		c.otherMistake++
	}
}

// finding is a verdict, and the sorted addresses that a plan would change.
type finding struct {
	verdict   workspace.Verdict
	addresses string
}

func findingOf(failed bool, addresses []string) finding {
	switch {
	case failed:
		return finding{verdict: workspace.CheckFailed}
	case len(addresses) == 0:
		return finding{verdict: workspace.Clean}
	}
	return finding{workspace.DriftFound, strings.Join(slices.Sorted(slices.Values(addresses)), " ")}
}

// mutation is a kind of change. Making one returns what undoes it.
type mutation struct {
	kind string
	make func() (undo func())
}

const noChange = "none"

// specimen is the workspace ws, and a directory in which the plain CLI plans the same.
type specimen struct {
	estate
	plain     shell
	engine    string
	tree      files
	vars      map[string]string
	mutations []mutation

	score  *scorecard
	random *rand.Rand
	// deck deals each mutation once before any comes again, so that a short run has most kinds.
	deck   []mutation
	undos  []func()
	serial int
	// slowest is the longest that a comparison has taken.
	slowest time.Duration
}

// step makes one change, or none, and compares.
func (s *specimen) step() (kind string) {
	switch dice := s.random.IntN(100); {
	case dice < 25:
		kind = noChange
	case dice < 82 && len(s.undos) > 0:
		kind = "undo"
		undo := s.undos[len(s.undos)-1]
		s.undos = s.undos[:len(s.undos)-1]
		undo()
	default:
		if len(s.deck) == 0 {
			s.deck = slices.Clone(s.mutations)
			s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
		}
		m := s.deck[0]
		kind, s.deck = m.kind, s.deck[1:]
		undo := m.make() // It may undo others.
		s.undos = append(s.undos, undo)
	}
	s.compare(kind)
	return kind
}

func (s *specimen) compare(kind string) {
	began := time.Now()
	method, got := s.check()
	want := s.plainPlan()
	s.slowest = max(s.slowest, time.Since(began))
	s.score.add(kind, method, got, want)
	s.t.Logf("%s, %s: the %s found %v", s.t.Name(), kind, method, got)
	if got != want {
		s.t.Errorf("but a plain plan found %v", want)
	}
}

func (s *specimen) check() (workspace.Method, finding) {
	result := decode[protocol.SyncResult](s.run("furrow", "sync", "ws", "-o", "json"))
	var addresses []string
	for _, change := range result.Changes {
		addresses = append(addresses, change.Address)
	}
	found := findingOf(result.Error != "", addresses)
	equal(s.t, "drifted, beside "+found.addresses, result.Drifted, found.verdict == workspace.DriftFound)
	return result.Method, found
}

// plainPlan reads the engine's own messages, with none of Furrow's code.
func (s *specimen) plainPlan() finding {
	vars, err := json.Marshal(s.vars)
	must(s.t, err)
	s.plain.write(files{
		"terraform.tfvars.json": string(vars),
		"terraform.tfstate":     s.ok("furrow", "state", "pull", "ws").stdout.String(),
	})
	plan := s.plain.run(s.engine, "plan", "-json", "-lock=false", "-input=false")
	var addresses []string
	for line := range strings.Lines(plan.stdout.String()) {
		var message struct {
			Type   string
			Change struct {
				Resource struct{ Addr string }
				Action   string
			}
			Outputs map[string]struct{ Action string }
		}
		must(s.t, json.Unmarshal([]byte(line), &message))
		if message.Type == "planned_change" && message.Change.Action != "read" {
			addresses = append(addresses, message.Change.Resource.Addr)
		}
		for name, output := range message.Outputs {
			if output.Action != "" && output.Action != "noop" {
				addresses = append(addresses, run.OutputPrefix+name)
			}
		}
	}
	return findingOf(plan.cmd.ProcessState.ExitCode() != 0, addresses)
}

// fresh returns a word that has not been used.
func (s *specimen) fresh() string {
	s.serial++
	return fmt.Sprint("v", s.serial)
}

// declare gives the tree and variables to Furrow and to the plain CLI. Under observe, checks plan them and nothing is
// applied.
func (s *specimen) declare(policy workspace.Policy) *process {
	vars, err := json.Marshal(s.vars)
	must(s.t, err)
	s.plain.write(s.tree)
	s.in("ws").write(s.tree)
	return s.apply(
		sourceDoc("ws", "./ws", on(s.engine), "approval: auto", "policy: "+string(policy), "vars: "+string(vars)),
		"--wait",
	)
}

// applyAll undoes what is outstanding, so that the apply succeeds, and makes sure that it writes a state.
func (s *specimen) applyAll() {
	for _, undo := range slices.Backward(s.undos) {
		undo()
	}
	s.undos = nil
	s.vars["round"] = s.fresh()
	applying := s.declare(workspace.FullControl)
	// This edit may also be the one that ends observing.
	if status := s.declaredStatus("ws"); status.Reason == gate.GuardWeakened {
		applying = s.run("furrow", "approve", status.Run.ID, "--wait")
	}
	applying.exits(0)
}

// redeclare changes an entry of the tree or the variables, and applies nothing.
func (s *specimen) redeclare(entries map[string]string, key, value string) func() {
	set := func(value string) {
		entries[key] = value
		s.declare(workspace.Observe)
	}
	old := entries[key]
	set(value)
	return func() { set(old) }
}
