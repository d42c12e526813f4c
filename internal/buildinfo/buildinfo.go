// Package buildinfo says which Furrow this is.
package buildinfo

import (
	"cmp"
	"runtime"
	"runtime/debug"
)

// stamp is set with the linker's -X, to name a build that git does not.
var stamp string

// Build describes this program.
type Build struct {
	// Version is the commit's tag or Go's pseudo-version, with +dirty after uncommitted changes, or "(devel)" without git.
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Read returns what the build recorded.
func Read() Build {
	build := Build{Version: stamp, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		build.Version = cmp.Or(stamp, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				build.Commit = setting.Value
			}
		}
	}
	build.Version = cmp.Or(build.Version, "(unknown)")
	return build
}

// Version returns the version that the build recorded.
func Version() string { return Read().Version }
