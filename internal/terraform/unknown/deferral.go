package unknown

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/terraform/enginelog"
)

const notYetKnown = "which is not known until its upstream is applied."

// CheckInit returns a *Deferral if init needs a variable that has unknown parts. It would take an older value or a
// default in silence, or fail for want of one. failures are the errors of an init that has been tried.
func (r *Rewrite) CheckInit(failures []enginelog.Diagnostic) error {
	flow := r.follow(movedVariables)
	for _, c := range r.calls {
		for _, b := range slices.Concat(c.blocksOf("terraform"), c.blocksOf("module"), c.blocksOf("provider")) {
			for _, a := range b.arguments {
				what, early := b.describeEarly(a)
				if !early {
					continue
				}
				if found := flow.arguments(c, a); found != "" {
					return deferral("%s: %s needs %s, %s", c.where(a.file, a.span.start), what, found, notYetKnown)
				}
			}
		}
	}
	for _, failure := range failures {
		if reason := r.explainEarly(failure); reason != "" {
			return &Deferral{reason}
		}
	}
	return nil
}

// describeEarly names an argument, and reports whether init evaluates it.
func (b *block) describeEarly(a *argument) (what string, early bool) {
	switch b.kind {
	case "module":
		return fmt.Sprintf("the %s of %s", a.name, b.address()), a.name == "source" || a.name == "version"
	case "provider":
		return "for_each of provider " + b.provider(), a.name == "for_each"
	}
	return "the " + a.name + " block", true
}

// Judge returns the reason for which a plan that Review has passed is deferred, or "". failures are all its errors.
// If one of them has another cause than an unknown input, the reason is "" too: the plan has simply failed.
func (r *Rewrite) Judge(failures []enginelog.Diagnostic) string {
	unknowns := r.follow(unknownParts)
	misled := r.follow(blindProviders)
	var reason string
	reason, misled.blind = unknowns.blindProviders()
	for _, failure := range failures {
		cause := r.explain(failure, unknowns)
		// A provider with an unknown setting takes a default, and may then fail in any way.
		excused := len(misled.blind) > 0 && (failure.Range == nil || misled.at(failure.Range).found != "")
		if cause == "" && !excused {
			return ""
		}
		reason = cmp.Or(reason, cause)
	}
	return reason
}

// blindProviders finds the providers that get an unknown setting, of which the engines say nothing.
func (f *flow) blindProviders() (reason string, names map[string]bool) {
	names = map[string]bool{}
	for _, c := range f.calls {
		for _, b := range c.blocksOf("provider") {
			for _, a := range b.arguments {
				found := f.arguments(c, a)
				if found == "" {
					continue
				}
				names[b.provider()] = true
				reason = cmp.Or(reason, fmt.Sprintf("%s: %s of provider %s depends on %s, %s",
					c.where(a.file, a.span.start), a.name, b.provider(), found, notYetKnown))
			}
		}
	}
	return reason, names
}

// The engines give errors no codes. These are their words for a value that must be known, and for one that OpenTofu
// or Terraform evaluates before it plans.
var (
	needsKnown = regexp.MustCompile(`(?i)until apply|only after apply|not (yet )?known|be known|unknown value|is unknown`)
	needsEarly = regexp.MustCompile(`(?i)static context|compute static value`)
)

// wordsOf returns an error's text, which the engine may have wrapped, on one line.
func wordsOf(failure enginelog.Diagnostic) string {
	return strings.Join(strings.Fields(failure.Summary+" "+failure.Detail), " ")
}

func placeOf(failure enginelog.Diagnostic) string {
	return fmt.Sprintf("%s:%d", failure.Range.Filename, failure.Range.Start.Line)
}

// explainEarly returns the reason for a deferral, if the engine needed a moved variable before it could plan.
func (r *Rewrite) explainEarly(failure enginelog.Diagnostic) string {
	if failure.Range == nil || !needsEarly.MatchString(wordsOf(failure)) {
		return ""
	}
	at := r.follow(movedVariables).at(failure.Range)
	if at.found == "" {
		return ""
	}
	return fmt.Sprintf("%s: %s needs %s, %s", placeOf(failure), at.what, at.found, notYetKnown)
}

// explain returns the reason for a deferral, if an unknown input caused the error.
func (r *Rewrite) explain(failure enginelog.Diagnostic, unknowns *flow) string {
	if reason := r.explainEarly(failure); reason != "" || failure.Range == nil {
		return reason
	}
	words, where := wordsOf(failure), placeOf(failure)
	if at := unknowns.at(failure.Range); at.found != "" && needsKnown.MatchString(words) {
		return fmt.Sprintf("%s: %s depends on %s, %s", where, at.what, at.found, notYetKnown)
	}
	if read := r.find(failure.Address).object; read.readsState() && read.blocks[0].labels[0] == tfeOutputsType {
		for _, u := range r.upstreams {
			if slices.Contains(workspaceName.FindAllString(words, -1), u.Workspace) {
				return fmt.Sprintf("%s: %s cannot read %s until that has been applied.", where, failure.Address, u.Workspace)
			}
		}
	}
	return ""
}

var workspaceName = regexp.MustCompile(`[\w-]+`)

// finding is an argument or a block, in words, and the source that it depends on.
type finding struct{ what, found string }

// at asks about what is written on a line.
func (f *flow) at(place *enginelog.Range) finding {
	for _, c := range f.calls {
		for _, file := range c.files {
			if path.Join(c.path, file.name) != place.Filename {
				continue
			}
			for _, b := range file.blocks {
				// A value that a variable refuses will be refused when the rest of it is known.
				if b.kind == "variable" || !file.covers(b.span, place.Start.Line) {
					continue
				}
				if at := f.within(c, b, place.Start.Line); at.found != "" {
					return at
				}
			}
		}
	}
	return finding{}
}

func (f *flow) within(c *call, b *block, line int) finding {
	name := cmp.Or(b.address(), "the "+b.kind+" block")
	if provider := b.provider(); f.blind[provider] {
		return finding{name, "provider " + provider}
	}
	whole := line == b.file.lineAt(b.span.start)
	for _, a := range b.arguments {
		if !whole && !b.file.covers(a.span, line) {
			continue
		}
		found := f.arguments(c, a)
		// An import's ID may come from each.value.
		if b.kind == "import" {
			found = f.arguments(c, b.arguments...)
		}
		if found != "" {
			return finding{a.name + " of " + name, found}
		}
	}
	return finding{}
}
