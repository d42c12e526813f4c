package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http/cgi" //nolint:gosec // git's own server is a CGI program.
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

var (
	passedOverSeed    = flag.Uint64("commits.seed", 1, "the seed of TestPassedOver's repositories and commits")
	passedOverCommits = flag.Int("commits.count", 8, "how many commits TestPassedOver makes")
)

const commitsPerRepository = 25

// TestPassedOver makes random commits to generated repositories. After each, a workspace that got no run must have an
// empty plan in a plain clone, and its scripts must print there what they did before. One that had failed must still
// fail. Anything else is a miss. A run is needless if it changes neither the resources nor what the scripts print.
func TestPassedOver(t *testing.T) {
	t.Parallel()
	score := &commitScore{commits: map[string]int{}, needless: map[string]int{}}
	t.Cleanup(func() {
		t.Logf("seed %d: %s", *passedOverSeed, score)
		if !t.Failed() && score.passedOver < score.runs/2 {
			t.Error("too few workspaces were passed over for the test to mean anything")
		}
	})
	repositories := max((*passedOverCommits+commitsPerRepository-1)/commitsPerRepository, 2)
	for i := range repositories {
		engine := []string{"tofu", "terraform"}[i%2]
		t.Run(fmt.Sprint(i, "-", engine), func(t *testing.T) {
			t.Parallel()
			m := newMonorepo(t, engine, rand.New(rand.NewPCG(*passedOverSeed, uint64(i))))
			for made := i; made < *passedOverCommits; made += repositories {
				m.step(score)
			}
		})
	}
}

// commitScore counts pairs of a commit and a workspace, except in commits.
type commitScore struct {
	sync.Mutex
	// commits and needless are by the kind of commit.
	commits, needless                     map[string]int
	runs, passedOver, whileFailed, misses int
}

func (s *commitScore) String() string {
	var commits, needless int
	var kinds strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(s.commits)) {
		commits += s.commits[kind]
		needless += s.needless[kind]
		fmt.Fprintf(&kinds, "\n%-10s %4d commits, %3d needless runs", kind, s.commits[kind], s.needless[kind])
	}
	return fmt.Sprintf("%d commits; %d workspaces passed over (%d of them failed ones); %d misses; "+
		"%d runs, of which %d needless%s", commits, s.passedOver, s.whileFailed, s.misses, s.runs, needless, &kinds)
}

// monorepo is a generated repository, the server that follows it, and a plain clone.
type monorepo struct {
	*testing.T
	*editor
	engine        string
	server        *server
	origin, plain shell
	// committed is the newest commit's layout, and healthy the last one in which no workspace failed.
	committed, healthy layout
	before             []rootView
	history            []string
}

// rootView is a workspace after some commit.
type rootView struct {
	runID  string
	failed bool
	state  []byte
	// inputs has what each resource holds, and printed what each script prints in the plain clone.
	inputs, printed map[string]string
	// trigger is the ID of the run that last replaced the resource which every run replaces.
	trigger string
}

func rootName(index int) string { return fmt.Sprint("r", index) }

func newMonorepo(t *testing.T, engine string, random *rand.Rand) *monorepo {
	top := newShell(t, "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com",
		"GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com")
	site := httptest.NewServer(&cgi.Handler{
		Path: filepath.Join(strings.TrimSpace(top.ok("git", "--exec-path").stdout.String()), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + top.dir, "GIT_HTTP_EXPORT_ALL=1"},
	})
	t.Cleanup(site.Close)
	m := &monorepo{
		T: t, editor: &editor{layout: newLayout(random), random: random}, engine: engine,
		server: newServer(t, "--poll-interval=1h"), origin: top.in("infra"), plain: top.in("plain"),
	}
	m.origin.write(files{".gitmodules": "[submodule \"vendor\"]\n\tpath = vendor\n\turl = ./vendor\n"})
	m.origin.ok("sh", "-ec", "git init -qb main; git init -qb main vendor")
	m.commit()
	m.plain.ok("git", "-c", "protocol.file.allow=always", "clone", "-q", "--recurse-submodules", m.origin.dir, ".")
	var documents string
	for i := range rootsPerRepository {
		fields := []string{"approval: auto", "retry: {maxAttempts: 1}", "engine: {binary: " + engine + "}"}
		if i == 0 {
			fields = append(fields, "varFiles: ["+firstRootsVarFile+"]")
		}
		documents += sourceDoc(rootName(i), "git::"+site.URL+"/infra//roots/"+rootName(i)+"?ref=main", fields...)
	}
	m.server.settle(documents)
	m.before = m.views()
	m.healthy = m.committed
	return m
}

