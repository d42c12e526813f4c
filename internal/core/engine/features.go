package engine

import (
	"github.com/hashicorp/go-version"

	"furrow/internal/core/fault"
)

// Feature is something that only some versions of the engines have. Its value is how errors name it.
type Feature string

// The features. The table below says which versions have each.
const (
	// Supported is the feature of every version that Furrow can run. Older Terraform writes plans in another format.
	Supported Feature = "Furrow"

	// ApplyVariables is -var-file together with a saved plan. Older versions refuse it.
	ApplyVariables Feature = "variables in the apply of a saved plan"
	// EarlyVariables is variables in the source of a module. With it, init, get, show, providers schema
	// and the state commands take -var-file.
	EarlyVariables Feature = "variables in module sources"
	// EncryptionVariables is variables in the backend and encryption blocks. With it, force-unlock, output
	// and the workspace commands take -var-file too.
	EncryptionVariables Feature = "variables in encryption settings"
	// ForgetErrors is the error after a destroy that forgets a resource, and -suppress-forget-errors.
	ForgetErrors Feature = "-suppress-forget-errors"
	// TofuFiles is the reading of .tofu and .tofu.json files.
	TofuFiles Feature = ".tofu files"
	// ReadsTerraformLocks is init's taking a hashicorp provider's version from a lock file that Terraform wrote.
	ReadsTerraformLocks Feature = "versions from Terraform's lock files"
	// MarkedState is the marking, in a state file, of what a provider's schema calls sensitive.
	// Its row has versions that are known to do so. Some earlier ones may too.
	MarkedState Feature = "sensitive attributes that are marked in state"
	// GenerateConfig is plan's -generate-config-out.
	GenerateConfig Feature = "-generate-config-out"
	// Query is the query command.
	Query Feature = "`query`"
	// Tests is the test command with run blocks. Older Terraform has an unrelated experiment of that name.
	Tests Feature = "`test`"
	// TestParallelism is test's -parallelism.
	TestParallelism Feature = "`test -parallelism`"

	// RendersLogs means that the CLI's cloud block draws JSON logs and plans. Older CLIs print the log as it comes.
	RendersLogs Feature = "structured run output"
	// RendersWarnings means that the CLI's cloud block prints a run's warnings.
	RendersWarnings Feature = "run warnings"

	// S3Lockfile is the s3 backend's use_lockfile. Without it, only dynamodb_table locks.
	S3Lockfile Feature = "the s3 backend's use_lockfile"
	// S3Endpoints is the s3 backend's endpoints, use_path_style and assume_role, and its reading of AWS_ENDPOINT_URL.
	// Older versions have endpoint, dynamodb_endpoint, force_path_style and role_arn.
	S3Endpoints Feature = "the s3 backend's endpoints"
	// S3SkipAccountID is the s3 backend's skip_requesting_account_id.
	S3SkipAccountID Feature = "the s3 backend's skip_requesting_account_id"
	// S3SkipChecksum is the s3 backend's skip_s3_checksum.
	S3SkipChecksum Feature = "the s3 backend's skip_s3_checksum"
	// GCSEndpoint is the gcs backend's storage_custom_endpoint.
	GCSEndpoint Feature = "the gcs backend's storage_custom_endpoint"
)

// never stands in the table for an engine that has no version with the feature.
const never = ""

// firstVersions holds the first version of each engine that has a feature.
type firstVersions struct{ terraform, tofu string }

// since is the one table of what differs between versions. Each row is taken from the engines' source.
var since = map[Feature]firstVersions{
	Supported: {terraform: "1.1.0", tofu: "1.6.0"},

	ApplyVariables:      {terraform: "1.10.0", tofu: "1.11.0"},
	EarlyVariables:      {terraform: "1.15.0", tofu: "1.8.0"},
	EncryptionVariables: {terraform: never, tofu: "1.8.0"},
	ForgetErrors:        {terraform: never, tofu: "1.12.0"},
	TofuFiles:           {terraform: never, tofu: "1.8.0"},
	ReadsTerraformLocks: {terraform: never, tofu: "1.10.0"},
	MarkedState:         {terraform: "1.11.0", tofu: "1.11.0"},
	GenerateConfig:      {terraform: "1.5.0", tofu: "1.6.0"},
	Query:               {terraform: "1.14.0", tofu: never},
	Tests:               {terraform: "1.6.0", tofu: "1.6.0"},
	TestParallelism:     {terraform: "1.12.0", tofu: never},

	RendersLogs:     {terraform: "1.4.0", tofu: "1.6.0"},
	RendersWarnings: {terraform: "1.5.0", tofu: "1.6.0"},

	S3Lockfile:      {terraform: "1.10.0", tofu: "1.10.0"},
	S3Endpoints:     {terraform: "1.6.0", tofu: "1.6.0"},
	S3SkipAccountID: {terraform: "1.6.1", tofu: "1.6.0"},
	S3SkipChecksum:  {terraform: "1.6.3", tofu: "1.6.0"},
	GCSEndpoint:     {terraform: "1.4.0", tofu: "1.6.0"},
}

// Since returns the first version of b that has f, or "" if none has.
func (b Binary) Since(f Feature) string {
	if b == Terraform {
		return since[f].terraform
	}
	return since[f].tofu
}

// Name returns the name that the engine's makers give it.
func (b Binary) Name() string {
	if b == Terraform {
		return "Terraform"
	}
	return "OpenTofu"
}

// Has reports whether the engine has f. A pre-release counts as its release. A choice without an exact version has no
// features.
func (c Choice) Has(f Feature) bool {
	first := c.Binary.Since(f)
	v, err := version.NewVersion(c.Version)
	if first == never || err != nil {
		return false
	}
	return v.Core().GreaterThanOrEqual(version.Must(version.NewVersion(first)))
}

// Require returns a fault.Invalid that names the versions with f, unless the engine has it.
func (c Choice) Require(f Feature) error {
	if c.Has(f) {
		return nil
	}
	name := c.Binary.Name()
	first := c.Binary.Since(f)
	if first == never {
		return fault.New(fault.Invalid, "%s does not have %s; use the other engine, or do without it", name, f)
	}
	return fault.New(fault.Invalid, "%s %s is too old for %s; use %s %s or later", name, c.Version, f, name, first)
}
