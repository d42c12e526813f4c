package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"furrow/internal/core/backend"
)

func s3StateVersion(
	ctx context.Context, args arguments, workspace string, env environment, client *http.Client,
) (string, error) {
	key := backend.ObjectName("s3", args, workspace)
	// These bear on locking, on writing, or on checks that the engine makes first.
	args.take(
		"key", "use_lockfile", "dynamodb_table", "dynamodb_endpoint", "endpoints.dynamodb", "endpoints.iam",
		"iam_endpoint",
		"acl", "encrypt", "kms_key_id", "workspace_key_prefix", "max_retries", "retry_mode", "skip_s3_checksum",
		"skip_credentials_validation", "skip_region_validation", "skip_requesting_account_id", "assume_role.duration",
		"assume_role_duration_seconds",
	)
	if args["profile"] != "" && (env["AWS_ACCESS_KEY_ID"] != "" || env["AWS_WEB_IDENTITY_TOKEN_FILE"] != "") {
		return "", errors.New("the engines differ on whether the backend's profile or the environment's credentials win")
	}
	if args["access_key"] != "" {
		delete(env, "AWS_SESSION_TOKEN")
	}
	if args.take("skip_metadata_api_check") == "true" {
		env["AWS_EC2_METADATA_DISABLED"] = "true"
	}
	args.moveTo(env, map[string]string{
		"region": "AWS_REGION", "profile": "AWS_PROFILE", "custom_ca_bundle": "AWS_CA_BUNDLE",
		"access_key": "AWS_ACCESS_KEY_ID", "secret_key": "AWS_SECRET_ACCESS_KEY", "token": "AWS_SESSION_TOKEN",
		"shared_config_files": "AWS_CONFIG_FILE", "shared_credentials_files": "AWS_SHARED_CREDENTIALS_FILE",
	})
	for _, name := range []string{"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"} {
		// A file that the SDK does not find is ignored, with any endpoint in it.
		if file := env[name]; file != "" && !filepath.IsAbs(file) {
			return "", fmt.Errorf("%s is not an absolute path", file)
		}
	}
	bucket := args.take("bucket")
	endpoint := cmp.Or(
		args.take("endpoints.s3", "endpoint"),
		env.first("AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL"),
	)
	stsEndpoint := cmp.Or(
		args.take("endpoints.sts", "sts_endpoint"), env.first("AWS_ENDPOINT_URL_STS", "AWS_STS_ENDPOINT"),
	)
	pathStyle := args.take("use_path_style", "force_path_style") == "true"
	role := args.take("assume_role.role_arn", "role_arn")
	session := args.take("assume_role.session_name", "session_name")
	externalID := args.take("assume_role.external_id", "external_id")
	if err := args.refuseRest(env, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "AWS_SSE_CUSTOMER_KEY"); err != nil {
		return "", err
	}

	cfg, err := awsConfig(ctx, env, client)
	if err != nil {
		return "", err
	}
	if role != "" {
		tokens := sts.NewFromConfig(cfg, func(o *sts.Options) {
			if stsEndpoint != "" {
				o.BaseEndpoint = &stsEndpoint
			}
		})
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(tokens, role,
			func(o *stscreds.AssumeRoleOptions) {
				o.RoleSessionName = session
				o.ExternalID = unlessEmpty(externalID)
			}))
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return "", fmt.Errorf("no AWS credentials: %w", err)
	}
	store := s3.NewFromConfig(cfg, func(o *s3.Options) {
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		o.UsePathStyle = pathStyle
	})
	object, err := store.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &bucket, Key: &key})
	if answer := awsAnswer(err); answer != nil && answer.StatusCode != 0 {
		return "", statusError(answer.StatusCode, "")
	} else if err != nil {
		return "", withoutURL(err)
	}
	if aws.ToString(object.ETag) == "" {
		return "", nil
	}
	// The tag alone would not show a state that was replaced and put back.
	return fmt.Sprintf("etag:%s version:%s modified:%d",
		*object.ETag, aws.ToString(object.VersionId), aws.ToTime(object.LastModified).Unix()), nil
}

func unlessEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func gcsStateVersion(
	ctx context.Context, args arguments, workspace string, env environment, client *http.Client,
) (string, error) {
	args.take("encryption_key", "kms_encryption_key") // An object's generation is not encrypted.
	args.moveTo(env, map[string]string{"access_token": "GOOGLE_OAUTH_ACCESS_TOKEN"})
	env["GOOGLE_CREDENTIALS"] = cmp.Or(
		args.take("credentials"), env.first("GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS"),
	)
	api := cmp.Or(
		args.take("storage_custom_endpoint"),
		env.first("GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"), gcsAPI(env),
	)
	// The engines' manuals end the endpoint with /b, which their client takes for the collection of buckets.
	api = strings.TrimSuffix(api, "/b")
	bucket, name := args.take("bucket"), backend.ObjectName("gcs", args, workspace)
	args.take("prefix")
	err := args.refuseRest(env, "GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
		"GOOGLE_BACKEND_UNIVERSE_DOMAIN", "GOOGLE_CLOUD_UNIVERSE_DOMAIN")
	if err != nil {
		return "", err
	}
	object, err := openGCS(ctx, api, bucket, name, env, client)
	if err != nil {
		return "", err
	}
	return object.generation(ctx)
}