const firstRootsVarFile = "../../shared/prod.tfvars"

// commit writes the layout to the repository and commits it, and reports whether the submodule has moved.
func (m *monorepo) commit() (bumped bool) {
	for name, f := range m.committed {
		if m.layout[name] != f {
			must(m.T, os.Remove(m.origin.path(name)))
			bumped = bumped || strings.HasPrefix(name, "vendor/")
			// Directories go with their last file, as they do in git.
			for dir := filepath.Dir(name); os.Remove(m.origin.path(dir)) == nil; {
				dir = filepath.Dir(dir)
			}
		}
	}
	for name, f := range m.layout {
		if m.committed[name] == f {
			continue
		}
		bumped = bumped || strings.HasPrefix(name, "vendor/")
		place := m.origin.path(name)
		must(m.T, os.MkdirAll(filepath.Dir(place), 0o755))
		switch {
		case f.target != "":
			must(m.T, os.Symlink(f.target, place))
		case f.executable:
			must(m.T, os.WriteFile(place, []byte(f.content), 0o755))
		default:
			must(m.T, os.WriteFile(place, []byte(f.content), 0o644))
		}
	}
	m.committed = maps.Clone(m.layout)
	const commit = "git add -A; git -c maintenance.auto=false commit -qm change"
	if bumped {
		m.origin.in("vendor").ok("sh", "-ec", commit)
	}
	m.origin.ok("sh", "-ec", commit)
	return bumped
}

// nextChange changes the layout. While a workspace fails, it is as likely to undo all since the last good commit.
func (m *monorepo) nextChange() (kind, what string) {
	if !maps.Equal(m.healthy, m.committed) && m.random.IntN(2) == 0 {
		m.layout = maps.Clone(m.healthy)
		return "revert", "revert"
	}
	for kind == "" || maps.Equal(m.layout, m.committed) {
		kind, what = m.change()
	}
	return kind, what
}

func (m *monorepo) step(score *commitScore) {
	kind, what := m.nextChange()
	m.history = append(m.history, what)
	pull := "git -c maintenance.auto=false pull -q --ff-only --no-recurse-submodules"
	if m.commit() {
		pull += "; git -c protocol.file.allow=always submodule -q update"
	}
	// To apply the same documents makes the server look at the repository at once, and waits for what that starts.
	applying := m.server.start("furrow", "apply", "-f", "docs.yaml", "--wait")
	m.plain.ok("sh", "-ec", pull)
	applying.wait()
	after := m.views()
	misses := make([]string, len(after))
	for i := range after {
		if after[i].failed {
			// A revert needs no run, and must then print what the last good commit did.
			after[i].printed = m.before[i].printed
		}
		if after[i].runID == m.before[i].runID {
			misses[i] = m.miss(i, after[i])
		}
	}

	score.Lock()
	defer score.Unlock()
	score.commits[kind]++
	for i, view := range after {
		earlier := m.before[i]
		switch {
		case misses[i] != "":
			score.misses++
			m.Errorf("MISS: %s got no run for %q, but %s\nits files: %s\ncommits:\n%s",
				rootName(i), what, misses[i], m.filesOf(i), strings.Join(m.history, "\n"))
		case view.runID == earlier.runID:
			score.passedOver++
			if view.failed {
				score.whileFailed++
			}
		default:
			score.runs++
			if view.failed == earlier.failed && maps.Equal(view.inputs, earlier.inputs) &&
				maps.Equal(view.printed, earlier.printed) {
				score.needless[kind]++
				m.Logf("needless: %s (%s) ran for %q", rootName(i), m.filesOf(i), what)
			}
		}
	}
	if m.Failed() {
		// A miss would be found again after each later commit.
		m.FailNow()
	}
	m.before = after
	if !slices.ContainsFunc(after, func(view rootView) bool { return view.failed }) {
		m.healthy = m.committed
	}
}

