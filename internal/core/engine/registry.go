package engine

// Registry returns the host that the engine assumes for a provider or module whose source names none.
func (b Binary) Registry() string {
	if b == Terraform {
		return "registry.terraform.io"
	}
	return "registry.opentofu.org"
}
