package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"furrow/internal/cli"
	"furrow/internal/testenv"
)

// completions returns what Tab offers at the end of a line, and then cobra's directive.
func completions(t *testing.T, line string) string {
	t.Helper()
	var out strings.Builder
	root := rootCommand()
	root.SetArgs(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...))
	root.SetOut(&out)
	root.SetErr(&out)
	cli.Execute(t.Context(), root)
	words, _, _ := strings.Cut(out.String(), "Completion ended")
	return strings.Join(strings.Fields(words), " ")
}

func TestCompletion(t *testing.T) {
	// Each collection holds one thing, which is named after it.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := "my-" + path.Base(r.URL.Path)
		if strings.Contains(r.URL.Path, "/acme/") {
			name += "-of-acme"
		}
		fmt.Fprintf(w,
			`{"items": [{"name": %q, "metadata": {"name": %[1]q}}, {"name": "a\nb", "metadata": {"name": "a\u001bb"}}]}`, name)
	}))
	defer server.Close()
	t.Setenv("FURROW_URL", server.URL)
	t.Setenv("FURROW_TOKEN", "token")
	const noFiles, files = ":4", ":0"
	const nouns = "notification policyset preview profile repository run runtask secret stack workspace "
	for line, want := range map[string]string{
		"get ":                     nouns + noFiles,
		"list w":                   "workspaces " + noFiles,
		"delete r":                 "repository runtask " + noFiles,
		"get ws ":                  "my-workspaces " + noFiles,
		"get ws x":                 noFiles,
		"get stack/":               "stack/my-stacks " + noFiles,
		"get ws/a ":                noFiles,
		"get widget ":              noFiles,
		"get ws a ":                noFiles,
		"get ws --org acme ":       "my-workspaces-of-acme " + noFiles,
		"list runs ":               "my-workspaces " + noFiles,
		"list stacks ":             noFiles,
		"logs ":                    "my-workspaces " + noFiles,
		"resume ":                  "my-workspaces " + noFiles,
		"state pull ":              "my-workspaces " + noFiles,
		"var set ":                 "my-workspaces " + noFiles,
		"pool delete ":             "my-pools " + noFiles,
		"pool create ":             noFiles,
		"team add devs ada ":       "my-users " + noFiles,
		"grant set devs ":          "admin outputs plan read write " + noFiles,
		"grant revoke --project ":  "my-projects " + noFiles,
		"pool list --org ":         "my-organizations " + noFiles,
		"get ws a -o ":             "table json yaml markdown " + noFiles,
		"logs a --phase ":          "plan apply " + noFiles,
		"apply -f ":                files,
		"restore ":                 files,
		"completion ":              "bash fish powershell zsh " + noFiles,
		"worker --log-format text": "text json " + noFiles,
	} {
		t.Setenv("FURROW_ORGANIZATION", "")
		if got := completions(t, line); got != want {
			t.Errorf("furrow %s<Tab> offers %q, want %q", line, got, want)
		}
	}
	t.Setenv("FURROW_URL", "http://"+testenv.FreeAddr(t))
	if got := completions(t, "logs "); got != noFiles {
		t.Errorf("with no server, Tab offers %q", got)
	}
}
