package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"furrow/internal/testenv"
)

const (
	expectedFile = "conformance/expected.txt"
	// minimum is how many tests must pass.
	minimum = 100
)

type verdict string

const (
	passed  verdict = "PASS"
	failed  verdict = "FAIL"
	skipped verdict = "SKIP"
	// idle is a test that passes with no server, as those of go-tfe's own encoding do.
	idle verdict = "IDLE"
)

type result struct {
	test
	verdict  verdict
	hosted   bool
	took     time.Duration
	output   string
	refusals []string
}

// verdictOf reads the output of a test whose process succeeded. Go passes a test whose subtests all skip; this does
// not.
func verdictOf(name, output string, served bool) verdict {
	lines := regexp.MustCompile(`(?m)^\s*--- (PASS|SKIP): (`+name+`(/\S*)?) \(`).FindAllStringSubmatch(output, -1)
	for _, line := range lines {
		parent := slices.ContainsFunc(lines, func(other []string) bool { return strings.HasPrefix(other[2], line[2]+"/") })
		if parent || line[1] != "PASS" || lines[0][1] != "PASS" {
			continue
		}
		if !served {
			return idle
		}
		return passed
	}
	return skipped
}

func (r result) print(verbose bool) {
	fmt.Printf("%s %s %s (%.1f s)\n", r.verdict, r.file, r.name, r.took.Seconds())
	if !verbose || r.verdict != failed {
		return
	}
	output, _, _ := strings.Cut(r.output, "\ngoroutine ")
	for line := range strings.Lines(output) {
		if !strings.HasPrefix(line, "=== ") && !strings.Contains(line, "--- PASS") {
			fmt.Printf("    %.400s\n", strings.TrimRight(line, "\n"))
		}
	}
	for _, refusal := range slices.Compact(r.refusals) {
		fmt.Println("    refused:", refusal)
	}
}

func printCounts(results []result) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\ngroup\ttests\tpass\t(as HCP)\tfail\tskip\tidle")
	row := func(name string, in func(result) bool) {
		count := func(also func(result) bool) (n int) {
			for _, r := range results {
				if in(r) && also(r) {
					n++
				}
			}
			return n
		}
		of := func(v verdict) int { return count(func(r result) bool { return r.verdict == v }) }
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\n", name, count(in), of(passed),
			count(func(r result) bool { return r.hosted && r.verdict == passed }), of(failed), of(skipped), of(idle))
	}
	for _, group := range groups {
		row(group.name, func(r result) bool { return r.group == group.name })
	}
	row("all", func(result) bool { return true })
	_ = table.Flush() // It is standard output.
}

func passes(results []result) (names []string) {
	for _, r := range results {
		if r.verdict == passed {
			names = append(names, r.name)
		}
	}
	slices.Sort(names)
	return names
}

func writeExpected(results []result) error {
	return os.WriteFile(
		filepath.Join(testenv.Root(), expectedFile), []byte(strings.Join(passes(results), "\n")+"\n"), 0o644,
	)
}

// judge fails if an expected test ran and did not pass or, after a whole run, if too few passed.
func judge(results []result, whole bool) error {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), expectedFile))
	if err != nil {
		return err
	}
	passing := passes(results)
	lost := slices.DeleteFunc(strings.Fields(string(text)), func(name string) bool {
		return slices.Contains(passing, name) || !whole && !slices.ContainsFunc(results, func(r result) bool {
			return r.name == name
		})
	})
	if len(lost) > 0 {
		return fmt.Errorf("these are in %s, and did not pass: %s", expectedFile, strings.Join(lost, " "))
	}
	if whole && len(passing) < minimum {
		return fmt.Errorf("%d tests passed; at least %d must", len(passing), minimum)
	}
	return nil
}
