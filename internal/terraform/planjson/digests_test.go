package planjson_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/mask"
	"furrow/internal/core/review"
	"furrow/internal/terraform/planjson"
	"furrow/internal/testenv"
)

// compareShown compares two outputs of show -json as the server does, with the preview's digests stored in between.
func compareShown(t *testing.T, previewed, actual string) (differences, stored string) {
	t.Helper()
	d := planjson.Digester{Masker: mask.New([]string{"hunter2"}), Digest: func(data []byte) string {
		mac := hmac.New(sha256.New, []byte("key"))
		mac.Write(data)
		return fmt.Sprintf("%x", mac.Sum(nil)[:8])
	}}
	first, err := d.Digests([]byte(previewed))
	testenv.Must(t, err)
	encoded, err := json.Marshal(first.Pruned())
	testenv.Must(t, err)
	var kept review.Plan
	testenv.Must(t, json.Unmarshal(encoded, &kept))
	d.Earlier = []review.Plan{kept}
	second, err := d.Digests([]byte(actual))
	testenv.Must(t, err)
	return strings.Join(review.Compare(review.Side{Plan: kept}, review.Side{Plan: second}, nil), " "), string(encoded)
}

func shownPlan(resources ...string) string {
	return `{"format_version":"1.2","resource_changes":[` + strings.Join(resources, ",") + `]}`
}

// changeOf gives a resource's change. more are further fields of the change, and may close it to add the resource's.
func changeOf(address, actions, before, after, unknown, more string) string {
	return fmt.Sprintf(`{"address":%q,"mode":"managed","change":{"actions":["%s"],"before":%s,"after":%s,`+
		`"after_unknown":%s%s}}`, address, strings.ReplaceAll(actions, ",", `","`), before, after, unknown, more)
}

func because(reason, change string) string {
	return `{"action_reason":"` + reason + `",` + change[1:]
}

func TestAPlanMatchesItsPreviewOnlyIfWhatWasKnownHolds(t *testing.T) {
	const old = `{"id":"1","net":"a","size":1,"note":""}`
	var (
		idle       = changeOf("x.a", "no-op", old, old, "{}", "")
		resize     = changeOf("x.a", "update", old, `{"id":"1","net":"a","size":2,"note":""}`, "{}", "")
		mayUpdate  = changeOf("x.a", "update", old, `{"id":"1","size":1,"note":""}`, `{"net":true}`, "")
		fresh      = `{"size":1,"note":null}`
		mayReplace = because("replace_because_cannot_update",
			changeOf("x.a", "delete,create", old, fresh, `{"id":true,"net":true}`, `,"replace_paths":[["net"]]`))
		replace = func(actions string) string {
			return changeOf("x.a", actions, old, `{"net":"b","size":1,"note":null}`, `{"id":true}`,
				`,"replace_paths":[["net"]]`)
		}
		triggered = because("replace_by_triggers", changeOf("x.b", "delete,create", `{"id":"2"}`, `{}`, `{"id":true}`, ""))
		idleB     = changeOf("x.b", "no-op", `{"id":"2"}`, `{"id":"2"}`, "{}", "")
		list      = func(after, unknown string) string {
			return shownPlan(changeOf("x.a", "create", "null", `{"l":`+after+`}`, `{"l":`+unknown+`}`, ""))
		}
		output = func(action, rest string) string {
			return `{"format_version":"1.2","output_changes":{"o":{"actions":["` + action + `"],` + rest + `}}}`
		}
	)
	for _, c := range []struct{ name, previewed, actual, want string }{
		{"the same", shownPlan(resize), shownPlan(resize), ""},
		{"an update by an unknown happens", shownPlan(mayUpdate),
			shownPlan(strings.Replace(resize, `"a","size":2`, `"b","size":1`, 1)), ""},
		{"an update by an unknown shrinks", shownPlan(mayUpdate), shownPlan(idle), ""},
		{"a replacement by an unknown happens", shownPlan(mayReplace), shownPlan(replace("delete,create")), ""},
		{"a replacement by an unknown shrinks", shownPlan(mayReplace, triggered), shownPlan(idle, idleB), ""},
		{"a trigger alone does not shrink", shownPlan(triggered), shownPlan(idleB),
			"x.b: no change, where the preview had replace"},
		{"a known replacement does not shrink", shownPlan(because("replace_because_cannot_update", replace("delete,create"))),
			shownPlan(idle), "no change, where"},
		{"a tainted resource does not shrink", shownPlan(strings.Replace(mayReplace, "cannot_update", "tainted", 1)),
			shownPlan(idle), "no change, where"},
		{"a known update does not shrink", shownPlan(resize), shownPlan(idle), "no change, where the preview had update"},
		{"what is left after shrinking was not shown", shownPlan(mayReplace), shownPlan(resize), "planned value of size"},
		{"an update grows", shownPlan(mayUpdate), shownPlan(replace("delete,create")), "where the preview had update"},
		{"the halves swap", shownPlan(mayReplace), shownPlan(replace("create,delete")),
			"replace (create, then delete), where"},
		{"a new delete", shownPlan(idle), shownPlan(changeOf("x.a", "delete", old, "null", "{}", "")),
			"x.a: delete, which the"},
		{"a new import", shownPlan(), shownPlan(changeOf("x.a", "no-op", old, old, "{}", `,"importing":{"id":"1"}`)),
			"import, which"},
		{"another object is imported", shownPlan(changeOf("x.a", "no-op", old, old, "{}", `,"importing":{"id":"1"}`)),
			shownPlan(changeOf("x.a", "no-op", old, old, "{}", `,"importing":{"id":"2"}`)), "not imported as"},
		{"a move is lost", shownPlan(`{"previous_address":"x.z",` + idle[1:]), shownPlan(idle), "not moved as"},
		{"drift in what changes", shownPlan(resize), shownPlan(strings.Replace(resize, `"size":1`, `"size":9`, 1)),
			"present value of size"},
		{"drift in what stays", shownPlan(resize, idleB), shownPlan(resize, strings.ReplaceAll(idleB, "2", "3")), ""},
		{"known becomes unknown", shownPlan(resize), shownPlan(mayUpdate), "planned value of net"},
		{"a set is sorted anew", list(`["m",null]`, `[false,true]`), list(`["a","m"]`, `[false,false]`), ""},
		{"a set's elements fall together", list(`["m",null]`, `[false,true]`), list(`["m"]`, `[false]`), ""},
		{"a set grows", list(`["m",null]`, `[false,true]`), list(`["a","b","m"]`, `[]`), "planned value of l"},
		{"a list is reordered", list(`["a","b",null]`, `[false,false,true]`), list(`["b","a","c"]`, `[]`),
			"planned value of l"},
		{"one element cannot stand for two", list(`[{"p":1},{"p":2}]`, `[{"c":true},{"c":true}]`),
			list(`[{"p":1,"c":1},{"p":1,"c":2}]`, `[]`), "planned value of l"},
		{"an output turns out null", output("create", `"after_unknown":true`), output("no-op", `"after":null`), ""},
		{"an output differs", output("create", `"after":"a"`), output("create", `"after":"b"`), "output.o: the planned"},
		{"a secret in an address", shownPlan(), shownPlan(changeOf(`x.a["hunter2"]`, "create", "null", "{}", "{}", "")),
			`x.a["` + mask.Placeholder + `"]: create`},
	} {
		got, _ := compareShown(t, c.previewed, c.actual)
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: the differences are %q, want %q", c.name, got, c.want)
		}
	}
}

