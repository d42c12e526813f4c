package services_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/forge"
	"furrow/internal/protocol"
)

// publishPassword applies net, whose state then has a sensitive output and a plain one.
func (w *world) publishPassword(serial int, password string) {
	w.t.Helper()
	w.declare("net", sharedModule(fmt.Sprint(serial)))
	w.take(protocol.JobPlan, "net").finish(planned(created))
	j := w.take(protocol.JobApply, "net")
	j.save(fmt.Appendf(nil, `{"version":4,"serial":%d,"lineage":"l","resources":[],"outputs":{`+
		`"host":{"value":"db.internal","type":"string"},"password":{"value":%q,"type":"string","sensitive":true}}}`,
		serial, password))
	j.finish(succeeded)
	w.pass(0)
}

func TestAPreviewHidesTheSensitiveOutputsOfTheStatesThatItReads(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.publishPassword(1, "first-password")
		w.declare("app", module("1"))
		w.finishRun("app", readingState(planned(created), "net"))
		w.publishPassword(2, "second-password")

		shown := func(name string, res run.Result) string {
			p := w.previewOf(name, module("2"))
			p.plan(name).finish(res)
			encoded, err := json.Marshal(p.read())
			must(t, err)
			return string(encoded)
		}
		changing := func(before, after string) run.Result {
			return planned(run.Change{
				Address: "x.a", Action: run.Update,
				Attributes: []run.AttributeChange{
					{Path: "login", Before: before, After: after}, {Path: "host", After: `"db.internal"`},
				},
			})
		}
		failed := run.Result{Outcome: run.Failed, Terminal: true, Message: "db.internal refuses second-password"}
		for what, text := range map[string]string{
			"a value that has been replaced": shown("app", readingState(changing("first-password", "second-password"), "net")),
			"a read that the change removes": shown("app", changing("first-password", "")),
			"a new reader":                   shown("new", readingState(changing("", "u:second-password@h"), "net")),
			"an error":                       shown("app", readingState(failed, "net")),
		} {
			if strings.Contains(text, "-password") || !strings.Contains(text, "db.internal") {
				t.Errorf("%s: want the password hidden and the host shown, got %s", what, text)
			}
		}
	})
}

func TestAfterAMergeTheCommentSaysThatAReaderOfStateWasNotApplied(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(following, "net", "reader")
		h.commit(rootDocument("net", "shareState: {with: organization}"))
		h.wait(time.Minute)
		h.commit(fileSet{"reader/main.tf": "# 1"})
		h.elapsed.Add(int64(time.Minute))
		h.untilPlan().finish(readingState(reading(planned(created), "reader/main.tf"), "net"))
		h.settle()

		n := h.openPull(fileSet{"net/main.tf": "# 1"})
		h.untilPlan().finish(reading(foreseeing(knownText("new")), "net/main.tf"))
		h.untilPlan().finish(readingState(reading(planned(created), "reader/main.tf"), "net"))
		h.settle()
		h.merge(n)
		for range 3 {
			h.wait(time.Minute)
			if body := h.wantShown(n, forge.Success, "not applied"); strings.Contains(body, "no run needed") {
				t.Fatalf("the reader is said to need no run:\n%s", body)
			}
		}
	})
}
