// Package cliconfig reads and writes the configuration files of the tofu and terraform programs.
package cliconfig

import "errors"

// Server is how the CLIs reach a Furrow server.
type Server struct{ Hostname, URL, Token string }

// ProviderInstallation returns the provider_installation block of a CLI configuration file.
func ProviderInstallation(path string) (string, error) { return "", errors.ErrUnsupported }

// Merge returns the user's CLI settings and those for s as one file.
func Merge(s Server, getenv func(string) string) (text []byte, warnings []string, err error) {
	return nil, nil, errors.ErrUnsupported
}
