package converge

import (
	"cmp"
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/node"
	"furrow/internal/protocol"
)

type providerConfig struct {
	header
	Name      string     `json:"name"`
	IsDefault bool       `json:"is_default"`
	Data      string     `json:"data"`
	Spec      configSpec `json:"spec"`
}

type configSpec struct {
	Backend     string        `json:"backend"`
	StatePrefix string        `json:"state_prefix"`
	Binary      engine.Binary `json:"binary"`
	S3          *backend.S3   `json:"s3"`
	GCS         *backend.GCS  `json:"gcs"`
	AzureRM     *struct {
		StorageAccount string `json:"storage_account"`
		Container      string `json:"container"`
		ResourceGroup  string `json:"resource_group"`
		UseAzureADAuth *bool  `json:"use_azuread_auth"`
	} `json:"azurerm"`
}

func (t *Translator) addConfig(origin draft.Origin) header {
	d, doc := t.draft, origin.Root
	var c providerConfig
	d.Decode(doc, &c)
	d.Require(doc, "kind", "kind_version", "name", "spec")

	profile := workspace.Profile{
		Backend: c.Spec.backend(t.rawBackend(c.Data, doc.Get("data"))),
		Engine:  engine.Choice{Binary: c.Spec.Binary},
	}
	if c.IsDefault {
		if t.defaultConfig != nil {
			d.Errorf(doc.Get("is_default"), "the providerconfig at %s is the default already; keep one", t.defaultConfig.Pos)
		}
		t.defaultConfig = doc.Get("is_default")
		writeDefaults(&profile)
	} else if b := profile.Backend; b != nil && b.Type == "" && b.Raw == "" && (b.GCS != nil || b.AzureRM != nil) {
		d.Warnf(doc.Get("spec"),
			"backend is not given, so this section is used even if the default providerconfig names another; add backend")
	}
	// A resource gets terraform only as a default, so a binary that the providerconfig names must win over it.
	profile.EnforceEngine = profile.Engine.Binary != ""
	if s3 := c.Spec.S3; s3 != nil && s3.Endpoint != "" {
		profile.Env = map[string]string{"AWS_ENDPOINT_URL": s3.Endpoint}
		if region := profile.Backend.S3.Region; region != "" {
			profile.Env["AWS_REGION"] = region
			profile.Env["AWS_DEFAULT_REGION"] = region
		}
	}
	origin.Fields = map[string]*node.Node{
		"metadata":          doc,
		"spec.backend":      doc.Get("spec"),
		"spec.backend.type": doc.Get("spec", "backend"),
		"spec.backend.raw":  doc.Get("data"),
		"spec.engine":       doc.Get("spec", "binary"),
		"spec.env":          doc.Get("spec", "s3"),
		"spec.defaultFor":   doc.Get("is_default"),
	}
	d.AddProfile(protocol.Metadata{Name: c.Name}, profile, origin)
	return c.header
}

func (t *Translator) rawBackend(data string, at *node.Node) string {
	raw, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(data), ""))
	switch {
	case err != nil || !utf8.Valid(raw):
		t.draft.Errorf(at, "is not the base64 of a backend.tf; encode the file's text")
	case len(raw) > 0 && !strings.Contains(string(raw), backend.ConvergeKeyPlaceholder):
		t.draft.Errorf(at, "the backend lacks %s, so all its resources would share one state; put that where the key goes",
			backend.ConvergeKeyPlaceholder)
	default:
		return string(raw)
	}
	return ""
}

// backend gives only what the file says, because it is merged over the default providerconfig.
func (s configSpec) backend(raw string) *backend.Config {
	b := backend.Config{Type: s.Backend, S3: s.S3, GCS: s.GCS, Raw: raw}
	if s.StatePrefix != "" {
		b.Prefix = &s.StatePrefix
	}
	if a := s.AzureRM; a != nil {
		b.AzureRM = &backend.AzureRM{
			StorageAccount: a.StorageAccount,
			Container:      a.Container,
			ResourceGroup:  a.ResourceGroup,
			UseAzureADAuth: a.UseAzureADAuth,
		}
	}
	if b == (backend.Config{}) {
		return nil
	}
	return &b
}

func writeDefaults(p *workspace.Profile) {
	p.DefaultFor = Kind
	p.Engine.Binary = cmp.Or(p.Engine.Binary, engine.Terraform)
	if b := p.Backend; b != nil {
		b.Type = cmp.Or(b.Type, "s3")
		if b.Prefix == nil {
			b.Prefix = new("terraform/")
		}
		if b.S3 != nil {
			b.S3.Region = cmp.Or(b.S3.Region, "us-east-1")
		}
	}
}
