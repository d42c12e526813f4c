package notifier

import (
	"net/netip"
	"regexp"
	"strings"

	"furrow/internal/core/fault"
)

var (
	// reserved holds the ranges that netip has no test for.
	reserved = []struct {
		prefix netip.Prefix
		kind   string
	}{
		{netip.MustParsePrefix("100.64.0.0/10"), "a carrier-grade NAT address"},
		{netip.MustParsePrefix("168.63.129.16/32"), "Azure's host address"},
		{netip.MustParsePrefix("fec0::/10"), "a private address"},
		{netip.MustParsePrefix("64:ff9b:1::/48"), "a private address"},
		{netip.MustParsePrefix("0.0.0.0/8"), "a reserved address"},
		{netip.MustParsePrefix("192.0.0.0/24"), "a reserved address"},
		{netip.MustParsePrefix("198.18.0.0/15"), "a reserved address"},
		{netip.MustParsePrefix("240.0.0.0/4"), "a reserved address"},
		{netip.MustParsePrefix("::/96"), "a reserved address"},
	}
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")

	// numericHost matches the likes of 127.1 and 0x7f000001, which some resolvers take for addresses.
	numericHost = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)
)

// privateKind says why an address is not on the public internet, or returns "" if it is.
func privateKind(addr netip.Addr) string {
	addr = addr.WithZone("").Unmap()
	switch b := addr.As16(); {
	case nat64.Contains(addr):
		return privateKind(netip.AddrFrom4([4]byte(b[12:])))
	case sixToFour.Contains(addr):
		return privateKind(netip.AddrFrom4([4]byte(b[2:6])))
	case addr.IsLoopback():
		return "a loopback address"
	case addr.IsLinkLocalUnicast():
		return "a link-local address"
	case addr.IsPrivate():
		return "a private address"
	case addr.IsUnspecified():
		return "an unspecified address"
	case addr.IsMulticast():
		return "a multicast address"
	}
	for _, r := range reserved {
		if r.prefix.Contains(addr) {
			return r.kind
		}
	}
	return ""
}

// checkHost refuses a host that is seen not to be public without looking it up.
func checkHost(host string) error {
	name := strings.TrimSuffix(strings.ToLower(host), ".")
	if addr, err := netip.ParseAddr(name); err == nil {
		return checkAddress(host, addr)
	}
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return refuse(host, "a loopback address")
	}
	if numericHost.MatchString(name) {
		return fault.New(fault.Invalid, "%s is neither a host name nor an address; write an address as four decimal numbers",
			host)
	}
	return nil
}

func checkAddress(host string, addr netip.Addr) error {
	if kind := privateKind(addr); kind != "" {
		return refuse(host, kind)
	}
	return nil
}

func refuse(host, kind string) error {
	return fault.New(fault.Invalid, "%s is %s; give a public one, or start the server with --allow-private-notifications",
		host, kind)
}
