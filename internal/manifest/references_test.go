package manifest

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"furrow/internal/core/engine"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
)

func loadInput(text string) (*Bundle, error) {
	return Load([]string{"-"}, Options{Stdin: strings.NewReader(text)})
}

// A claim's value, with its references written back, must translate to the same thing,
// and one without references must not change.
func FuzzClaimReferences(f *testing.F) {
	for _, seed := range []string{
		"${{ tfworkspace:db:outputs.host }}", "ref:secretsclaim:vault:pw", "a ${{secret:my.vault.tok}} <b> ${{ github.ref }}",
		"${{ secret:a_b.c }}${{ secret:a.b_c }}", "${{ refs.x }}", "${{ TFWorkspace:db:outputs.a }", "${{ secret:a.b }}\n",
	} {
		f.Add(seed)
	}
	translate := func(value string) (spec workspace.Spec, text string, err error) {
		b, err := loadInput(
			`{"kind": "TFWorkspaceClaim", "name": "self",
				"providers": {"terraform": {"name": "self", "source": "Inline", "module": "#",
			"values": {"v": ` + string(quotedJSON(value)) + `}}}}`,
		)
		if err != nil {
			return spec, "", err
		}
		spec = b.Documents.Workspaces[0].Spec
		if spec.Vars["v"] != nil {
			err = json.Unmarshal(spec.Vars["v"], &text)
		}
		return spec, text, err
	}
	f.Fuzz(func(t *testing.T, value string) {
		spec, text, err := translate(value)
		if err != nil || !utf8.ValidString(value) {
			return
		}
		if len(spec.Vars)+len(spec.VarsFrom) != 1 || len(spec.AllRefs()) == 0 && text != value {
			t.Fatalf("%q became %+v", value, spec)
		}
		if len(spec.Refs) == 0 {
			return
		}
		used := map[string]bool{}
		written := workspace.RefPlaceholder.ReplaceAllStringFunc(text, func(placeholder string) string {
			name := workspace.RefPlaceholder.FindStringSubmatch(placeholder)[1]
			ref := spec.Refs[name]
			used[name] = true
			if ref.Secret != "" {
				return "${{ secret:" + ref.Secret + "." + ref.Key + " }}"
			}
			return "${{ tfworkspace:" + ref.Workspace + ":outputs." + ref.Output + " }}"
		})
		if _, again, err := translate(written); again != text || len(used) != len(spec.Refs) {
			t.Fatalf("%q became %q with %v, but %q became %q, %v", value, text, spec.Refs, written, again, err)
		}
	})
}

// What is accepted as a claim's module or a converge version must be so in native form too.
func FuzzForeignAddressesAndVersions(f *testing.F) {
	f.Add("github.com/acme/modules//db?ref=v1&depth=1", `latest:^1\.\(7\|8\)\.[0-9]\+`)
	f.Add("b.s3.eu-west-1.amazonaws.com/m.zip//a", `latest:[[:digit:]+\]\{2\}\>`)
	f.Add("git@git.example:a/b.git", "1.10.6")
	f.Fuzz(func(t *testing.T, module, version string) {
		// A local source would be read from the disk.
		if trimmed := strings.TrimSpace(module); trimmed != "" && !strings.ContainsAny(trimmed[:1], "./") {
			if b, err := loadInput(claim("c", "Remote") + "    module: " + string(quotedJSON(module)) + "\n"); err == nil {
				translated := b.Documents.Workspaces[0].Spec.Source
				address, err := source.Parse(translated)
				if again, _ := source.Parse(address.String()); err != nil || again != address {
					t.Fatalf("%q became %q: %+v, %v", module, translated, address, err)
				}
			}
		}
		if b, err := loadInput(convergeResource + "  tf_version: " + string(quotedJSON(version)) + "\n"); err == nil {
			choice := b.Documents.Workspaces[0].Spec.Engine
			if choice.Validate() != nil || choice.Binary != engine.Terraform || (choice.Version == "") != (version == "") {
				t.Fatalf("%q became %+v", version, choice)
			}
		}
	})
}
