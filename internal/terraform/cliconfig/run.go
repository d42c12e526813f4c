package cliconfig

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// ForRun returns the settings by which an engine reaches the server at address, with a token, under each of the
// hostnames. A hostname that the engines would reject is left out, because it would invalidate the whole file.
func ForRun(address, token string, hostnames []string) (string, error) {
	var all []item
	var seen []string
	for _, name := range hostnames {
		name = strings.TrimSuffix(strings.ToLower(name), ":443")
		if !isHostname(name) || slices.Contains(seen, name) {
			continue
		}
		own, err := Server{Hostname: name, URL: address, Token: token}.settings()
		if err != nil {
			return "", err
		}
		all = append(all, own...)
		seen = append(seen, name)
	}
	return render(all), nil
}

// isHostname reports whether name is an ASCII host name or an IPv4 address, with or without a port.
func isHostname(name string) bool {
	host, port, hasPort := strings.Cut(name, ":")
	if _, err := strconv.ParseUint(port, 10, 16); hasPort && err != nil {
		return false
	}
	for label := range strings.SplitSeq(host, ".") {
		// The engines refuse "xn--", and any other label with hyphens in that place.
		if label == "" || strings.Trim(label, "-") != label ||
			strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" || len(label) > 3 && label[2:4] == "--" {
			return false
		}
	}
	return true
}

// Hostnames returns the names under which the CLIs know the server at a URL: its host, and
// for a loopback address also the other way to write that.
func Hostnames(address string) []string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return nil
	}
	switch host := u.Hostname(); host {
	case "localhost", "127.0.0.1":
		port := strings.TrimPrefix(u.Host, host)
		return []string{"localhost" + port, "127.0.0.1" + port}
	}
	return []string{u.Host}
}