func azureStateVersion(
	ctx context.Context, args arguments, workspace string, env environment, client *http.Client,
) (string, error) {
	// These serve sources. The engine does not read them.
	maps.DeleteFunc(env, func(name, _ string) bool { return strings.HasPrefix(name, "AZURE_STORAGE_") })
	args.take("snapshot", "timeout_seconds", "use_oidc", "use_cli", "use_aks_workload_identity")
	byEntra := cmp.Or(args.take("use_azuread_auth"), env["ARM_USE_AZUREAD"]) == "true"
	account := azureAccount{
		subscription: cmp.Or(args.take("subscription_id"), env["ARM_SUBSCRIPTION_ID"]),
		group:        args.take("resource_group_name"),
		name:         args.take("storage_account_name"),
	}
	args.moveTo(env, map[string]string{
		"access_key":                  "ARM_ACCESS_KEY",
		"sas_token":                   "ARM_SAS_TOKEN",
		"environment":                 "ARM_ENVIRONMENT",
		"use_msi":                     "ARM_USE_MSI",
		"tenant_id":                   "ARM_TENANT_ID",
		"client_id":                   "ARM_CLIENT_ID",
		"client_secret":               "ARM_CLIENT_SECRET",
		"client_certificate_path":     "ARM_CLIENT_CERTIFICATE_PATH",
		"client_certificate_password": "ARM_CLIENT_CERTIFICATE_PASSWORD",
		"oidc_token":                  "ARM_OIDC_TOKEN",
		"oidc_token_file_path":        "ARM_OIDC_TOKEN_FILE_PATH",
	})
	name := args.take("container_name") + "/" + backend.ObjectName("azurerm", args, workspace)
	args.take("key")
	metadataHost := args.take("metadata_host")
	if metadataHost == "" {
		// Each engine reads one of the two.
		metadataHost = env["ARM_METADATA_HOST"]
		if metadataHost != env["ARM_METADATA_HOSTNAME"] {
			return "", errors.New("ARM_METADATA_HOST and ARM_METADATA_HOSTNAME differ")
		}
	}
	if env["ARM_ENVIRONMENT"] == "public" {
		delete(env, "ARM_ENVIRONMENT")
	}
	if err := args.refuseRest(env, "ARM_ENVIRONMENT", "ARM_USE_DNS_ZONE_ENDPOINT"); err != nil {
		return "", err
	}
	manager := "https://management.azure.com"
	if metadataHost != "" {
		cloud, err := readAzureMetadata(ctx, metadataHost, client)
		if err != nil {
			return "", fmt.Errorf("ask %s about its cloud: %w", metadataHost, err)
		}
		env["AZURE_STORAGE_DOMAIN"] = "blob." + cloud.Suffixes.Storage
		manager = cloud.ResourceManager
	}
	hasKey := env.first("ARM_ACCESS_KEY", "ARM_SAS_TOKEN") != ""
	if !hasKey && !byEntra && account.subscription != "" && account.group != "" {
		identity, err := azureIdentity(env, azcore.ClientOptions{Transport: client})
		if err != nil {
			return "", fmt.Errorf("load Azure credentials: %w", err)
		}
		env["ARM_ACCESS_KEY"], err = account.listKey(ctx, manager, identity, client)
		if err != nil {
			return "", fmt.Errorf("list the storage account's keys: %w", err)
		}
		hasKey = true
	}
	object, err := azureBlob(account.name, name, env, azcore.ClientOptions{Transport: client})
	if err != nil {
		return "", err
	}
	properties, err := object.GetProperties(ctx, nil)
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok && refusal.StatusCode == http.StatusForbidden &&
		!hasKey {
		return "", errors.New("the store answered 403: replay needs the role Storage Blob Data Reader, " +
			"or ARM_SUBSCRIPTION_ID and a resource group to list the account's key with")
	}
	if err != nil {
		return "", azureError(err)
	}
	// The engine notes its lock in the blob's metadata, so every plan changes the ETag.
	if len(properties.ContentMD5) > 0 {
		return fmt.Sprintf("md5:%x", properties.ContentMD5), nil
	}
	return azureRevision(properties.ETag), nil
}

// azureMetadata is what a metadata host says about its cloud.
type azureMetadata struct {
	ResourceManager string `json:"resourceManager"`
	Suffixes        struct {
		Storage string `json:"storage"`
	} `json:"suffixes"`
}

func readAzureMetadata(ctx context.Context, host string, client *http.Client) (cloud azureMetadata, err error) {
	r, err := http.NewRequestWithContext(
		ctx, http.MethodGet, "https://"+host+"/metadata/endpoints?api-version=2022-09-01", nil,
	)
	if err != nil {
		return cloud, withoutURL(err)
	}
	resp, err := client.Do(r)
	if err != nil {
		return cloud, withoutURL(err)
	}
	defer resp.Body.Close()
	err = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&cloud)
	if err != nil || cloud.Suffixes.Storage == "" {
		return cloud, errors.New("it names no storage suffix")
	}
	return cloud, nil
}
