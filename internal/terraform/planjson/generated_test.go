package planjson_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/terraform/planjson"
	"furrow/internal/testenv"
)

var (
	diffSeed    = flag.Uint64("diff.seed", 1, "the seed of the generated values")
	diffEngines = flag.String("diff.engines", "tofu terraform terraform@"+testenv.OldTerraform,
		"the engines to compare with, as BINARY or BINARY@VERSION with spaces between")
)

// generator writes pairs of HCL values, before and after a change. Each string and number in them is a token
// that occurs once, so that it can be followed into a diff.
type generator struct {
	*rand.Rand
	serial int
}

const topDepth = 3

var token = regexp.MustCompile(`\b7\d{6}\b`)

func (g *generator) token() string {
	g.serial++
	return strconv.Itoa(7_000_000 + g.serial)
}

// sequence generates some items, and then removes, adds or swaps some.
func (g *generator) sequence(item func() (before, after string)) (olds, news []string) {
	for range g.IntN(6) {
		before, after := item()
		switch g.IntN(8) {
		case 0:
			olds = append(olds, before)
		case 1:
			news = append(news, after)
		default:
			olds, news = append(olds, before), append(news, after)
		}
	}
	if len(news) > 1 && g.IntN(2) == 0 {
		i := 1 + g.IntN(len(news)-1)
		news[0], news[i] = news[i], news[0]
	}
	return olds, news
}

func (g *generator) leaf(format string) (before, after string) {
	before = fmt.Sprintf(format, g.token())
	if g.IntN(4) == 0 {
		return before, fmt.Sprintf(format, g.token())
	}
	return before, before
}

func (g *generator) collection(format, separator string, item func() (string, string)) (before, after string) {
	olds, news := g.sequence(item)
	return fmt.Sprintf(format, strings.Join(olds, separator)), fmt.Sprintf(format, strings.Join(news, separator))
}

// entries gives each item a key of its own, of which some need quotes.
func (g *generator) entries(item func() (string, string)) func() (string, string) {
	keys := []string{"id", "a.b", "k", "name", "with space", "ü"}
	return func() (string, string) {
		key := keys[0]
		keys = keys[1:]
		before, after := item()
		return fmt.Sprintf("%q = %s", key, before), fmt.Sprintf("%q = %s", key, after)
	}
}

// value generates any value. Within a JSON string, a secret or an unknown would take over the whole string.
func (g *generator) value(depth int, inJSON bool) (before, after string) {
	text := func() (string, string) { return g.leaf(`"v %s"`) }
	nested := func() (string, string) { return g.value(depth-1, inJSON) }
	// The first six kinds are leaves, and the rest hold other values.
	kind := g.IntN(16)
	if depth <= 0 {
		kind = g.IntN(6)
	} else if depth == topDepth && g.IntN(8) > 0 {
		kind = 6 + g.IntN(10)
	}
	switch {
	case kind == 0:
		return g.leaf("%s")
	case kind == 1:
		odd := []string{"true", "false", "null", `""`, "[]", "{}"}
		return odd[g.IntN(len(odd))], odd[g.IntN(len(odd))]
	case kind == 2 && !inJSON:
		return g.leaf(`sensitive("s3cr3t%s")`)
	case kind == 3 && !inJSON:
		before, _ = text()
		return before, "null_resource.new.id"
	case kind == 4:
		return g.leaf(`"` + strings.Repeat("long ", 60) + "%s" + strings.Repeat(" tail", 60) + `"`)
	case kind == 6:
		return g.collection("tolist([%s])", ", ", text)
	case kind == 7:
		return g.collection("toset([%s])", ", ", text)
	case kind == 8:
		return g.collection("tomap({%s})", ", ", g.entries(text))
	case kind == 9:
		return g.collection(`"%s\n"`, `\n`, func() (string, string) { return g.leaf("line %s") })
	case kind == 10:
		return g.collection("jsonencode({%s})", ", ", g.entries(func() (string, string) { return g.value(depth-1, true) }))
	case kind == 11:
		before, _ = nested()
		_, after = nested()
		return before, after
	case kind == 12, kind == 13:
		return g.collection("[%s]", ", ", nested)
	case kind > 13:
		return g.collection("{%s}", ", ", g.entries(nested))
	}
	return text()
}

// modules returns a module before and after a change. Every engine can hold any value in an output,
// and those that have terraform_data in a resource too.
func (g *generator) modules(withData bool) (before, after string) {
	const providers = `terraform {
  required_providers {
    null   = { source = "hashicorp/null" }
    random = { source = "hashicorp/random" }
  }
}
`
	before, after = providers, providers+`resource "null_resource" "new" {}`+"\n"
	add := func(format string, i int, was, now string) {
		before += fmt.Sprintf(format, i, was)
		after += fmt.Sprintf(format, i, now)
	}
	text := func() (string, string) { return g.leaf(`"v %s"`) }
	for i := range 80 {
		was, now := g.value(topDepth, false)
		if withData {
			add("resource \"terraform_data\" \"r%d\" { triggers_replace = %s }\n", i, was, now)
		}
		if !strings.Contains(was+now, "sensitive(") && !strings.Contains(now, "null_resource") {
			add("output \"o%d\" { value = [%s] }\n", i, was, now)
		}
	}
	for i := range 10 {
		was, now := g.collection("[%s]", ", ", text)
		add("resource \"random_shuffle\" \"r%d\" { input = concat([\"a\"], %s) }\n", i, was, now)
	}
	add("resource \"random_shuffle\" \"reordered%d\" { input = %s }\n", 0, `["a", "b", "c"]`, `["c", "a", "b"]`)
	return before, after
}

