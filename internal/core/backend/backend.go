// Package backend describes state that lives in the user's own storage: the block that a Profile
// gives, the one that a module has, and which of them are the same place.
package backend

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/core/fault"
	"furrow/internal/core/hclsize"
	"furrow/internal/core/ptr"
)

// The placeholders that stand for the state key in a raw backend.
const (
	KeyPlaceholder         = "__FURROW_STATE_KEY__"
	ConvergeKeyPlaceholder = "__CONVERGE_STATE_KEY__"
)

// Config is the backend section of a Profile. Several profiles may each give a part of it.
type Config struct {
	Type    string   `json:"type,omitempty" enum:"s3,azurerm,gcs" doc:"Needed only when more than one section is given."`
	Prefix  *string  `json:"prefix,omitempty" doc:"What every state key begins with. Default: terraform/"`
	S3      *S3      `json:"s3,omitempty"`
	AzureRM *AzureRM `json:"azurerm,omitempty"`
	GCS     *GCS     `json:"gcs,omitempty"`
	Raw     string   `json:"raw,omitempty" doc:"A whole backend.tf, with __FURROW_STATE_KEY__ for the key. It wins over the sections."`
}

// AzureRM keeps state in a blob container, locked by a lease.
type AzureRM struct {
	StorageAccount string `json:"storageAccount,omitempty"`
	Container      string `json:"container,omitempty"`
	ResourceGroup  string `json:"resourceGroup,omitempty"`
	UseAzureADAuth *bool  `json:"useAzureADAuth,omitempty"`
}

// GCS keeps state in a Google Cloud Storage bucket.
type GCS struct {
	Bucket string `json:"bucket,omitempty"`
}

// Merge returns c with every field that over sets replaced.
func (c Config) Merge(over Config) Config {
	c.Type = cmp.Or(over.Type, over.onlySection(), c.Type, c.onlySection())
	if over.Prefix != nil {
		c.Prefix = over.Prefix
	}
	c.Raw = cmp.Or(over.Raw, c.Raw)
	if o := over.S3; o != nil {
		c.S3 = ptr.Deref(c.S3, S3{}).merge(*o)
	}
	if o := over.AzureRM; o != nil {
		c.AzureRM = ptr.Deref(c.AzureRM, AzureRM{}).merge(*o)
	}
	if o := over.GCS; o != nil {
		c.GCS = &GCS{cmp.Or(o.Bucket, ptr.Deref(c.GCS, GCS{}).Bucket)}
	}
	return c
}

func (a AzureRM) merge(over AzureRM) *AzureRM {
	a.StorageAccount = cmp.Or(over.StorageAccount, a.StorageAccount)
	a.Container = cmp.Or(over.Container, a.Container)
	a.ResourceGroup = cmp.Or(over.ResourceGroup, a.ResourceGroup)
	if over.UseAzureADAuth != nil {
		a.UseAzureADAuth = over.UseAzureADAuth
	}
	return &a
}

func (c Config) sections() []string {
	var names []string
	if c.S3 != nil {
		names = append(names, "s3")
	}
	if c.AzureRM != nil {
		names = append(names, "azurerm")
	}
	if c.GCS != nil {
		names = append(names, "gcs")
	}
	return names
}

func (c Config) onlySection() string {
	if names := c.sections(); len(names) == 1 {
		return names[0]
	}
	return ""
}

// Validate checks what can be checked before profiles are merged.
func (c Config) Validate() (problems fault.Problems) {
	problems.Check(fault.OneOf(c.Type, "s3", "azurerm", "gcs"), "type")
	if c.Type == "" && len(c.sections()) > 1 {
		problems.Add("say which of "+strings.Join(c.sections(), " and ")+" is meant", "type")
	}
	if c.Raw != "" {
		_, err := rawTarget(c.Raw, "key")
		problems.Check(err, "raw")
	}
	return problems
}

// Key returns the state key of the workspace with this class and UUID.
func (c Config) Key(class, uuid string) string {
	return ptr.Deref(c.Prefix, "terraform/") + class + "/" + uuid + ".tfstate"
}

