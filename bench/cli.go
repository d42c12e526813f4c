package main

import (
	"fmt"
	"path/filepath"
	"time"
)

func cloudBlock(name string) string {
	return fmt.Sprintf("terraform {\n  cloud {\n    workspaces { name = %q }\n  }\n}\n", name)
}

const threeResources = `
variable "round" { type = string }
resource "random_id" "a" {
  byte_length = 4
  keepers     = { round = var.round }
}
resource "null_resource" "b" { triggers = { a = random_id.a.hex } }
resource "terraform_data" "c" { input = null_resource.b.id }
`

// The stock CLI sleeps this long between its polls, however fast the server is.
const (
	planFloor  = 1.5
	applyFloor = 2.5
)

func (l *lab) cloudWorkspace(s server, engine string) shell {
	sh := l.shell(s.env)
	sh.write("main.tf", cloudBlock(engine)+threeResources)
	sh.run(engine, "init")
	return sh
}

// cliLatency times whole commands of the stock CLIs. Every round changes all three resources.
func cliLatency(l *lab) (figures []figure) {
	const rounds = 7
	s := l.startServer()
	defer s.stop()
	for _, engine := range []string{"tofu", "terraform"} {
		sh := l.cloudWorkspace(s, engine)
		var plans, applies []float64
		for round := range rounds {
			variable := fmt.Sprint("-var=round=", round)
			plans = append(plans, seconds(func() { sh.run(engine, "plan", variable) }))
			applies = append(applies, seconds(func() { sh.run(engine, "apply", "-auto-approve", variable) }))
		}
		figures = append(figures,
			figure{"Remote `" + engine + " plan`, three resources", median(plans), planFloor, "s", 1.15},
			figure{"Remote `" + engine + " apply`, three resources", median(applies), applyFloor, "s", 1.15})
	}
	return figures
}

// idleMemory weighs a server with its embedded worker, when new and after it has done some work.
func idleMemory(l *lab) []figure {
	const rest, limit = 5 * time.Second, 60
	// Linux maps a file that has just been written in pieces whose size depends on its writer. So the program is read
	// from disk.
	sh, program := l.shell(l.env), filepath.Join(l.dir, "furrow")
	sh.run("sync", program)
	sh.run("dd", "if="+program, "iflag=nocache", "count=0")
	s := l.startServer()
	defer s.stop()
	time.Sleep(rest)
	fresh := s.megabytes()
	sh = l.cloudWorkspace(s, "tofu")
	for round := range 3 {
		sh.run("tofu", "apply", "-auto-approve", fmt.Sprint("-var=round=", round))
	}
	time.Sleep(rest)
	return []figure{
		{"Idle server, new", fresh, limit, "MB", 1},
		{"Idle server, after three applies", s.megabytes(), limit, "MB", 1},
	}
}
