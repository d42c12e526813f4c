package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// withMoto returns the lab with a moto server, whose own CPU is not counted, and a function to stop it.
func (l *lab) withMoto() (*lab, func()) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	check(listener.Close())
	host, port, _ := net.SplitHostPort(address)
	moto := l.shell(l.env).command("moto_server", "-H", host, "-p", port)
	check(moto.Start())
	awaitListener(address)
	env := []string{
		"AWS_ENDPOINT_URL=http://" + address, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_EC2_METADATA_DISABLED=true",
	}
	return &lab{dir: l.dir, env: slices.Concat(l.env, env)}, func() {
		check(moto.Process.Kill())
		_ = moto.Wait() // It was killed.
	}
}

func awaitListener(address string) {
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(100 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return
		}
	}
	panic("nothing listens on " + address)
}

// repairOnRequest has a schedule that fires only on a leap day, so that no check comes unasked.
const repairOnRequest = `sync: {enabled: true, policy: apply, schedule: "0 0 29 2 *"}`

// declare converges a module as a workspace. It returns an initialised directory with the same
// module, variables and state, for the plain CLI.
func (l *lab) declare(s server, name, module, vars string) shell {
	user, plain := l.shell(s.env), l.shell(l.env)
	user.write(
		"ws.yaml",
		fmt.Sprintf("{apiVersion: furrow/v1, kind: Workspace, metadata: {name: %s}, spec: {module: %q, vars: %s, %s}}",
			name, module, vars, repairOnRequest),
	)
	user.run("furrow", "apply", "-f", "ws.yaml", "--wait")
	// moto drops some tags on creation, so a first check may have to repair them.
	s.check(name)
	plain.write("main.tf", module)
	plain.write("terraform.tfvars.json", vars)
	plain.write("terraform.tfstate", user.run("furrow", "state", "pull", name))
	plain.run("tofu", "init")
	return plain
}

func (s server) check(name string) protocol.SyncResult {
	result := must(s.client.StartSync(context.Background(), name, false))
	for !result.Done {
		result = must(s.client.AwaitSync(context.Background(), name, result.Ticket))
	}
	return result
}

// sync checks a workspace, which must be clean, and returns how.
func (s server) sync(name string) protocol.SyncResult {
	result := s.check(name)
	if result.Drifted || result.Error != "" {
		panic(fmt.Sprintf("%s is not clean: %+v", name, result))
	}
	return result
}

// checkCPU returns the mean CPU time of an unchanged check, once the trace is made and providers are warm.
func (s server) checkCPU(name string, rounds int) float64 {
	s.sync(name)
	s.sync(name)
	before := s.cpu()
	for range rounds {
		if result := s.sync(name); result.Method != workspace.ByReplay {
			panic(fmt.Sprintf("%s was checked by a plan: %+v", name, result.Why))
		}
	}
	// A provider is counted in full only when it has been reaped.
	time.Sleep(200 * time.Millisecond)
	return (s.cpu() - before) / float64(rounds)
}

func medianCost(sh shell, rounds int, args ...string) (wall, cpu float64) {
	walls, cpus := make([]float64, rounds), make([]float64, rounds)
	for i := range rounds {
		walls[i], cpus[i] = sh.cost(args...)
	}
	return median(walls), median(cpus)
}

// awsCase is a module in e2e/testdata, and how many times less CPU its check should take than a plan.
type awsCase struct {
	name, vars  string
	timesLess   float64
	remotePlans bool
}

// run compares unchanged checks, and a remote plan, with a plain plan against moto.
func (c awsCase) run(l *lab) (figures []figure) {
	const plans, checks = 3, 10
	l, stop := l.withMoto()
	defer stop()
	s := l.startServer()
	defer s.stop()
	module := string(must(os.ReadFile(filepath.Join("e2e", "testdata", c.name, "main.tf"))))
	plain := l.declare(s, c.name, module, c.vars)
	wall, cpu := medianCost(plain, plans, "tofu", "plan")
	figures = append(figures, figure{
		"CPU of an unchanged check, " + c.name, s.checkCPU(c.name, checks), cpu, "s", 1 / c.timesLess,
	})
	if c.remotePlans {
		remote := l.shell(s.env)
		remote.write("main.tf", cloudBlock(c.name)+module)
		remote.run("tofu", "init")
		remote.run("tofu", "plan")
		remoteWall, _ := medianCost(remote, plans, "tofu", "plan")
		figures = append(figures, figure{"Remote `tofu plan`, " + c.name, remoteWall, wall, "s", 0.9})
	}
	return figures
}