// Target returns the place of the state with the given key.
func (c Config) Target(key string) (Target, error) {
	if c.Raw != "" {
		return rawTarget(c.Raw, key)
	}
	kind := cmp.Or(c.Type, c.onlySection())
	file := hclwrite.NewEmptyFile()
	body := file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("backend", []string{kind}).Body()
	set := func(name, value string) {
		if value != "" {
			body.SetAttributeValue(name, cty.StringVal(value))
		}
	}
	switch {
	case kind == "s3" && c.S3 != nil && c.S3.Bucket != "":
		c.S3.write(body, key)
	case kind == "azurerm" && c.AzureRM != nil && c.AzureRM.StorageAccount != "" && c.AzureRM.Container != "":
		set("storage_account_name", c.AzureRM.StorageAccount)
		set("container_name", c.AzureRM.Container)
		set("key", key)
		set("resource_group_name", c.AzureRM.ResourceGroup)
		if use := c.AzureRM.UseAzureADAuth; use != nil {
			body.SetAttributeValue("use_azuread_auth", cty.BoolVal(*use))
		}
	case kind == "gcs" && c.GCS != nil && c.GCS.Bucket != "":
		set("bucket", c.GCS.Bucket)
		set("prefix", key)
	default:
		return Target{}, fault.New(fault.Invalid,
			"the backend is incomplete; give s3.bucket, gcs.bucket, azurerm.storageAccount with azurerm.container, or raw")
	}
	target, err := parseTarget(string(file.Bytes()), key)
	target.Generated = true
	return target, err
}

func rawTarget(raw, key string) (Target, error) {
	if !strings.Contains(raw, KeyPlaceholder) && !strings.Contains(raw, ConvergeKeyPlaceholder) {
		return Target{}, fault.New(fault.Invalid, "a raw backend must hold %s, or all its workspaces would share one state",
			KeyPlaceholder)
	}
	return parseTarget(
		strings.NewReplacer(KeyPlaceholder, Escape(key), ConvergeKeyPlaceholder, Escape(key)).Replace(raw), key,
	)
}

// SecretPlaceholder matches ${{ secrets.NAME }} in a profile's HCL, and captures NAME.
var SecretPlaceholder = regexp.MustCompile(`\$\{\{\s*secrets\.([A-Za-z0-9_-]+)\s*\}\}`)

// locationArguments name the place of the state, for the backends that Furrow knows.
var locationArguments = map[string][]string{
	"s3":      {"bucket", "key"},
	"azurerm": {"storage_account_name", "container_name", "key"},
	"gcs":     {"bucket", "prefix"},
}

// checkSize refuses HCL that could overflow the recursive parser's stack, which would crash the server.
func checkSize(src string) error {
	const maxOpenings = 2000
	if err := hclsize.Check([]byte(src)); err != nil {
		return fault.New(fault.Invalid, "the backend %v; keep only its backend block", err)
	}
	openings := 0
	for _, sign := range "([{!-?" {
		openings += strings.Count(src, string(sign))
	}
	if openings > maxOpenings {
		return fault.New(fault.Invalid,
			"the backend has more than the limit of %d opening brackets and operators; keep only its backend block", maxOpenings)
	}
	return nil
}

func parseTarget(text, key string) (Target, error) {
	src := SecretPlaceholder.ReplaceAllString(text, "secrets.$1")
	if err := checkSize(src); err != nil {
		return Target{}, err
	}
	file, diags := hclsyntax.ParseConfig([]byte(src), "backend.tf", hcl.InitialPos)
	if diags.HasErrors() {
		return Target{}, fault.New(fault.Invalid, "the backend is not valid HCL (line %d: %s)",
			diags[0].Subject.Start.Line, diags[0].Summary)
	}
	for _, outer := range file.Body.(*hclsyntax.Body).Blocks {
		for _, block := range outer.Body.Blocks {
			if outer.Type != "terraform" || block.Type != "backend" || len(block.Labels) != 1 {
				continue
			}
			kind := block.Labels[0]
			location, known := knownLocation(kind, block.Body)
			if !known {
				// For a backend that Furrow does not know, any argument may move the state or be a password, so all are
				// hashed.
				sum := sha256.Sum256(hclwrite.Format([]byte(src)))
				location = fmt.Sprintf("%s://%x/%s", kind, sum[:6], key)
			}
			return Target{Type: kind, Location: location, HCL: text}, nil
		}
	}
	return Target{}, fault.New(fault.Invalid, `a raw backend must be of the form terraform { backend "TYPE" { ... } }`)
}

func knownLocation(kind string, body *hclsyntax.Body) (string, bool) {
	var parts []string
	for _, name := range locationArguments[kind] {
		attr, ok := body.Attributes[name]
		if !ok {
			return "", false
		}
		value, diags := attr.Expr.Value(nil)
		if diags.HasErrors() || value.Type() != cty.String || value.IsNull() {
			return "", false
		}
		parts = append(parts, value.AsString())
	}
	return kind + "://" + strings.Join(parts, "/"), len(parts) > 0
}

// Escape returns s as it must be written between double quotes in HCL.
func Escape(s string) string {
	quoted := hclwrite.TokensForValue(cty.StringVal(s)).Bytes()
	return string(quoted[1 : len(quoted)-1])
}
