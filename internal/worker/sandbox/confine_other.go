//go:build !linux

package sandbox

import "errors"

// Detect returns what this system offers.
func Detect() Support { return 0 }

// Guard keeps other processes of this user out of this one's memory and environment, on Linux.
func Guard() error { return nil }

func (b *Box) enter(bool, func() error) error { return errors.New("this system has no Landlock") }
