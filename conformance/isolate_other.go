//go:build !linux

package main

import (
	"context"
	"errors"
)

func isolate(context.Context, ...string) (done bool, err error) {
	return false, errors.New("the tests run only in a network namespace, which needs Linux")
}