func (m *monorepo) filesOf(index int) string {
	var names []string
	for name := range m.layout {
		if rest, ok := strings.CutPrefix(name, "roots/"+rootName(index)+"/"); ok {
			names = append(names, rest)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// views waits until each workspace is at rest, and describes it.
func (m *monorepo) views() []rootView {
	views := make([]rootView, rootsPerRepository)
	for i := range views {
		name := rootName(i)
		status := m.server.await(name, "at rest", func(st *protocol.WorkspaceStatus) bool { return !st.Busy })
		if status.SourceError != "" || status.Phase != workspace.Ready && status.Phase != workspace.Failed {
			m.Fatalf("%s is %s after %q: %s %s", name, status.Phase, m.history, status.Message, status.SourceError)
		}
		view := rootView{runID: status.Run.ID, failed: status.Phase == workspace.Failed}
		var err error
		view.state, err = m.server.client.PullState(m.Context(), name, "")
		must(m.T, err)
		m.readState(&view, m.plain.path("roots/"+name))
		views[i] = view
	}
	return views
}

func (m *monorepo) readState(view *rootView, dir string) {
	var state struct {
		Resources []struct {
			Module, Name string
			Instances    []struct {
				Attributes struct {
					Input   struct{ Value json.RawMessage }
					Trigger struct{ Value string } `json:"triggers_replace"`
				}
			}
		}
	}
	must(m.T, json.Unmarshal(view.state, &state))
	view.inputs, view.printed = map[string]string{}, map[string]string{}
	for _, r := range state.Resources {
		for _, instance := range r.Instances {
			input := instance.Attributes.Input.Value
			view.inputs[r.Module+"."+r.Name] = string(input)
			if instance.Attributes.Trigger.Value != "" {
				view.trigger = instance.Attributes.Trigger.Value
			}
			var command string
			// A failed workspace's state may have scripts that its code no longer has.
			if strings.HasPrefix(r.Name, "script_") && !view.failed && json.Unmarshal(input, &command) == nil {
				view.printed[command] = m.plain.run("sh", "-c", `cd "$0" && `+command, dir).stdout.String()
			}
		}
	}
}

// miss says what shows that a workspace should have had a run, or returns "".
func (m *monorepo) miss(index int, view rootView) string {
	if earlier := m.before[index].printed; !maps.Equal(view.printed, earlier) {
		return fmt.Sprintf("its scripts print %q, and printed %q", view.printed, earlier)
	}
	own := m.plain.in(fmt.Sprint("../", rootName(index))).write(files{"state": string(view.state)})
	// Providers stay installed, and modules do not: the engine would not notice that a link leads to another.
	must(m.T, os.RemoveAll(own.path("data/modules")))
	script := `cd "$1" || exit 1
		if grep -qs '^data "external"' *.tf ../../modules/*/*.tf ../../vendor/*/*.tf; then "$0" init -no-color
		elif grep -qs '^module' *.tf; then "$0" get -no-color
		fi || exit 1
		exec "$0" plan -no-color -detailed-exitcode -lock=false -state="$2" $3`
	var options string
	if index == 0 {
		options = "-var-file=" + firstRootsVarFile
	}
	plan := own.with("TF_DATA_DIR="+own.path("data"), "TF_INPUT=0", "TF_VAR_TFC_RUN_ID="+view.trigger).
		run("sh", "-c", script, m.engine, m.plain.path("roots/"+rootName(index)), own.path("state"), options)
	code := plan.cmd.ProcessState.ExitCode()
	// Terraform reports this error, and then plans and exits as if it had not.
	if strings.Contains(plan.all.String(), "Error: Failed to read variables file") {
		code = 1
	}
	switch {
	case view.failed && code != 1:
		return "a plain plan no longer fails:\n" + plan.all.String()
	case !view.failed && code != 0:
		return "a plain plan is not empty:\n" + plan.all.String()
	}
	return ""
}
