package enginelog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/core/run"
)

const (
	// MaxResources is the most resource instances whose progress a Digest follows.
	MaxResources = 200_000
	// maxErrors is the most errors that are kept.
	maxErrors = 2000
	// maxErrorText is how many bytes of an error's summary, and of its detail, are kept to judge it by.
	maxErrorText = 8 << 10
)

// Digest gathers what a phase's log says about its failure and its progress, a line at a time.
// The zero value is ready for use. It is not safe for concurrent use.
type Digest struct {
	first *Diagnostic
	// errors has at most one more than maxErrors.
	errors []Diagnostic
	// open is the error that the following text lines belong to, and part is the part of that error that they extend.
	open      *Diagnostic
	part      errorPart
	throttled bool
	doubts    Doubts
	// scriptFailed says that an error came from one of the user's commands.
	scriptFailed bool

	resources []*resource
	byAddress map[string]*resource
}

type errorPart int

const (
	inSummary errorPart = iota
	inLocation
	inDetail
)

type resource struct {
	address string
	// pending counts steps, as the deposed objects of an address are destroyed side by side.
	pending   int
	done      run.Action
	createdID string
	// failed says that a step ended in an error, whatever the others did.
	failed bool
	// provisioning is true from the start of a provisioner until its step ends.
	provisioning bool
}

const addressPattern = `(?:[\pL\pN_.-]|\[\d+\]|\["(?:[^"\\]|\\.)*"\])+`

var (
	stepLine = regexp.MustCompile(`^(` + addressPattern + `)(?: \(deposed object \w+\))?: ` +
		`(Creating|Modifying|Destroying|Creation complete|Modifications complete|Destruction complete)(?:\.\.\.| after )`)
	withLine = regexp.MustCompile(`^  with (.+),$`)
	onLine   = regexp.MustCompile(`^  on (.+?) line (\d+)(?:, in .*)?:$`)

	completions = map[string]run.Action{
		"Creation complete":      run.Create,
		"Modifications complete": run.Update,
		"Destruction complete":   run.Delete,
	}
)

// Add takes the next line of the log, with or without its newline.
func (d *Digest) Add(line []byte) {
	if e, ok := Parse(line); ok {
		d.addEvent(e)
	} else {
		d.addText(strings.TrimRight(string(line), "\r\n"))
	}
}

func (d *Digest) addEvent(e Event) {
	if e.Diagnostic != nil && e.Diagnostic.Severity == "error" {
		d.closeError()
		d.open = &Diagnostic{
			Summary: clip(e.Diagnostic.Summary), Detail: clip(e.Diagnostic.Detail),
			Address: e.Diagnostic.Address, Range: e.Diagnostic.Range,
		}
		d.closeError()
	}
	if e.Hook == nil {
		return
	}
	switch action, address := run.Action(e.Hook.Action), e.Hook.Resource.Address; {
	case e.Type == TypeProvisionStart:
		d.provisioning(address)
	case action != run.Create && action != run.Update && action != run.Delete && action != run.Replace:
	case e.Type == TypeApplyStart:
		d.start(address)
	case e.Type == TypeApplyComplete:
		d.end(address, action)
		if r := d.byAddress[address]; r != nil && action == run.Create && e.Hook.IDKey == "id" {
			r.createdID = string(e.Hook.IDValue)
		}
	case e.Type == TypeApplyErrored:
		d.end(address, "")
	}
}

func (d *Digest) addText(line string) {
	d.noteProvisioning(line)
	if summary, ok := strings.CutPrefix(line, "Error: "); ok {
		d.closeError()
		d.open = &Diagnostic{Summary: clip(summary)}
		d.part = inSummary
	} else if strings.HasPrefix(line, "Warning: ") {
		d.closeError()
	} else if step := stepLine.FindStringSubmatch(line); step != nil {
		if action, ok := completions[step[2]]; ok {
			d.end(step[1], action)
			_, id, _ := strings.Cut(line[len(step[0]):], " [id=")
			if r := d.byAddress[step[1]]; r != nil && action == run.Create && strings.HasSuffix(id, "]") {
				r.createdID = strings.Clone(id[:len(id)-1])
			}
		} else {
			d.start(step[1])
		}
	} else if d.open != nil {
		d.continueError(line)
	}
}

