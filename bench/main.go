// Command bench measures Furrow against its speed and memory targets, and fails if it misses one.
//
//	make bench
//	go run ./bench cli idle
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
)

// figure is one measurement, beside what it is compared with.
type figure struct {
	name               string
	measured, baseline float64
	unit               string
	// most is the highest ratio that meets the target.
	most float64
}

var benchmarks = []struct {
	name string
	run  func(*lab) []figure
}{
	{"idle", idleMemory}, {"cli", cliLatency}, {"graph", graphConvergence},
	{"aws20", awsCase{"aws20", `{"name": "shop"}`, 30, true}.run}, {"awswide", awsCase{"awswide", "{}", 12, false}.run},
	{"large", largeState}, {"fleet", fleet}, {"scale", scale}, {"growth", growth}, {"web", webPages},
	{"monorepo", monorepo}, {"previews", previews},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if !measure(flag.Args()) {
		os.Exit(1)
	}
}

func measure(wanted []string) (met bool) {
	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	if i := slices.IndexFunc(wanted, func(name string) bool { return !slices.Contains(names, name) }); i >= 0 {
		log.Fatalf("there is no benchmark %q; choose among %v", wanted[i], names)
	}
	l := newLab()
	defer l.close()
	fmt.Printf("%s/%s, %d cores\n\n| | Measured | Baseline | Ratio | Target | |\n|---|---|---|---|---|---|\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	met = true
	for _, b := range benchmarks {
		if len(wanted) > 0 && !slices.Contains(wanted, b.name) {
			continue
		}
		for _, f := range b.run(l) {
			ratio, verdict := f.measured/f.baseline, "met"
			if ratio > f.most {
				verdict = "MISSED"
				met = false
			}
			fmt.Printf("| %s | %.3g %s | %.3g %s | %.3g | %.3g | %s |\n",
				f.name, f.measured, f.unit, f.baseline, f.unit, ratio, f.most, verdict)
		}
	}
	return met
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