// section returns what the engine prints of one resource or output.
func section(drawn, address string) string {
	if name, ok := strings.CutPrefix(address, run.OutputPrefix); ok {
		_, outputs, _ := strings.Cut(drawn, "Changes to Outputs:")
		for _, part := range regexp.MustCompile(`\n  [-+~] `).Split(outputs, -1) {
			if strings.HasPrefix(part, name+" ") {
				return part
			}
		}
		return ""
	}
	_, rest, _ := strings.Cut(drawn, "  # "+address+" ")
	rest, _, _ = strings.Cut(rest, "\n    }\n")
	return rest
}

// signedTokens returns the tokens that a diff says are removed, and those that it says are added.
func signedTokens(lines []run.DiffLine) (removed, added []string) {
	for _, line := range lines {
		removed = append(removed, token.FindAllString(line.Was, -1)...)
		switch found := token.FindAllString(line.Value, -1); line.Op {
		case run.Removed:
			removed = append(removed, found...)
		case run.Added, run.Changed:
			added = append(added, found...)
		}
	}
	return removed, added
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}

// plannedTokens returns the tokens before and after each change, in order.
func plannedTokens(t *testing.T, showJSON []byte) map[string][2][]string {
	type sides struct{ Before, After json.RawMessage }
	var plan struct {
		Resources []struct {
			Address string
			Change  sides
		} `json:"resource_changes"`
		Outputs map[string]sides `json:"output_changes"`
	}
	testenv.Must(t, json.Unmarshal(showJSON, &plan))
	all := map[string][2][]string{}
	note := func(address string, s sides) {
		find := func(value []byte) []string {
			// An escaped newline would join a token to the letter n.
			return token.FindAllString(strings.ReplaceAll(string(value), `\n`, " "), -1)
		}
		all[address] = [2][]string{find(s.Before), find(s.After)}
	}
	for _, r := range plan.Resources {
		note(r.Address, r.Change)
	}
	for name, s := range plan.Outputs {
		note(run.OutputPrefix+name, s)
	}
	return all
}

func TestGeneratedDiffsAgreeWithTheEngines(t *testing.T) {
	for engine := range strings.FieldsSeq(*diffEngines) {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			g := generator{Rand: rand.New(rand.NewPCG(*diffSeed, 0))}
			before, after := g.modules(!regexp.MustCompile(`^terraform@1\.[123]\.`).MatchString(engine))
			m := newModule(t, engine, before)
			m.run("init")
			m.run("apply", "-auto-approve")
			m.write("main.tf", after)
			drawn := string(m.run("plan", "-no-color", "-out=saved"))
			showJSON := m.run("show", "-json", "saved")
			plan := describe(t, showJSON, m.run("providers", "schema", "-json"), planjson.Options{})

			holds(t, drawn, "Plan: "+plan.Counts.String()+".")
			holds(t, text(plan), `~ input = [ # forces replacement + "c" "a" "b" - "c" ]`)
			if secret := anySecret.FindString(text(plan)); secret != "" || len(plan.Changes) < 30 {
				t.Errorf("%d changes, and the secret %q", len(plan.Changes), secret)
			}
			tokens := plannedTokens(t, showJSON)
			for _, change := range plan.Changes {
				printed := section(drawn, change.Address)
				if problem := disagreement(change, printed, tokens[change.Address]); problem != "" {
					t.Errorf("%s:\n%s\nThe engine prints:\n%s", problem, change.Text(), printed)
				}
			}
		})
	}
}

func disagreement(change run.Change, printed string, tokens [2][]string) string {
	olds, news := tokens[0], tokens[1]
	removed, added := signedTokens(change.Diff)
	forces := slices.ContainsFunc(change.Diff, func(l run.DiffLine) bool { return l.Forces })
	hidesMore := strings.Contains(change.Text(), "(sensitive)")
	// The engine hides some plain values beside a secret, and so do we.
	hidden := without(slices.Concat(without(olds, news), without(news, olds)), slices.Concat(removed, added))
	switch {
	case !slices.ContainsFunc(change.Diff, func(l run.DiffLine) bool { return l.Op != run.Kept }):
		return "nothing is shown to change"
	case len(without(removed, olds))+len(without(added, news)) > 0:
		return "a value is invented, or has the wrong sign"
	case strings.Contains(printed, "forces replacement") && !forces, forces && change.Action != run.Replace:
		return "what forces the replacement differs"
	case hidesMore:
		if shown := without(hidden, without(hidden, token.FindAllString(printed, -1))); len(shown) > 0 {
			return fmt.Sprintf("the engine shows that %s change", shown)
		}
		return ""
	case strings.HasPrefix(change.Address, "random_shuffle"):
		// Its result repeats the input in any order.
		olds = olds[:len(olds)/2]
		removed, added = signedTokens(change.Diff[:slices.IndexFunc(change.Diff, func(l run.DiffLine) bool {
			return l.Name == "result"
		})])
	}
	if !slices.Equal(without(olds, removed), without(news, added)) {
		return "what is said to stay differs, or is in another order"
	}
	for _, changed := range slices.Concat(without(removed, added), without(added, removed)) {
		if !strings.Contains(printed, changed) && !strings.Contains(printed, "(sensitive") {
			return "the engine does not show " + changed
		}
	}
	return ""
}
