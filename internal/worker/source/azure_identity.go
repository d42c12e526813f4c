package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

// azureCloud is where one of Azure's clouds keeps blobs, and where it signs in.
type azureCloud struct {
	blobDomain string
	// authority is empty for the public cloud, which is the SDK's default.
	authority string
}

// azureCloudOf reads ARM_ENVIRONMENT as the engines do. The SDK's own variables take precedence.
func azureCloudOf(env environment) (azureCloud, error) {
	var named azureCloud
	switch strings.ToLower(env["ARM_ENVIRONMENT"]) {
	case "", "public", "global", "canary":
		named.blobDomain = "blob.core.windows.net"
	case "usgovernment", "usgovernmentl4", "usgovernmentl5", "dod":
		named = azureCloud{"blob.core.usgovcloudapi.net", cloud.AzureGovernment.ActiveDirectoryAuthorityHost}
	case "china":
		named = azureCloud{"blob.core.chinacloudapi.cn", cloud.AzureChina.ActiveDirectoryAuthorityHost}
	}
	named.blobDomain = cmp.Or(env["AZURE_STORAGE_DOMAIN"], named.blobDomain)
	named.authority = cmp.Or(env["AZURE_AUTHORITY_HOST"], named.authority)
	if named.blobDomain == "" {
		return named, badVariable("ARM_ENVIRONMENT",
			"public, usgovernment or china (another cloud needs AZURE_STORAGE_DOMAIN and AZURE_AUTHORITY_HOST)")
	}
	return named, nil
}

// azureSetting returns ARM_NAME, or else the content of the file ARM_NAME_FILE_PATH, or else AZURE_NAME.
func azureSetting(env environment, name string) (string, error) {
	variable := "ARM_" + name + "_FILE_PATH"
	if env["ARM_"+name] != "" || env[variable] == "" {
		return env.first("ARM_"+name, "AZURE_"+name), nil
	}
	data, err := os.ReadFile(env[variable])
	if err != nil {
		return "", fmt.Errorf("read %s: %w", variable, err)
	}
	return strings.TrimSpace(string(data)), nil
}

// azureCertificate returns the service principal's certificate and key, or nil if env has none.
func azureCertificate(env environment) ([]byte, error) {
	if encoded := strings.TrimSpace(env["ARM_CLIENT_CERTIFICATE"]); encoded != "" {
		data, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, badVariable("ARM_CLIENT_CERTIFICATE", "a PKCS#12 bundle in base64")
		}
		return data, nil
	}
	if file := env.first("ARM_CLIENT_CERTIFICATE_PATH", "AZURE_CLIENT_CERTIFICATE_PATH"); file != "" {
		return os.ReadFile(file)
	}
	return nil, nil
}

// azureIdentity signs in as the service principal in env, or else as this process or machine.
func azureIdentity(env environment, core azcore.ClientOptions) (azcore.TokenCredential, error) {
	cloud, err := azureCloudOf(env)
	if err != nil {
		return nil, err
	}
	core.Cloud.ActiveDirectoryAuthorityHost = cloud.authority
	// An authority that the operator names is trusted without asking the public cloud about it.
	trusted := cloud.authority != ""

	tenant := env.first("ARM_TENANT_ID", "AZURE_TENANT_ID")
	client, err := azureSetting(env, "CLIENT_ID")
	if err != nil {
		return nil, err
	}
	secret, err := azureSetting(env, "CLIENT_SECRET")
	if err != nil {
		return nil, err
	}
	if secret != "" {
		identity, err := azidentity.NewClientSecretCredential(tenant, client, secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: core, DisableInstanceDiscovery: trusted})
		if err != nil {
			return nil, fmt.Errorf("use the client secret: %w", err)
		}
		return identity, nil
	}
	certificate, err := azureCertificate(env)
	if err != nil {
		return nil, err
	}
	if certificate != nil {
		password := env.first("ARM_CLIENT_CERTIFICATE_PASSWORD", "AZURE_CLIENT_CERTIFICATE_PASSWORD")
		chain, key, err := azidentity.ParseCertificates(certificate, []byte(password))
		if err != nil {
			return nil, fmt.Errorf("read the client certificate: %w", err)
		}
		identity, err := azidentity.NewClientCertificateCredential(tenant, client, chain, key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: core, DisableInstanceDiscovery: trusted})
		if err != nil {
			return nil, fmt.Errorf("use the client certificate: %w", err)
		}
		return identity, nil
	}
	if token, file := env["ARM_OIDC_TOKEN"], env.first(
		"ARM_OIDC_TOKEN_FILE_PATH", "AZURE_FEDERATED_TOKEN_FILE",
	); token != "" || file != "" {
		assertion := func(context.Context) (string, error) {
			if token != "" {
				return token, nil
			}
			data, err := os.ReadFile(file)
			return strings.TrimSpace(string(data)), err
		}
		identity, err := azidentity.NewClientAssertionCredential(tenant, client, assertion,
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: core, DisableInstanceDiscovery: trusted})
		if err != nil {
			return nil, fmt.Errorf("use the OIDC token: %w", err)
		}
		return identity, nil
	}
	if env.isTrue("ARM_USE_MSI") {
		options := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: core}
		if client != "" {
			options.ID = azidentity.ClientID(client)
		}
		identity, err := azidentity.NewManagedIdentityCredential(options)
		if err != nil {
			return nil, fmt.Errorf("use the managed identity: %w", err)
		}
		return identity, nil
	}
	identity, err := azidentity.NewDefaultAzureCredential(
		&azidentity.DefaultAzureCredentialOptions{ClientOptions: core, TenantID: tenant, DisableInstanceDiscovery: trusted})
	if err != nil {
		return nil, fmt.Errorf("use the machine's default identity: %w", err)
	}
	return identity, nil
}
