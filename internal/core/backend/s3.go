package backend

import (
	"cmp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
)

// S3 keeps state in a bucket, locked by a lock file beside it, by a DynamoDB table, or by both.
type S3 struct {
	Bucket           string `json:"bucket,omitempty"`
	Region           string `json:"region,omitempty" doc:"Default: us-east-1"`
	Endpoint         string `json:"endpoint,omitempty" doc:"The URL of an S3-compatible service."`
	DynamoDBTable    string `json:"dynamodbTable,omitempty" doc:"A table to lock with. Engines before 1.10 need one; later ones take its lock as well as the lock file."`
	DynamoDBEndpoint string `json:"dynamodbEndpoint,omitempty" doc:"The URL of the table's service. Default: endpoint"`
	SkipChecksum     *bool  `json:"skipChecksum,omitempty" doc:"Send no checksum with an upload, since many S3-compatible services refuse it. Default: true with an endpoint"`
}

func (s S3) merge(over S3) *S3 {
	if over.SkipChecksum != nil {
		s.SkipChecksum = over.SkipChecksum
	}
	return &S3{
		Bucket:           cmp.Or(over.Bucket, s.Bucket),
		Region:           cmp.Or(over.Region, s.Region),
		Endpoint:         cmp.Or(over.Endpoint, s.Endpoint),
		DynamoDBTable:    cmp.Or(over.DynamoDBTable, s.DynamoDBTable),
		DynamoDBEndpoint: cmp.Or(over.DynamoDBEndpoint, s.DynamoDBEndpoint),
		SkipChecksum:     s.SkipChecksum,
	}
}

// write writes the backend block for the newest engines; ForEngine adapts it to older ones. The text is part of
// fingerprints, so it must never change for the same fields, or every workspace would plan after an upgrade.
func (s S3) write(body *hclwrite.Body, key string) {
	body.SetAttributeValue("bucket", cty.StringVal(s.Bucket))
	body.SetAttributeValue("key", cty.StringVal(key))
	body.SetAttributeValue("region", cty.StringVal(cmp.Or(s.Region, "us-east-1")))
	body.SetAttributeValue("use_lockfile", cty.True)
	endpoints := map[string]cty.Value{}
	if s.DynamoDBTable != "" {
		body.SetAttributeValue("dynamodb_table", cty.StringVal(s.DynamoDBTable))
		if endpoint := cmp.Or(s.DynamoDBEndpoint, s.Endpoint); endpoint != "" {
			endpoints["dynamodb"] = cty.StringVal(endpoint)
		}
	}
	if s.Endpoint != "" {
		endpoints["s3"] = cty.StringVal(s.Endpoint)
	}
	if len(endpoints) > 0 {
		body.SetAttributeValue("endpoints", cty.ObjectVal(endpoints))
	}
	if s.Endpoint != "" {
		for _, name := range []string{
			"skip_credentials_validation", "skip_metadata_api_check", "skip_region_validation",
			"skip_requesting_account_id", "use_path_style",
		} {
			body.SetAttributeValue(name, cty.True)
		}
	}
	if s.SkipChecksum != nil {
		body.SetAttributeValue("skip_s3_checksum", cty.BoolVal(*s.SkipChecksum))
	}
}

func (t Target) generatedS3() bool { return t.Generated && t.Type == "s3" }

// CheckLocking refuses a Profile's s3 backend that the engine could only use with no lock.
func (t Target) CheckLocking(e engine.Choice) error {
	if !t.generatedS3() || e.Has(engine.S3Lockfile) || t.Strings()["dynamodb_table"] != "" {
		return nil
	}
	return fault.New(fault.Invalid,
		"%s %s can lock %s only with DynamoDB; set backend.s3.dynamodbTable in the Profile, or use version %s or later",
		e.Binary.Name(), e.Version, t, e.Binary.Since(engine.S3Lockfile))
}

// ForEngine returns the target with its block rewritten in the arguments that the engine knows. Blocks that users wrote
// are left alone.
func (t Target) ForEngine(e engine.Choice) Target {
	if !t.generatedS3() {
		return t
	}
	file, diags := hclwrite.ParseConfig([]byte(t.HCL), "backend.tf", hcl.InitialPos)
	if diags.HasErrors() {
		return t
	}
	body := file.Body().Blocks()[0].Body().Blocks()[0].Body()
	compatible := body.GetAttribute("use_path_style") != nil
	if compatible && body.GetAttribute("skip_s3_checksum") == nil {
		body.SetAttributeValue("skip_s3_checksum", cty.True)
	}
	for name, feature := range map[string]engine.Feature{
		"use_lockfile":               engine.S3Lockfile,
		"skip_requesting_account_id": engine.S3SkipAccountID,
		"skip_s3_checksum":           engine.S3SkipChecksum,
	} {
		if !e.Has(feature) {
			body.RemoveAttribute(name)
		}
	}
	if !e.Has(engine.S3Endpoints) {
		useOldEndpoints(body)
	}
	t.HCL = string(file.Bytes())
	return t
}

func useOldEndpoints(body *hclwrite.Body) {
	if body.RemoveAttribute("use_path_style") != nil {
		body.SetAttributeValue("force_path_style", cty.True)
	}
	attr := body.RemoveAttribute("endpoints")
	if attr == nil {
		return
	}
	// The expression is a constant that S3.write made.
	expr, _ := hclsyntax.ParseExpression(attr.Expr().BuildTokens(nil).Bytes(), "backend.tf", hcl.InitialPos)
	value, _ := expr.Value(nil)
	endpoints := value.AsValueMap()
	if endpoint, ok := endpoints["s3"]; ok {
		body.SetAttributeValue("endpoint", endpoint)
	}
	if endpoint, ok := endpoints["dynamodb"]; ok {
		body.SetAttributeValue("dynamodb_endpoint", endpoint)
	}
}
