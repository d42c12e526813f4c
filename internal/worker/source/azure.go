package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
)

func fetchAzure(ctx context.Context, req Request, env environment, client *http.Client) (Result, error) {
	account, path := req.Address.Object()
	object, err := azureBlob(account, path, env, azcore.ClientOptions{Transport: client})
	if err != nil {
		return Result{}, err
	}
	if req.Known != "" {
		properties, err := object.GetProperties(ctx, nil)
		if err != nil {
			return Result{}, azureError(err)
		}
		if azureRevision(properties.ETag) == req.Known {
			return Result{Revision: req.Known}, nil
		}
	}
	content, err := object.DownloadStream(ctx, nil)
	if err != nil {
		return Result{}, azureError(err)
	}
	defer content.Body.Close()
	size := int64(-1)
	if content.ContentLength != nil {
		size = *content.ContentLength
	}
	return download(req, azureRevision(content.ETag), size, content.Body)
}

func azureRevision(etag *azcore.ETag) string {
	if etag == nil {
		return ""
	}
	return etagRevision(string(*etag))
}

func azureError(err error) error {
	if e, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return statusError(e.StatusCode, e.ErrorCode)
	}
	return withoutURL(err)
}

// azureBlob opens CONTAINER/BLOB with the most specific credential in env. The ARM_ keys come after
// the AZURE_STORAGE_ ones, because they may be meant for a state backend in another account.
func azureBlob(account, path string, env environment, core azcore.ClientOptions) (*blob.Client, error) {
	options := &blob.ClientOptions{ClientOptions: core}
	address := url.URL{
		Scheme: cmp.Or(env["AZURE_STORAGE_PROTOCOL"], "https"),
		Host:   cmp.Or(env["AZURE_STORAGE_DOMAIN"], "blob.core.windows.net"),
		Path:   "/" + path,
	}
	if address.Scheme != "https" && address.Scheme != "http" {
		return nil, badVariable("AZURE_STORAGE_PROTOCOL", "http or https")
	}
	if host := address.Hostname(); env.isTrue("AZURE_STORAGE_IS_LOCAL_EMULATOR") || host == "localhost" || host == "127.0.0.1" {
		address.Path = "/" + account + address.Path
	} else {
		address.Host = account + "." + address.Host
	}

	names := []string{"AZURE_STORAGE_KEY", "AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_CONNECTION_STRING", "ARM_ACCESS_KEY", "ARM_SAS_TOKEN"}
	for _, name := range names {
		value := env[name]
		if value == "" || isForOtherAccount(account, name, env) {
			continue
		}
		switch name {
		case "AZURE_STORAGE_KEY", "ARM_ACCESS_KEY":
			key, err := blob.NewSharedKeyCredential(account, value)
			if err != nil {
				return nil, badVariable(name, "a storage account key in base64")
			}
			return blob.NewClientWithSharedKeyCredential(address.String(), key, options)
		case "AZURE_STORAGE_CONNECTION_STRING":
			container, blobName, _ := strings.Cut(path, "/")
			escaped := (&url.URL{Path: blobName}).EscapedPath()
			object, err := blob.NewClientFromConnectionString(value, container, escaped, options)
			if err != nil {
				return nil, badVariable(name, "a valid connection string")
			}
			return object, nil
		default:
			address.RawQuery = strings.TrimPrefix(value, "?")
			return blob.NewClientWithNoCredential(address.String(), options)
		}
	}
	identity, err := azureIdentity(env, core)
	if err != nil {
		return nil, fmt.Errorf("load Azure credentials: %w", err)
	}
	return blob.NewClient(address.String(), identity, options)
}

// isForOtherAccount reports whether env ties the named variable to another storage account.
// A connection string would otherwise fetch that account's blob of the same name.
func isForOtherAccount(account, name string, env environment) bool {
	owner := ""
	switch name {
	case "AZURE_STORAGE_KEY", "AZURE_STORAGE_SAS_TOKEN":
		owner = env["AZURE_STORAGE_ACCOUNT"]
	case "AZURE_STORAGE_CONNECTION_STRING":
		for setting := range strings.SplitSeq(env[name], ";") {
			switch key, value, _ := strings.Cut(setting, "="); key {
			case "AccountName":
				return value != account
			case "BlobEndpoint":
				if first, _, ok := strings.Cut(strings.TrimPrefix(value, "https://"), ".blob."); ok {
					owner = first
				}
			}
		}
	}
	return owner != "" && owner != account
}

// azureIdentity signs in as the service principal in env, or else as this process or machine.
func azureIdentity(env environment, core azcore.ClientOptions) (azcore.TokenCredential, error) {
	tenant, client := env.first("ARM_TENANT_ID", "AZURE_TENANT_ID"), env.first("ARM_CLIENT_ID", "AZURE_CLIENT_ID")
	// An authority that the operator names is trusted without asking the public cloud about it.
	core.Cloud.ActiveDirectoryAuthorityHost = env["AZURE_AUTHORITY_HOST"]
	trusted := env["AZURE_AUTHORITY_HOST"] != ""

	if secret := env.first("ARM_CLIENT_SECRET", "AZURE_CLIENT_SECRET"); secret != "" {
		return azidentity.NewClientSecretCredential(tenant, client, secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: core, DisableInstanceDiscovery: trusted})
	}
	if file := env.first("ARM_CLIENT_CERTIFICATE_PATH", "AZURE_CLIENT_CERTIFICATE_PATH"); file != "" {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		password := env.first("ARM_CLIENT_CERTIFICATE_PASSWORD", "AZURE_CLIENT_CERTIFICATE_PASSWORD")
		chain, key, err := azidentity.ParseCertificates(data, []byte(password))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		return azidentity.NewClientCertificateCredential(tenant, client, chain, key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: core, DisableInstanceDiscovery: trusted})
	}
	if token, file := env["ARM_OIDC_TOKEN"], env.first("ARM_OIDC_TOKEN_FILE_PATH", "AZURE_FEDERATED_TOKEN_FILE"); token != "" || file != "" {
		assertion := func(context.Context) (string, error) {
			if token != "" {
				return token, nil
			}
			data, err := os.ReadFile(file)
			return strings.TrimSpace(string(data)), err
		}
		return azidentity.NewClientAssertionCredential(tenant, client, assertion,
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: core, DisableInstanceDiscovery: trusted})
	}
	if env.isTrue("ARM_USE_MSI") {
		options := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: core}
		if client != "" {
			options.ID = azidentity.ClientID(client)
		}
		return azidentity.NewManagedIdentityCredential(options)
	}
	return azidentity.NewDefaultAzureCredential(
		&azidentity.DefaultAzureCredentialOptions{ClientOptions: core, TenantID: tenant, DisableInstanceDiscovery: trusted})
}