// randomValues makes values in which every string and key is different, and begins with "clear".
type randomValues struct {
	*rand.Rand
	made int
}

func (g *randomValues) text() string {
	g.made++
	return fmt.Sprintf("clear-%d-", g.made)
}

func (g *randomValues) value(depth int) any {
	switch kind := g.IntN(4); {
	case depth > 0 && kind == 0:
		object := map[string]any{}
		for range g.IntN(4) {
			object[g.text()] = g.value(depth - 1)
		}
		return object
	case depth > 0 && kind == 1:
		items := []any{}
		for range g.IntN(5) {
			items = append(items, g.value(depth-1))
		}
		return items
	}
	return g.text()
}

// forget makes parts of a value unknown, and writes it as the engines do. In a set, those parts come last.
func (g *randomValues) forget(value any) (known, unknown any) {
	if g.IntN(5) == 0 {
		return nil, true
	}
	switch v := value.(type) {
	case map[string]any:
		object, marks := map[string]any{}, map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			object[key], marks[key] = g.forget(v[key])
			if marks[key] == true {
				delete(object, key)
			}
		}
		return object, marks
	case []any:
		isSet := g.IntN(2) == 0
		items, marks, last, lastMarks := []any{}, []any{}, []any{}, []any{}
		for _, item := range v {
			item, mark := g.forget(item)
			if isSet && strings.Contains(fmt.Sprint(mark), "true") {
				last, lastMarks = append([]any{item}, last...), append([]any{mark}, lastMarks...)
			} else {
				items, marks = append(items, item), append(marks, mark)
			}
		}
		return append(items, last...), append(marks, lastMarks...)
	}
	return value, false
}

func TestAPlanMatchesAnyPreviewThatKnewLessOfItAndNoOther(t *testing.T) {
	asJSON := func(value any) string {
		encoded, err := json.Marshal(map[string]any{"v": value})
		testenv.Must(t, err)
		return string(encoded)
	}
	refusals := 0
	for seed := range uint64(1500) {
		g := &randomValues{Rand: rand.New(rand.NewPCG(seed, 19))}
		before, after := asJSON(g.value(2)), []any{g.value(3), g.value(3), g.text()}
		known, unknown := g.forget(after)
		previewed := shownPlan(changeOf("x.a", "update", before, asJSON(known), asJSON(unknown), ""))
		actual := shownPlan(changeOf("x.a", "update", before, asJSON(after), "{}", ""))
		differences, stored := compareShown(t, previewed, actual)
		if differences != "" || strings.Contains(stored, "clear") {
			t.Fatalf("seed %d: %s\n%s\n%s\nstored: %s", seed, differences, previewed, actual, stored)
		}
		// An edit of one value must show exactly if the preview knew that value.
		edited := fmt.Sprintf("clear-%d-", 1+g.IntN(g.made))
		isKey := strings.Contains(actual, edited+`":`)
		differences, _ = compareShown(t, previewed, strings.ReplaceAll(actual, edited, "clear-other"))
		if want := strings.Contains(previewed, edited); !isKey && (differences != "") != want ||
			strings.Contains(differences, "clear") {
			t.Fatalf("seed %d: after an edit of %s, the differences are %q\n%s\n%s", seed, edited, differences, previewed,
				actual)
		}
		if differences != "" {
			refusals++
		}
	}
	if refusals < 500 {
		t.Errorf("only %d edits touched what a preview knew", refusals)
	}
}
