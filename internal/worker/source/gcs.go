package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

const gcsScope = "https://www.googleapis.com/auth/devstorage.read_only"

// gcsAPI returns the base URL of the JSON API.
func gcsAPI(env environment) string {
	endpoint := cmp.Or(env["STORAGE_EMULATOR_HOST"], "https://storage.googleapis.com")
	if !strings.Contains(endpoint, "://") {
		endpoint = "http://" + endpoint
	}
	return strings.TrimRight(endpoint, "/") + "/storage/v1"
}

// gcsObject speaks the JSON API itself: Google's client would bring xDS and much else into the binary.
type gcsObject struct {
	url, token string
	client     *http.Client
}

func openGCS(ctx context.Context, api, bucket, name string, env environment, client *http.Client) (gcsObject, error) {
	token, err := googleToken(context.WithValue(ctx, oauth2.HTTPClient, client), env)
	return gcsObject{
		strings.TrimRight(api, "/") + "/b/" + url.PathEscape(bucket) + "/o/" + url.PathEscape(name), token, client,
	}, err
}

func (o gcsObject) get(ctx context.Context, query string) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, o.url+"?"+query, nil)
	if err != nil {
		return nil, badVariable("STORAGE_EMULATOR_HOST", "a host or URL")
	}
	if o.token != "" {
		r.Header.Set("Authorization", "Bearer "+o.token)
	}
	if strings.HasPrefix(query, "alt=media") {
		r.Header.Set("Accept-Encoding", "gzip") // or GCS inflates an object stored with that encoding
	}
	resp, err := o.client.Do(r)
	if err != nil {
		return nil, withoutURL(err)
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, statusError(resp.StatusCode, "")
	}
	return resp, nil
}

func (o gcsObject) generation(ctx context.Context) (string, error) {
	described, err := o.get(ctx, "fields=generation")
	if err != nil {
		return "", err
	}
	defer described.Body.Close()
	var object struct {
		Generation json.Number `json:"generation"`
	}
	if err := json.NewDecoder(io.LimitReader(described.Body, 1<<20)).Decode(&object); err != nil ||
		object.Generation == "" {
		return "", errors.New("the server's description of the object has no generation")
	}
	return object.Generation.String(), nil
}

// googleToken returns an access token, looking where the engines' gcs backend does and in the same order.
// An emulator needs none.
func googleToken(ctx context.Context, env environment) (string, error) {
	if token := env["GOOGLE_OAUTH_ACCESS_TOKEN"]; token != "" {
		return strings.TrimSpace(token), nil
	}
	name := "GOOGLE_CREDENTIALS"
	if env[name] == "" {
		name = "GOOGLE_APPLICATION_CREDENTIALS"
	}
	value := env[name]
	if value == "" && env["STORAGE_EMULATOR_HOST"] != "" {
		return "", nil
	}
	if file := env.inHome(".config/gcloud/application_default_credentials.json"); value == "" {
		if _, err := os.Stat(file); err == nil {
			name = file
			value = file
		}
	}

	var found *google.Credentials
	var err error
	if value != "" {
		found, err = googleCredentials(ctx, value)
		if err != nil {
			return "", badVariable(name, "Google credentials in JSON, or the path of a readable file of them")
		}
	} else {
		found, err = google.FindDefaultCredentials(ctx, gcsScope)
		if err != nil {
			return "", fmt.Errorf("no Google credentials; give the worker a service account, or set GOOGLE_CREDENTIALS: %w", err)
		}
	}
	token, err := found.TokenSource.Token()
	if err != nil {
		return "", fmt.Errorf("sign in to Google: %w", err)
	}
	return token.AccessToken, nil
}

func googleCredentials(ctx context.Context, jsonOrPath string) (*google.Credentials, error) {
	data := []byte(jsonOrPath)
	if !json.Valid(data) {
		var err error
		data, err = os.ReadFile(jsonOrPath)
		if err != nil {
			return nil, err
		}
	}
	var file struct {
		Type google.CredentialsType `json:"type"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("read the credentials' type: %w", err)
	}
	credentials, err := google.CredentialsFromJSONWithType(ctx, data, file.Type, gcsScope)
	if err != nil {
		return nil, fmt.Errorf("load the credentials: %w", err)
	}
	return credentials, nil
}
