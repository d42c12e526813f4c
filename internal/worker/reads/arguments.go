package reads

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/core/readset"
	"furrow/internal/terraform/partial"
)

// Providers do not say which of their arguments are paths, so that is judged by the names.
var (
	fileArgument = regexp.MustCompile(`(^|_)(file|files|filename|dockerfile|playbook|script|scripts)$|_(path|paths)$`)
	dirArgument  = regexp.MustCompile(`(^|_)(dir|dirs|directory|folder)$|^(chart|context)$`)
	// maybeArgument matches names that as often mean something else, such as the path of an IAM role.
	maybeArgument = regexp.MustCompile(`^(path|paths|source|src)$`)
)

// isForProvider reports whether a block's arguments reach a provider, a provisioner or a backend that may take them
// for paths.
func isForProvider(top, block *partial.Block) bool {
	switch {
	case block.Type == "provisioner" || block.Type == "connection" || block.Type == "backend":
		return true
	case top.Label() == "terraform_data" || top.Label() == "null_resource":
		return false
	}
	return slices.Contains([]string{"resource", "data", "ephemeral", "action", "provider", "check"}, top.Type)
}

// arguments counts the paths that a block gives to a provider, which may just ask whether they exist.
func (s *scan) arguments(top, block *partial.Block, scope partial.Scope) {
	var visit func(name string, expr hclsyntax.Expression)
	visit = func(name string, expr hclsyntax.Expression) {
		if name == "for_each" || name == "count" {
			return
		}
		if _, isObject := expr.(*hclsyntax.ObjectConsExpr); isObject || !isPathName(name) {
			partial.Items(expr, visit)
		}
		if !isPathName(name) && !mentionsPath(expr) {
			return
		}
		for _, text := range scope.Texts(expr) {
			s.argument(top, block, name, text)
		}
	}
	for name, definitions := range block.Arguments {
		for _, expr := range definitions {
			visit(name, expr)
		}
	}
}

func isPathName(name string) bool {
	return fileArgument.MatchString(name) || dirArgument.MatchString(name) || maybeArgument.MatchString(name)
}

// mentionsPath reports whether an expression is a string that begins with path.module, or one of its kind.
func mentionsPath(expr hclsyntax.Expression) bool {
	template, ok := expr.(*hclsyntax.TemplateExpr)
	if !ok || len(template.Parts) < 2 {
		return false
	}
	traversal, diags := hcl.AbsTraversalForExpr(template.Parts[0])
	return !diags.HasErrors() && traversal.RootName() == "path"
}

func (s *scan) argument(top, block *partial.Block, name, text string) {
	if text == "" || strings.Contains(text, "\n") || strings.Contains(text, "://") {
		return
	}
	if partial.Known(text) {
		s.knownArgument(block, name, text)
		return
	}
	if !strings.HasPrefix(text, partial.Unknown) {
		s.lookFor(text)
		return
	}
	// Nothing is known of where this leads. If the provider opened a file there, that was seen. So it matters only to
	// a job that failed, and to the resources that make a file when they find none.
	s.listsAnywhere = s.listsAnywhere || dirArgument.MatchString(name)
	makesFile := top.Type == "resource" && strings.HasPrefix(top.Label(), "local_") && name == "filename"
	if makesFile || s.failed && (fileArgument.MatchString(name) || dirArgument.MatchString(name)) {
		s.lookFor(text)
	}
}

func (s *scan) knownArgument(block *partial.Block, name, text string) {
	place := s.reach(s.job.Root, text)
	switch {
	case !s.isDir(place):
		s.addFile(place)
		s.expected[place] = true
	case block.Type == "provisioner":
		// It copies the directory, but only when its resource is made.
		s.addSubtree(place)
	case isPathName(name):
		s.addListing(readset.Listing{Dir: place, Deep: true})
	}
}
