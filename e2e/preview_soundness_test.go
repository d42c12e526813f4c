package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

var (
	soundnessSeed  = flag.Uint64("soundness.seed", 1, "the seed of TestPreviewSoundness's graphs and changes")
	soundnessCases = flag.Int("soundness.cases", 4, "how many changes TestPreviewSoundness previews and then applies")
)

// casesPerGraph is how many changes a graph gets in a long run. The first is its creation.
const casesPerGraph = 10

// TestPreviewSoundness previews random changes to random graphs, and then applies them. Whatever really happens must
// have been in the preview, unless that said it was deferred.
func TestPreviewSoundness(t *testing.T) {
	t.Parallel()
	score := &soundnessScore{counts: map[string]int{}}
	t.Cleanup(func() { t.Logf("seed %d:\n%s", *soundnessSeed, score) })
	graphs := max((*soundnessCases+casesPerGraph-1)/casesPerGraph, min(*soundnessCases, 2))
	for i := range graphs {
		engine := []string{"tofu", "terraform"}[i%2]
		t.Run(fmt.Sprintf("graph%02d-%s", i, engine), func(t *testing.T) {
			t.Parallel()
			states := &httpStates{states: map[string][]byte{}}
			backend := httptest.NewServer(states)
			t.Cleanup(backend.Close)
			random := rand.New(rand.NewPCG(*soundnessSeed, uint64(i)))
			trial := &soundnessTrial{
				server: newServer(t, "--rate-limit=0", "--log-level=warn"), score: score, backend: states,
				graph: &randomGraph{random: random, engine: engine, backendURL: backend.URL},
			}
			trial.compare(trial.graph.grow())
			for range (*soundnessCases+graphs-1-i)/graphs - 1 {
				trial.compare(trial.change())
			}
		})
	}
}

// soundnessScore counts what all the trials have covered.
type soundnessScore struct {
	mu     sync.Mutex
	counts map[string]int
}

func (s *soundnessScore) add(what string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what] += n
}

func (s *soundnessScore) String() (text string) {
	for _, what := range slices.Sorted(maps.Keys(s.counts)) {
		text += fmt.Sprintf("%5d %s\n", s.counts[what], what)
	}
	return text
}

// httpStates is an http backend without locks.
type httpStates struct {
	mu     sync.Mutex
	states map[string][]byte
	writes int
}

func (s *httpStates) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch state, exists := s.states[r.URL.Path]; {
	case r.Method == http.MethodPost:
		s.writes++
		// A state that is cut short fails the next plan.
		s.states[r.URL.Path], _ = io.ReadAll(r.Body)
	case exists:
		_, _ = w.Write(state)
	default:
		http.NotFound(w, r)
	}
}

// previewed is what `furrow plan -o json` promises to say of a workspace.
type previewed struct {
	Name    string
	Result  preview.Result
	Message string
	Changes []run.Change
}

// soundnessTrial is one graph on a server of its own.
type soundnessTrial struct {
	*server
	graph   *randomGraph
	backend *httpStates
	score   *soundnessScore
	// applied has the definition that each root last had applied, and judged the runs that have been compared.
	applied map[*randomRoot]string
	judged  []string
}

// change makes one or two random changes, and describes them.
func (s *soundnessTrial) change() string {
	var described []string
	for range 1 + s.graph.random.IntN(2) {
		kind, subject := s.graph.change()
		s.score.add("changes: "+kind, 1)
		described = append(described, kind+" ("+subject+")")
	}
	return strings.Join(described, ", ")
}

