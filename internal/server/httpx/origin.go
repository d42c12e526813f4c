package httpx

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the networks whose X-Forwarded-For is believed. It is the value of a flag.
type Proxies []netip.Prefix

// Type names the flag's value.
func (p *Proxies) Type() string { return "networks" }

func (p *Proxies) String() string {
	words := make([]string, len(*p))
	for i, network := range *p {
		words[i] = network.String()
	}
	return strings.Join(words, ",")
}

// Set adds addresses or networks, with commas between them.
func (p *Proxies) Set(text string) error {
	for word := range strings.SplitSeq(text, ",") {
		word = strings.TrimSpace(word)
		if address, err := netip.ParseAddr(word); err == nil {
			word = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()).String()
		}
		network, err := netip.ParsePrefix(word)
		if err != nil {
			return errors.New("write addresses or networks, such as 10.0.0.0/8,::1")
		}
		*p = append(*p, network)
	}
	return nil
}

// Client returns the address that a request came from: the nearest that is not a trusted proxy.
// Whatever stands further left in X-Forwarded-For, that client may have written itself.
func (p Proxies) Client(r *http.Request) netip.Addr {
	client := parseAddress(r.RemoteAddr)
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	for _, hop := range slices.Backward(hops) {
		next := parseAddress(strings.TrimSpace(hop))
		if !next.IsValid() || !slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(client) }) {
			break
		}
		client = next
	}
	return client
}

// parseAddress reads an address with or without a port. Anything else gives the zero address.
func parseAddress(text string) netip.Addr {
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return address.Unmap().WithZone("")
}

// BaseURL returns the address at which clients reach the server: external, or else the one that was asked.
func BaseURL(external string, r *http.Request) string {
	switch {
	case external != "":
		return external
	case r.TLS != nil:
		return "https://" + r.Host
	}
	return "http://" + r.Host
}
