package run

import (
	"regexp"
	"strings"
)

// ProtectionRule is the way in which code says that a resource must not be destroyed.
type ProtectionRule string

// The rules.
const (
	// PreventDestroy is lifecycle.prevent_destroy.
	PreventDestroy ProtectionRule = "prevent_destroy"
	// ForgetOnly is a removed block that destroys nothing, or OpenTofu's lifecycle.destroy = false.
	ForgetOnly ProtectionRule = "forget"
	// MayProtect stands for code that Furrow cannot read or evaluate, and that may hold either of the others.
	MayProtect ProtectionRule = "unknown"
)

// Protection is a place in the code that keeps resources from being destroyed.
type Protection struct {
	// Address is that of a resource or a module, without instance keys. The root module's is empty.
	Address string         `json:"address"`
	Rule    ProtectionRule `json:"rule"`
	// Where is the file and line.
	Where string `json:"where"`
}

var instanceKey = regexp.MustCompile(`\[(?:\d+|"(?:[^"\\]|\\.)*")\]`)

// Covers reports whether the protection applies to the resource instance with the address.
func (p Protection) Covers(address string) bool {
	block := instanceKey.ReplaceAllString(address, "")
	return p.Address == "" || block == p.Address || strings.HasPrefix(block, p.Address+".")
}

// Reason says why the resource instance with the address, which the protection covers, may not be destroyed.
func (p Protection) Reason(address string) string {
	switch p.Rule {
	case PreventDestroy:
		return address + " has prevent_destroy, at " + p.Where
	case ForgetOnly:
		return address + " is to be forgotten and not destroyed, by " + p.Where
	default:
		return address + " may be protected by " + p.Where + ", which Furrow cannot read or evaluate"
	}
}

// FirstProtected returns the reason of the first protection with the rule that covers one of the addresses, or "".
func FirstProtected(protections []Protection, rule ProtectionRule, addresses []string) string {
	for _, p := range protections {
		if p.Rule != rule {
			continue
		}
		for _, address := range addresses {
			if p.Covers(address) {
				return p.Reason(address)
			}
		}
	}
	return ""
}
