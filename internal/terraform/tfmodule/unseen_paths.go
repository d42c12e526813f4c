package tfmodule

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// argumentPath returns the place that a call's first argument names, if that is known to be inside the tree.
func (s *scan) argumentPath(call *hclsyntax.FunctionCallExpr, dir string) (string, bool) {
	path, ok := s.argumentText(call, 0, dir)
	// path.module may itself contain "..", and has been checked already. Only the rest of the path is checked here.
	written := strings.TrimPrefix(path+"/", dir+"/")
	if !ok || strings.HasPrefix(path, "~") || slices.Contains(strings.Split(written, "/"), "..") {
		return "", false
	}
	return s.locate(path)
}

func (s *scan) argumentText(call *hclsyntax.FunctionCallExpr, index int, dir string) (string, bool) {
	if call.ExpandFinal || index >= len(call.Args) {
		return "", false
	}
	return s.text(call.Args[index], dir)
}

// text evaluates a template of nothing but literals, path.module, path.root and path.cwd.
func (s *scan) text(expr hclsyntax.Expression, dir string) (string, bool) {
	switch expr := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return constantString(expr)
	case *hclsyntax.ParenthesesExpr:
		return s.text(expr.Expression, dir)
	case *hclsyntax.TemplateWrapExpr:
		return s.text(expr.Wrapped, dir)
	case *hclsyntax.TemplateExpr:
		var whole strings.Builder
		for _, part := range expr.Parts {
			text, ok := s.text(part, dir)
			if !ok {
				return "", false
			}
			whole.WriteString(text)
		}
		return whole.String(), true
	case *hclsyntax.ScopeTraversalExpr:
		if dir == noModule || len(expr.Traversal) != 2 || expr.Traversal.RootName() != "path" {
			break
		}
		switch attribute, _ := expr.Traversal[1].(hcl.TraverseAttr); attribute.Name {
		case "module":
			return dir, true
		case "root":
			return ".", true
		case "cwd":
			cwd, err := filepath.Abs(filepath.Join(s.tree.Name(), s.root))
			return cwd, err == nil
		}
	}
	return "", false
}

// locate returns the place of a path as the engine would open it, and whether it is inside the tree with no link on the
// way. The place need not exist.
func (s *scan) locate(path string) (string, bool) {
	top, err := filepath.Abs(s.tree.Name())
	if err != nil {
		return "", false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(top, s.root, path)
	}
	place, err := filepath.Rel(top, path)
	if err != nil || !filepath.IsLocal(place) {
		return place, false
	}
	for step := place; step != "."; step = filepath.Dir(step) {
		info, err := s.tree.Lstat(step)
		if !errors.Is(err, fs.ErrNotExist) && (err != nil || !isPlain(info.Mode())) {
			return place, false
		}
	}
	return place, true
}

func isPlain(mode fs.FileMode) bool { return mode.IsRegular() || mode.IsDir() }

// plainAlternatives, unlike other uses of braces, cannot spell "..".
var plainAlternatives = regexp.MustCompile(`\{\w[\w.-]*(,\w[\w.-]*)*\}`)

// globStaysInside says whether fileset meets no link and cannot climb. The engine takes the directory as a part of the
// pattern.
func (s *scan) globStaysInside(dir, pattern string) bool {
	pattern = plainAlternatives.ReplaceAllString(dir+"/"+pattern, "*")
	if strings.ContainsAny(pattern, `{\`) || strings.Contains(pattern, "..") {
		return false
	}
	pattern = filepath.Clean(pattern)
	start := pattern
	for strings.ContainsAny(start, "*?[") {
		start = filepath.Dir(start)
	}
	fromRoot, err := filepath.Rel(s.root, start)
	if _, inside := s.locate(fromRoot); err != nil || !inside {
		return false
	}
	plain := true
	err = fs.WalkDir(s.tree.FS(), start, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		plain = plain && isPlain(entry.Type())
		if entry.IsDir() && path != start && !strings.Contains(pattern, "**") &&
			strings.Count(path, "/") >= strings.Count(pattern, "/") {
			return fs.SkipDir
		}
		return nil
	})
	return plain && (err == nil || errors.Is(err, fs.ErrNotExist))
}
