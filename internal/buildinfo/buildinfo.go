// Package buildinfo says which Furrow this is.
package buildinfo

import "runtime/debug"

// Version returns the version that the build recorded.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
