package tfmodule

import "github.com/hashicorp/hcl/v2"

// ParseBody reads a file of HCL, as JSON if filename ends in .json. It returns as much of the body as it could read,
// which may be nil, and the first *SyntaxError.
func ParseBody(filename string, src []byte) (hcl.Body, error) { return parse(filename, src) }