// compare previews the graph as it now is, applies it, and compares the two.
func (s *soundnessTrial) compare(change string) {
	s.t.Log(change)
	reached := s.reached()
	before := s.snapshot()
	planned := s.preview()
	if after := s.snapshot(); after != before {
		s.t.Fatalf("the preview changed something. Before:\n%s\nAfter:\n%s", before, after)
	}

	actual := s.prunedResources()
	// Reading a state starts no run, but the preview speaks of the reader's next one. So the apply brings that about.
	for root := range reached {
		if root.nudge == 0 || root.has(func(in randomInput) bool { return in.route == byRemoteState && reached[in.from] }) {
			root.nudge++
		}
	}
	s.write(s.graph.files()).ok("furrow", "apply", "-f", "docs.yaml", "--prune")
	s.awaitRest()
	s.applied = map[*randomRoot]string{}
	for _, root := range s.graph.roots {
		s.applied[root] = s.graph.definition(root)
		actual[root.name] = s.newChanges(root.name)
		s.judgeResult(root, planned, reached[root])
	}
	for name, changes := range actual {
		s.judgeChanges(name, planned[name], changes)
	}
	s.score.add("cases", 1)
	if s.t.Failed() {
		s.t.Fatalf("after %s, with these documents:\n%s", change, s.read("docs.yaml"))
	}
}

// reached returns the roots that have changed, and all that are downstream of those.
func (s *soundnessTrial) reached() map[*randomRoot]bool {
	reached := map[*randomRoot]bool{}
	for _, root := range s.graph.roots {
		if s.applied[root] != s.graph.definition(root) || root.has(func(in randomInput) bool { return reached[in.from] }) {
			reached[root] = true
		}
	}
	return reached
}

func (s *soundnessTrial) preview() map[string]previewed {
	plan := s.write(s.graph.files()).run("furrow", "plan", "-f", "docs.yaml", "--prune", "-o", "json")
	plan.hides(secretPrefix)
	planned := map[string]previewed{}
	exit := 0
	for _, ws := range decode[struct{ Workspaces []previewed }](plan).Workspaces {
		planned[ws.Name] = ws
		s.score.add("previewed: "+string(ws.Result), 1)
		if ws.Result == preview.Failed {
			module := s.read(strings.TrimSuffix(ws.Name, renamedSuffix) + "/main.tf")
			s.t.Fatalf("the preview of %s failed: %s\n%s", ws.Name, ws.Message, module)
		}
		if ws.Result != preview.None {
			exit = 2
		}
	}
	plan.exits(exit)
	return planned
}

func (s *soundnessTrial) workspaces() []protocol.Workspace {
	all, err := protocol.List[protocol.Workspace](s.t.Context(), s.client, protocol.KindWorkspace, nil)
	must(s.t, err)
	return all
}

// snapshot describes all that a preview must leave alone: documents, statuses, runs and states.
func (s *soundnessTrial) snapshot() string {
	var text strings.Builder
	secrets, err := protocol.List[protocol.Secret](s.t.Context(), s.client, protocol.KindSecret, nil)
	must(s.t, err)
	must(s.t, json.NewEncoder(&text).Encode(secrets))
	for _, ws := range s.workspaces() {
		must(s.t, json.NewEncoder(&text).Encode(ws))
		fmt.Fprintln(&text, len(s.runs(ws.Metadata.Name)), "runs")
	}
	s.backend.mu.Lock()
	defer s.backend.mu.Unlock()
	fmt.Fprintln(&text, s.backend.writes, "writes to the http backend")
	return text.String()
}

// prunedResources returns the deletes that the graph calls for in the workspaces that it no longer has.
func (s *soundnessTrial) prunedResources() map[string][]run.Change {
	deletes := map[string][]run.Change{}
	for _, ws := range s.workspaces() {
		name := ws.Metadata.Name
		if slices.ContainsFunc(s.graph.roots, func(r *randomRoot) bool { return r.name == name || r.dir == name }) {
			continue
		}
		inState, err := s.client.Resources(s.t.Context(), name)
		must(s.t, err)
		for _, resource := range inState.Resources {
			if !strings.HasPrefix(resource.Address, "data.") {
				deletes[name] = append(deletes[name], run.Change{Address: resource.Address, Action: run.Delete})
			}
		}
	}
	return deletes
}

