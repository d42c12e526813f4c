package runner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"furrow/internal/core/backend"
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
)

// migrationJob moves a workspace's state between backends.
type migrationJob struct {
	*engineSession
}

// migrate copies state from one backend to another, and never changes the source.
func (j *migrationJob) migrate() error {
	if err := j.begin(); err != nil {
		return err
	}
	work := string(j.progress.Work)
	if err := j.findEngine(work, work, nil); err != nil {
		return err
	}
	from := &site{job: j, Target: j.MigrateFrom, name: "source"}
	to := &site{job: j, Target: j.Inputs.Backend, name: "destination"}
	if from.Same(to.Target) {
		return j.inspect(to)
	}
	for _, end := range []*site{from, to} {
		if err := end.CheckLocking(j.result.Engine); err != nil {
			return err
		}
	}
	j.say("Copying state from %s to %s.", from, to)
	moving, err := j.readSource(from, to)
	if err != nil {
		return err
	}
	if err := to.open(); err != nil {
		return err
	}
	arrived, err := to.read()
	switch {
	case err != nil:
		return err
	case arrived.precedes(moving):
		j.say("The destination holds an older copy of this state (serial %d, now %d), which is replaced.",
			arrived.Serial, moving.Serial)
		arrived, err = to.write(moving, arrived)
		if err != nil {
			return err
		}
	case sameState(moving, arrived):
		j.say("The destination holds this state already.")
	case !arrived.blank():
		return fault.New(
			fault.Conflict,
			"%s holds other state (lineage %s, serial %d, %d resources), which is no older copy of this one (lineage %s, "+
				"serial %d) "+
				"and so is never overwritten; move it away and migrate again, or choose another place, "+
				"or go on with that state by `furrow state migrate %s --accept`",
			to, arrived.Lineage, arrived.Serial, arrived.Managed(), moving.Lineage, moving.Serial, j.PresentName(),
		)
	default:
		arrived, err = to.write(moving, arrived)
		if err != nil {
			return err
		}
	}
	// The source cannot stay locked across engine commands, so read it again to see whether it has changed.
	if again, err := from.read(); err != nil {
		return err
	} else if !sameState(moving, again) {
		return fmt.Errorf("the state at %s changed while it was being copied; remove the copy at %s, and migrate again",
			from, to)
	}
	j.result.State = &arrived.Summary
	j.say("%s now holds the state, with %d resources. The copy at %s is untouched; remove it when you no longer need it.",
		to, arrived.Managed(), from)
	return nil
}

// inspect says what state is at a place, for a person who means to go on with it.
func (j *migrationJob) inspect(place *site) error {
	if err := place.open(); err != nil {
		return err
	}
	c := place.call("state", "pull", "-no-color")
	c.capture = true
	e, err := j.exec(j.ctx, c)
	if err != nil {
		return err
	}
	var found stateFile
	switch {
	case e.Code == 0:
		raw, err := j.record(c.name).Stdout()
		if err != nil {
			return err
		}
		found, err = parseState(raw)
		if err != nil {
			return err
		}
	case bytes.Contains(bytes.Join(e.withheld.lines, nil), []byte("is encrypted")):
		// The key is in the module, so only the next plan can read this state.
		found.Encrypted = true
	default:
		return j.failed(c, e)
	}
	if found.blank() {
		// Some backends make up a lineage for a state that is not there.
		found = stateFile{}
	}
	j.result.State = &found.Summary
	j.say("%s holds %s.", place, found.Describe())
	return nil
}

func (j *migrationJob) readSource(from, to *site) (stateFile, error) {
	if err := from.open(); err != nil {
		return stateFile{}, err
	}
	moving, err := from.read()
	switch {
	case err != nil:
		return moving, err
	case moving.Encrypted || to.Hosted() && j.encryptsByEnv():
		return moving, fault.New(fault.Invalid,
			"the state is encrypted by OpenTofu, and cannot be moved between %s and %s; "+
				"use `state pull` and `state push` with the module's own key",
			from, to)
	case from.Hosted():
		return moving, nil
	}
	return moving, j.checkLineage(moving, from.Target)
}

// precedes reports whether s is an earlier version of later, by the engines' own rule.
func (s stateFile) precedes(later stateFile) bool {
	return !s.Encrypted && s.Lineage != "" && s.Lineage == later.Lineage && s.Serial < later.Serial
}