func (d *Digest) continueError(line string) {
	switch {
	case d.part == inSummary && line == "":
		d.part = inLocation
	case d.part == inSummary:
		d.open.Summary = extend(d.open.Summary, line)
	case d.part == inLocation && (withLine.MatchString(line) || onLine.MatchString(line)):
		d.locateError(line)
	case d.part == inLocation && line == "":
		d.part = inDetail
	case d.part == inLocation && d.open.Range != nil:
		// Skip the quoted source code, which could contain words that look like a cause.
	default:
		d.part = inDetail
		d.open.Detail = extend(d.open.Detail, line)
	}
}

func (d *Digest) locateError(line string) {
	if with := withLine.FindStringSubmatch(line); with != nil {
		d.open.Address = with[1]
		// In text, this line is the only sign that a step failed.
		d.end(with[1], "")
		return
	}
	on := onLine.FindStringSubmatch(line)
	d.open.Range = &Range{Filename: on[1]}
	d.open.Range.Start.Line, _ = strconv.Atoi(on[2])
}

func (d *Digest) closeError() {
	if d.open == nil {
		return
	}
	if d.first == nil || d.open.explains(d.first) {
		d.first = d.open
	}
	if len(d.errors) <= maxErrors {
		d.errors = append(d.errors, *d.open)
	}
	d.throttled = d.throttled || d.open.throttled()
	d.scriptFailed = d.scriptFailed || d.open.script()
	d.doubts.note(d.open.Summary)
	d.open = nil
}

func extend(text, line string) string {
	if len(text) >= maxErrorText {
		return text
	}
	return clip(text + "\n" + line)
}

func clip(text string) string {
	if len(text) <= maxErrorText {
		return text
	}
	return strings.Clone(text[:maxErrorText])
}

// Failure describes the first error, or a later one that caused it, in one line. It returns "" if there was none.
// Terminal says that the same inputs would give that error again. Throttled says that any error came from a rate limit.
func (d *Digest) Failure() (message string, terminal, throttled bool) {
	first := d.first
	if first == nil || d.open != nil && d.open.explains(first) {
		first = d.open
	}
	if first == nil {
		return "", false, false
	}
	return first.brief(), first.terminal(), d.throttled || d.open != nil && d.open.throttled()
}

// Errors returns every error so far, or nil if there were too many to keep.
func (d *Digest) Errors() []Diagnostic {
	switch {
	case len(d.errors) > maxErrors:
		return nil
	case d.open != nil:
		return append(slices.Clone(d.errors), *d.open)
	}
	return d.errors
}

func (d *Digest) start(address string) {
	r := d.byAddress[address]
	if r == nil {
		if len(d.resources) == MaxResources {
			return
		}
		if d.byAddress == nil {
			d.byAddress = map[string]*resource{}
		}
		r = &resource{address: strings.Clone(address)}
		d.resources = append(d.resources, r)
		d.byAddress[r.address] = r
	}
	r.pending++
}

// end closes a step. Its action is "" if it failed.
func (d *Digest) end(address string, action run.Action) {
	r := d.byAddress[address]
	if r == nil {
		return
	}
	r.pending = max(r.pending-1, 0)
	r.provisioning = false
	r.failed = r.failed || action == ""
	switch {
	case r.done == run.Create && action == run.Delete, r.done == run.Delete && action == run.Create:
		r.done = run.Replace
	case r.done == "", r.done == run.Delete && action == run.Update:
		r.done = action
	}
}

// Started returns the addresses that an apply began to create, update or destroy, earliest first.
func (d *Digest) Started() []string {
	return d.addresses(func(*resource) bool { return true })
}

// Unfinished returns the addresses with a step that began, and neither completed nor failed.
func (d *Digest) Unfinished() []string {
	return d.addresses(func(r *resource) bool { return r.pending > 0 })
}

// Failed returns the addresses with a step that ended in an error. Another of their steps may have completed.
func (d *Digest) Failed() []string {
	return d.addresses(func(r *resource) bool { return r.failed })
}

func (d *Digest) addresses(keep func(*resource) bool) []string {
	var addresses []string
	for _, r := range d.resources {
		if keep(r) {
			addresses = append(addresses, r.address)
		}
	}
	return addresses
}

// Completed returns what an apply has done, once for each address. A replacement that got halfway
// is a Create or a Delete.
func (d *Digest) Completed() []run.Change {
	var changes []run.Change
	for _, r := range d.resources {
		if r.done != "" {
			changes = append(changes, run.Change{Address: r.address, Action: r.done})
		}
	}
	return changes
}