// awaitRest waits until just the graph's workspaces exist, and all are Ready. It approves what a gate stops.
func (s *soundnessTrial) awaitRest() {
	var unready []string
	rested := poll(func() bool {
		time.Sleep(100 * time.Millisecond)
		unready = nil
		all, busy := s.workspaces(), false
		for _, ws := range all {
			status := ws.Status
			if status.Phase == workspace.NeedsApproval {
				s.ok("furrow", "approve", ws.Metadata.Name)
			}
			busy = busy || status.Busy || status.Phase == workspace.NeedsApproval
			if status.Phase != workspace.Ready {
				unready = append(unready, fmt.Sprintf("%s is %s: %s", ws.Metadata.Name, status.Phase, status.Message))
			}
		}
		return !busy
	})
	if !rested || len(unready) > 0 {
		s.t.Fatalf("the apply did not succeed:\n%s", strings.Join(unready, "\n"))
	}
	equal(s.t, "the number of workspaces", len(s.workspaces()), len(s.graph.roots))
}

// newChanges returns what the workspace has applied since it was last asked.
func (s *soundnessTrial) newChanges(name string) (changes []run.Change) {
	for _, listed := range s.runs(name) {
		if listed.Status != run.Applied || slices.Contains(s.judged, listed.ID) {
			continue
		}
		s.judged = append(s.judged, listed.ID)
		whole, err := s.client.Run(s.t.Context(), listed.ID)
		must(s.t, err)
		changes = append(changes, whole.Changes...)
	}
	return changes
}

// judgeResult keeps a preview from being sound by deferring everything, or by planning everything.
func (s *soundnessTrial) judgeResult(root *randomRoot, all map[string]previewed, reached bool) {
	planned := all[root.name]
	mayDefer := root.has(func(in randomInput) bool {
		return in.use == toLoop || all[in.from.name].Result == preview.Deferred
	})
	if planned.Result == preview.Deferred && !mayDefer {
		s.t.Errorf("%s was deferred, with no for_each and no deferred upstream: %s", root.name, planned.Message)
	}
	if !reached && len(planned.Changes) > 0 {
		s.t.Errorf("%s is not downstream of the change, but its preview has %v", root.name, planned.Changes)
	}
	for _, in := range root.inputs {
		if planned.Result == preview.Changes {
			s.score.add("inputs of workspaces with changes: "+in.route, 1)
		}
	}
}

func (s *soundnessTrial) judgeChanges(name string, planned previewed, actual []run.Change) {
	if planned.Result == preview.Deferred {
		s.score.add("real actions: excused by a deferral", len(actual))
		return
	}
	s.score.add("real actions: compared", len(actual))
	s.score.add("previewed actions that did not happen, or shrank", len(unforeseen(planned.Changes, actual)))
	for _, change := range unforeseen(actual, planned.Changes) {
		s.score.add("real actions: MISSING from the preview", 1)
		s.t.Errorf("%s really had %s, which its preview (%q) lacks", name, change, planned.Result)
	}
}

// unforeseen lists the real changes that the planned ones do not cover. A replacement covers an update, since an
// unknown that forces it may turn out to be the old value.
func unforeseen(actual, planned []run.Change) (missing []string) {
	for _, change := range actual {
		covered := slices.ContainsFunc(planned, func(p run.Change) bool {
			shrunk := p.Action == run.Replace && change.Action == run.Update
			return p.Address == change.Address && (p.Action == change.Action || shrunk)
		})
		if !covered {
			missing = append(missing, string(change.Action)+" "+change.Address)
		}
	}
	return missing
}

func TestTheSoundnessTestNoticesWhatAPreviewLacks(t *testing.T) {
	change := func(action run.Action, address string) run.Change {
		return run.Change{Address: address, Action: action}
	}
	planned := []run.Change{change(run.Update, "a"), change(run.Replace, "b"), change(run.Create, "c")}
	actual := []run.Change{
		change(run.Replace, "a"), change(run.Update, "b"), change(run.Create, "c"), change(run.Delete, "d"),
	}
	equal(t, "what is missing", fmt.Sprint(unforeseen(actual, planned)), "[replace a delete d]")
}
