//go:build !linux

package treewatch

import "errors"

var errUnsupported = errors.New("only a worker on Linux can see which files a run opens")

// queue is never opened on this system.
type queue struct{}

func openQueue(func()) (*queue, error)         { return nil, errUnsupported }
func (*queue) watch(_, _ string) error         { return errUnsupported }
func (*queue) read(func(action, string)) error { return errUnsupported }
func (*queue) close()                          {}
