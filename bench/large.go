package main

import (
	"fmt"
	"strings"
)

// manyResources returns a module of that many resources, of which 50 are replaced when var.round changes.
func manyResources(n int) string {
	const each = 50
	var module strings.Builder
	module.WriteString("variable \"round\" { default = 0 }\n")
	for i := range n / each {
		trigger := `"fixed"`
		if i == 0 {
			trigger = "var.round"
		}
		fmt.Fprintf(&module, "resource \"null_resource\" \"r%d\" {\n  count    = %d\n  triggers = { t = %s }\n}\n",
			i, each, trigger)
	}
	return module.String()
}

// largeState compares runs on 5,000 resources with the plain CLI's, and a check's cost with that at 500.
func largeState(l *lab) []figure {
	const few, many, checks = 500, 5000, 3
	s := l.startServer()
	defer s.stop()
	l.declare(s, "few", manyResources(few), "{}")
	plain := l.declare(s, "many", manyResources(many), "{}")
	perThousand := func(name string, n float64) float64 { return s.checkCPU(name, checks) / n * 1000 }
	scaling := figure{
		"CPU of a check per 1,000 resources, at 5,000 against 500", perThousand("many", many),
		perThousand("few", few), "s", 1.2,
	}

	remote := l.shell(s.env)
	remote.write("main.tf", cloudBlock("large")+manyResources(many))
	remote.write("seed.tfstate", remote.run("furrow", "state", "pull", "many"))
	remote.write(".terraformignore", "seed.tfstate\n")
	remote.run("tofu", "init")
	remote.run("tofu", "state", "push", "seed.tfstate")
	compare := func(floor float64, args ...string) figure {
		remoteWall, _ := remote.cost(args...)
		plainWall, _ := plain.cost(args...)
		return figure{"Remote `tofu " + args[1] + "`, 5,000 resources", remoteWall, plainWall + floor, "s", 1.3}
	}
	return []figure{
		compare(planFloor, "tofu", "plan", "-var=round=1"),
		compare(applyFloor, "tofu", "apply", "-auto-approve", "-var=round=1"), scaling,
	}
}
