package main

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
)

const (
	levels = 10
	width  = 20
	// trivial passes its first input on, so the last level's outputs show that values flowed through all ten.
	trivial = `
variable "a" {}
variable "b" {}
resource "terraform_data" "this" { input = [var.a, var.b] }
output "out" { value = terraform_data.this.output[0] }
`
)

func workspaceName(level, i int) string { return fmt.Sprintf("w%d-%d", level, i%width) }

// graphConvergence converges ten levels of workspaces, each fed by two of the level above,
// and then does the same work with the engine alone, as many at once.
func graphConvergence(l *lab) []figure {
	parallel := runtime.NumCPU()
	return []figure{{
		fmt.Sprintf("%d workspaces in %d levels", levels*width, levels), withFurrow(l, parallel),
		withEngine(l, parallel), "s", 1.5,
	}}
}

func withFurrow(l *lab, parallel int) float64 {
	s := l.startServer("--workers", strconv.Itoa(parallel))
	defer s.stop()
	var documents strings.Builder
	for level := range levels {
		for i := range width {
			inputs := fmt.Sprintf("vars: {a: %d, b: 0}", i)
			if level > 0 {
				inputs = fmt.Sprintf("varsFrom: {a: {workspace: %s, output: out}, b: {workspace: %s, output: out}}",
					workspaceName(level-1, i), workspaceName(level-1, i+1))
			}
			fmt.Fprintf(&documents,
				"---\n{apiVersion: furrow/v1, kind: Workspace, metadata: {name: %s}, spec: {module: %q, %s}}\n",
				workspaceName(level, i), trivial, inputs)
		}
	}
	sh := l.shell(s.env)
	sh.write("graph.yaml", documents.String())
	took := seconds(func() { sh.run("furrow", "apply", "-f", "graph.yaml", "--wait") })
	checkFlow(sh.run("furrow", "output", workspaceName(levels-1, width-1), "out", "--raw"))
	return took
}

// withEngine does the least that passes outputs on from a plan that could be approved:
// init, plan, apply and output. Each workspace starts as soon as its upstreams are done.
func withEngine(l *lab, parallel int) float64 {
	slots, outputs := make(chan struct{}, parallel), map[string]func() string{}
	for level := range levels {
		for i := range width {
			sh := l.shell(l.env)
			sh.write("main.tf", trivial)
			a, b := func() string { return strconv.Itoa(i) }, func() string { return "0" }
			if level > 0 {
				a = outputs[workspaceName(level-1, i)]
				b = outputs[workspaceName(level-1, i+1)]
			}
			outputs[workspaceName(level, i)] = sync.OnceValue(func() string {
				sh.write("terraform.tfvars", "a = "+a()+"\nb = "+b()+"\n")
				slots <- struct{}{}
				defer func() { <-slots }()
				sh.run("tofu", "init")
				sh.run("tofu", "plan", "-out=plan")
				sh.run("tofu", "apply", "plan")
				var values map[string]struct{ Value json.RawMessage }
				check(json.Unmarshal([]byte(sh.run("tofu", "output", "-json")), &values))
				return string(values["out"].Value)
			})
		}
	}
	took := seconds(func() {
		var all sync.WaitGroup
		for _, output := range outputs {
			all.Go(func() { output() })
		}
		all.Wait()
	})
	checkFlow(outputs[workspaceName(levels-1, width-1)]())
	return took
}

func checkFlow(last string) {
	if strings.TrimSpace(last) != strconv.Itoa(width-1) {
		panic("the last workspace's output is " + last)
	}
}
