// Package tfmodule reads what Furrow must know about a module before an engine runs.
package tfmodule

import (
	"errors"

	"furrow/internal/core/engine"
)

// Module is what a root module declares.
type Module struct {
	Variables        map[string]Variable
	RequiredVersions []engine.Requirement
	LocalModules     []string
	Encrypted        bool
}

// Variable is an input variable of the root module.
type Variable struct{ Sensitive, Ephemeral, Literal bool }

// SyntaxError is the first error in a file.
type SyntaxError struct {
	File         string
	Line, Column int
	Cause        string
}

func (e *SyntaxError) Error() string { return e.Cause }

// Load reads the module in dir.
func Load(dir string, binary engine.Binary) (*Module, error) { return nil, errors.ErrUnsupported }

// CheckSyntax parses one file.
func CheckSyntax(filename string, src []byte) error { return errors.ErrUnsupported }