// sameState compares content, because `state push` may change both serial and lineage.
func sameState(a, b stateFile) bool {
	if a.blank() || b.blank() {
		return a.blank() && b.blank()
	}
	content := func(raw []byte) map[string]any {
		var file map[string]any
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		_ = decoder.Decode(&file) // It has been parsed once already.
		return map[string]any{"outputs": significant(file["outputs"], 2), "resources": significant(file["resources"], 4)}
	}
	return !a.Encrypted && !b.Encrypted && reflect.DeepEqual(content(a.raw), content(b.raw))
}

// significant drops, from the top levels of a state, the empty fields that only some engines write.
func significant(value any, levels int) any {
	if levels == 0 {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			value[key] = significant(field, levels-1)
			if isEmpty(field) && levels == 1 {
				delete(value, key)
			}
		}
	case []any:
		for i, element := range value {
			value[i] = significant(element, levels-1)
		}
	}
	return value
}

func isEmpty(field any) bool {
	list, isList := field.([]any)
	return field == nil || field == false || field == json.Number("0") || isList && len(list) == 0
}

// site is one end of a migration. Unless it is hosted, it is a directory that holds only a backend block.
type site struct {
	backend.Target
	job   *migrationJob
	name  string
	calls int
}

func (s *site) dir() string { return s.job.progress.Work.Path(s.name) }

func (s *site) call(args ...string) call {
	s.calls++
	return call{
		name:      fmt.Sprintf("%s-%d", s.name, s.calls),
		dir:       s.dir(),
		workspace: s.EngineWorkspace(defaultWorkspace),
		args:      args,
	}
}

func (s *site) open() error {
	if s.Hosted() {
		return nil
	}
	noPlugins := filepath.Join(s.dir(), "no-plugins")
	if err := s.job.box().Do(func() error { return os.MkdirAll(noPlugins, 0o700) }); err != nil {
		return err
	}
	if err := s.job.files().WriteFile(
		filepath.Join(s.dir(), "backend.tf"), []byte(s.ForEngine(s.job.result.Engine).HCL), 0o600,
	); err != nil {
		return err
	}
	// After it has set up the backend, init would download every provider that the state names.
	// None is needed, so it is given nowhere to look, and may fail there.
	c := s.call("init", "-no-color", "-plugin-dir="+noPlugins)
	e, err := s.job.exec(s.job.ctx, c)
	if err == nil && lacksWorkspace(e.withheld.lines) {
		c.name = c.name + "-default"
		c.workspace = defaultWorkspace
		e, err = s.job.exec(s.job.ctx, c)
	}
	if err != nil {
		return err
	}
	if err = verifyBackend(s.job.files(), s.dir(), s.Target); err != nil && e.Code != 0 {
		return s.job.failed(c, e)
	}
	return err
}

// read returns the state, and fails if somebody holds its lock.
func (s *site) read() (stateFile, error) {
	j := s.job
	if s.Hosted() {
		if !j.HasState {
			return stateFile{}, nil
		}
		raw, err := os.ReadFile(j.spool.Input(protocol.State))
		if err != nil {
			return stateFile{}, err
		}
		return parseState(raw)
	}
	found, err := j.pull(j.ctx, s.call("state", "pull", "-no-color"))
	if err != nil || found.blank() {
		return found, err
	}
	return found, j.succeed(j.ctx, s.call(append(slices.Clone(lockProbe), probeAddress)...))
}

// write stores the state in place of what was found, and returns it as it then reads back.
func (s *site) write(moving, found stateFile) (stateFile, error) {
	j := s.job
	if err := j.spool.MarkStarted(); err != nil {
		return stateFile{}, err
	}
	if s.Hosted() {
		return moving, j.spool.Save(protocol.State, moving.raw)
	}
	// The first state pushed to a place gets a new lineage and serial. A blank one goes first, so
	// that ours keeps its own, by which a later migration knows the copies left behind.
	if found.Lineage == "" {
		if err := s.push(state.Blank(moving.Lineage)); err != nil {
			return stateFile{}, err
		}
	}
	if err := s.push(moving.raw); err != nil {
		return stateFile{}, err
	}
	arrived, err := j.pull(j.ctx, s.call("state", "pull", "-no-color"))
	if err == nil && !sameState(moving, arrived) {
		err = fmt.Errorf("the state read back from %s is not the one written; the source is untouched", s)
	}
	return arrived, err
}

// push leaves it to the engine to refuse, under the destination's lock, to overwrite unrelated or newer state.
func (s *site) push(raw []byte) error {
	path := s.job.progress.Work.Path(priorFile)
	if err := s.job.files().WriteFile(path, raw, 0o600); err != nil {
		return err
	}
	return s.job.succeed(s.job.ctx, s.call("state", "push", "-no-color", path))
}
