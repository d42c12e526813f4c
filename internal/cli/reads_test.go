package cli

import (
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
)

func TestCausesAndReadsAreShownAsText(t *testing.T) {
	var out strings.Builder
	printCause(&out, "run-1", &run.Cause{Total: 3, Files: []run.ChangedFile{{Path: "a\n\x1b[2Jb.tf", Change: tree.Added}}})
	printReads(&out, &protocol.Reads{
		Plans: []string{"app/main.tf"}, Applies: []string{"seed.sh"}, Paths: []string{"../p"},
	})
	printReads(&out, &protocol.Reads{Everything: "the watch failed"})
	if text := out.String(); strings.Contains(text, "\x1b") || strings.Contains(text, "a\n") {
		t.Errorf("a file's name reaches the terminal as it is: %q", text)
	}
	for _, want := range []string{
		"Files that caused run-1:", "of 3 in all", "  plan        app/main.tf\n", "  apply       seed.sh\n",
		"  spec.paths  ../p\n", "Every file counts, because the watch failed.",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}

func TestPatternsDoNotCrowdOutTheFilesThatAreRead(t *testing.T) {
	var out strings.Builder
	patterns := slices.Repeat([]string{"app/*.auto.tfvars (when added or removed)"}, maxReadsShown)
	printReads(&out, &protocol.Reads{Plans: append(patterns, "modules/vpc/main.tf")})
	if !strings.Contains(out.String(), "modules/vpc/main.tf") {
		t.Errorf("the module is missing from:\n%s", &out)
	}
}
