package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"

	"furrow/internal/core/fault"
)

// fetchAzure goes on to the next credential when an ARM_ key is refused. Such a key does not say which
// account it is for, and is usually the state backend's.
func fetchAzure(ctx context.Context, req Request, env environment, client *http.Client) (Result, error) {
	result, err := downloadBlob(ctx, req, env, client)
	account, _ := req.Address.Object()
	key := azureKeyVariable(account, env)
	refusal, refused := errors.AsType[*azcore.ResponseError](err)
	refused = refused && (refusal.StatusCode == http.StatusForbidden || refusal.StatusCode == http.StatusUnauthorized)
	if !refused || !strings.HasPrefix(key, "ARM_") {
		return result, azureError(err)
	}
	rest := maps.Clone(env)
	delete(rest, key)
	result, err = fetchAzure(ctx, req, rest, client)
	if err != nil && fault.CodeOf(err) == "" {
		return Result{}, fmt.Errorf("account %s refused %s with %d, and without it: %w",
			account, key, refusal.StatusCode, err)
	}
	return result, err
}

func downloadBlob(ctx context.Context, req Request, env environment, client *http.Client) (Result, error) {
	account, path := req.Address.Object()
	object, err := azureBlob(account, path, env, azcore.ClientOptions{Transport: client})
	if err != nil {
		return Result{}, err
	}
	if req.Known != "" {
		properties, err := object.GetProperties(ctx, nil)
		if err != nil {
			return Result{}, fmt.Errorf("read the blob's properties: %w", err)
		}
		if azureRevision(properties.ETag) == req.Known {
			return Result{Revision: req.Known}, nil
		}
	}
	content, err := object.DownloadStream(ctx, nil)
	if err != nil {
		return Result{}, fmt.Errorf("download the blob: %w", err)
	}
	defer content.Body.Close()
	size := int64(-1)
	if content.ContentLength != nil {
		size = *content.ContentLength
	}
	return download(ctx, req, azureRevision(content.ETag), size, content.Body)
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
	cloud, err := azureCloudOf(env)
	if err != nil {
		return nil, err
	}
	options := &blob.ClientOptions{ClientOptions: core}
	address := url.URL{
		Scheme: cmp.Or(env["AZURE_STORAGE_PROTOCOL"], "https"),
		Host:   cloud.blobDomain,
		Path:   "/" + path,
	}
	if address.Scheme != "https" && address.Scheme != "http" {
		return nil, badVariable("AZURE_STORAGE_PROTOCOL", "http or https")
	}
	if host := address.Hostname(); env.isTrue("AZURE_STORAGE_IS_LOCAL_EMULATOR") || host == "localhost" ||
		host == "127.0.0.1" {
		address.Path = "/" + account + address.Path
	} else {
		address.Host = account + "." + address.Host
	}

	name := azureKeyVariable(account, env)
	switch value := env[name]; name {
	case "AZURE_STORAGE_KEY", "ARM_ACCESS_KEY":
		key, err := blob.NewSharedKeyCredential(account, value)
		if err != nil {
			return nil, badVariable(name, "a storage account key in base64")
		}
		return openedBlob(blob.NewClientWithSharedKeyCredential(address.String(), key, options))
	case "AZURE_STORAGE_CONNECTION_STRING":
		container, blobName, _ := strings.Cut(path, "/")
		escaped := (&url.URL{Path: blobName}).EscapedPath()
		object, err := blob.NewClientFromConnectionString(value, container, escaped, options)
		if err != nil {
			return nil, badVariable(name, "a valid connection string")
		}
		return object, nil
	case "AZURE_STORAGE_SAS_TOKEN", "ARM_SAS_TOKEN":
		address.RawQuery = strings.TrimPrefix(value, "?")
		return openedBlob(blob.NewClientWithNoCredential(address.String(), options))
	}
	identity, err := azureIdentity(env, core)
	if err != nil {
		return nil, fmt.Errorf("load Azure credentials: %w", err)
	}
	return openedBlob(blob.NewClient(address.String(), identity, options))
}

// openedBlob takes the results of any constructor of a blob's client, and names the step if it failed.
func openedBlob(client *blob.Client, err error) (*blob.Client, error) {
	if err != nil {
		return nil, fmt.Errorf("make the blob's client: %w", err)
	}
	return client, nil
}

// azureKeyVariable names the variable whose key or token opens the account. It returns "" if there is none.
func azureKeyVariable(account string, env environment) string {
	for _, name := range []string{
		"AZURE_STORAGE_KEY", "AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_CONNECTION_STRING", "ARM_ACCESS_KEY",
		"ARM_SAS_TOKEN",
	} {
		if env[name] != "" && !isForOtherAccount(account, name, env) {
			return name
		}
	}
	return ""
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
