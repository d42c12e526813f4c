package source

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"furrow/internal/core/fault"
	"furrow/internal/testenv"
)

const awkwardKey = "v 1/net+50%é.pkg"

// checkStore takes an object through its life, and leaves it holding "two".
func checkStore(t *testing.T, store testenv.ObjectStore) {
	store.CreateBucket(t, "mods")
	req := request(t, store.Source("mods", awkwardKey)+"//app", store.Env()...)
	wantError(t, req, "", "404")

	store.Put(t, "mods", awkwardKey, tgzOf(t, "one"))
	req.Known, _ = wantContent(t, req, "one")
	wantUnchanged(t, req)
	store.Put(t, "mods", awkwardKey, tgzOf(t, "cut short")[:40])
	wantError(t, req, fault.Invalid, "corrupt")
	store.Put(t, "mods", awkwardKey, zipOf(t, "two"))
	req.Known, _ = wantContent(t, req, "two")

	// A poll that downloaded anything would break this limit.
	req.Limits.Packed = 10
	wantUnchanged(t, req)
	req.Known = ""
	wantError(t, req, fault.TooLarge, "10 bytes")
}

// checkDirectory follows a module that lies unpacked in the bucket "mods", at the given address of its directory vpc.
func checkDirectory(t *testing.T, store testenv.ObjectStore, address string) {
	req := request(t, address, store.Env()...)
	wantError(t, req, "", "no object in that directory")
	store.Put(t, "mods", "vpc/main.tf", []byte("one"))
	store.Put(t, "mods", "vpc-old/main.tf", []byte("other"))
	req.Known, _ = wantContent(t, req, "one")
	wantUnchanged(t, req)
	store.Put(t, "mods", "vpc/files/a b.txt", []byte("added"))
	_, tree := wantContent(t, req, "one")
	wantFile(t, tree, "files/a b.txt", "added")
	if entries, _ := os.ReadDir(tree); len(entries) != 2 {
		t.Errorf("the directory holds %v", entries)
	}
	req.Limits.Packed = 5
	wantError(t, req, fault.TooLarge, "5 bytes")
}

func TestS3(t *testing.T) {
	moto := testenv.Moto(t)
	checkStore(t, moto)
	checkDirectory(t, moto, "s3-eu-west-1.amazonaws.com/mods/vpc")
	wantContent(t, request(t, "s3::"+moto.URL+"/mods/vpc", "AWS_ACCESS_KEY_ID=a", "AWS_SECRET_ACCESS_KEY=b"), "one")

	env := []string{"AWS_ENDPOINT_URL=" + moto.URL, "AWS_EC2_METADATA_DISABLED=true"}
	wantError(t, request(t, moto.Source("mods", awkwardKey), env...), "", "no AWS credentials")
	env = append(env, "AWS_WEB_IDENTITY_TOKEN_FILE="+tempFile(t, "token"),
		"AWS_ROLE_ARN=arn:aws:iam::123456789012:role/worker")
	wantContent(t, request(t, moto.Source("mods", awkwardKey), env...), "two")
}

// moto serves a bucket in any region and to any key, so a stub stands in here.
func TestS3ProfileAndBucketInAnotherRegion(t *testing.T) {
	data := tgzOf(t, "one")
	url, trust := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		switch signature := r.Header.Get("Authorization"); {
		case !strings.Contains(signature, "Credential=team-key/") || r.URL.Path != "/mods/a":
			w.WriteHeader(http.StatusForbidden)
		case !strings.Contains(signature, "/eu-south-2/"):
			w.Header().Set("X-Amz-Bucket-Region", "eu-south-2")
			w.WriteHeader(http.StatusMovedPermanently)
		default:
			_, _ = w.Write(data)
		}
	})
	req := request(
		t, "s3://mods/a", trust, "AWS_ENDPOINT_URL_S3="+url, "AWS_EC2_METADATA_DISABLED=true", "AWS_PROFILE=team",
		"AWS_SHARED_CREDENTIALS_FILE="+tempFile(t, "[team]\naws_access_key_id=team-key\naws_secret_access_key=hunter2\n"),
	)
	wantContent(t, req, "one")
	req.Env = append(req.Env, "AWS_ACCESS_KEY_ID=other", "AWS_SECRET_ACCESS_KEY=hunter2")
	wantError(t, req, "", "403")
}

func TestS3Options(t *testing.T) {
	public, paid := tgzOf(t, "public"), tgzOf(t, "paid")
	url, trust := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		signature := r.Header.Get("Authorization")
		switch {
		case r.URL.Path == "/open/m.tgz" && signature == "":
			_, _ = w.Write(public)
		case strings.Contains(signature, "team-key/") && strings.Contains(signature, "/moon-1/") &&
			r.Header.Get("X-Amz-Request-Payer") == "requester" && r.FormValue("versionId") == "7":
			_, _ = w.Write(paid)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
	wantContent(t, request(t, "s3::"+url+"/open/m.tgz", trust, "AWS_EC2_METADATA_DISABLED=true"), "public")
	wantContent(t, request(t, "s3::"+url+"/mods/m.tgz?region=moon-1&version=7&aws_profile=team&requester_pays=true", trust,
		"AWS_ACCESS_KEY_ID=other", "AWS_SECRET_ACCESS_KEY=other",
		"AWS_SHARED_CREDENTIALS_FILE="+tempFile(
			t, "[team]\naws_access_key_id=team-key\naws_secret_access_key=hunter2\n",
		)), "paid")
}

func TestGCS(t *testing.T) {
	store := testenv.FakeGCS(t)
	checkStore(t, store)
	checkDirectory(t, store, "gcs::https://www.googleapis.com/storage/v1/mods/vpc")
}

func TestGCSCredentials(t *testing.T) {
	data := tgzOf(t, "one")
	url, trust := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token" && r.FormValue("assertion") != "":
			_, _ = io.WriteString(w, `{"access_token": "granted", "expires_in": 3600}`)
		case r.Header.Get("Authorization") != "Bearer granted":
			w.WriteHeader(http.StatusUnauthorized)
		case r.FormValue("generation") == "7":
			_, _ = w.Write(data)
		default:
			_, _ = io.WriteString(w, `{"generation": "7"}`)
		}
	})
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	account := fmt.Sprintf(
		`{"type": "service_account", "client_email": "w@example.com", "token_uri": %q, "private_key": %q}`,
		url+"/token",
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
	)
	with := func(variable string) Request {
		return request(t, "gs://mods/a", trust, "STORAGE_EMULATOR_HOST="+url, variable)
	}
	wantContent(t, with("GOOGLE_OAUTH_ACCESS_TOKEN=granted"), "one")
	wantContent(t, with("GOOGLE_CREDENTIALS="+account), "one")
	wantContent(t, with("GOOGLE_APPLICATION_CREDENTIALS="+tempFile(t, account)), "one")
	wantError(t, with("GOOGLE_OAUTH_ACCESS_TOKEN=hunter2"), "", "401")
	wantError(t, with(`GOOGLE_CREDENTIALS={"private_key": "hunter2`), fault.Invalid, "GOOGLE_CREDENTIALS")
}

func TestAzure(t *testing.T) {
	azurite := testenv.Azurite(t)
	checkStore(t, azurite)

	host, _, _ := strings.Cut(strings.TrimPrefix(azurite.URL, "https://"), "/")
	with := func(env ...string) Request {
		return request(t, azurite.Source("mods", awkwardKey),
			append(
				env, "SSL_CERT_FILE="+azurite.CertFile, "AZURE_STORAGE_DOMAIN="+host,
				"AZURE_STORAGE_IS_LOCAL_EMULATOR=true",
			)...)
	}
	connection := func(account string) string {
		return "AZURE_STORAGE_CONNECTION_STRING=AccountName=" + account + ";AccountKey=" + azurite.Key + ";BlobEndpoint=" +
			azurite.URL
	}
	wantContent(t, with("AZURE_STORAGE_KEY="+azurite.Key, "ARM_ACCESS_KEY=b3RoZXI="), "two")
	wantContent(t, with("AZURE_STORAGE_SAS_TOKEN=?"+azurite.SAS()), "two")
	wantContent(t, with(connection(azurite.Account)), "two")
	wantContent(t, with(connection("other"), "ARM_ACCESS_KEY="+azurite.Key), "two")
	wantError(t, with("AZURE_STORAGE_SAS_TOKEN=sv=2019-12-12&sig=hunter2"), "", "403")
	wantError(t, with("AZURE_STORAGE_KEY=hunter2!"), fault.Invalid, "AZURE_STORAGE_KEY")
}

func TestAzureServicePrincipal(t *testing.T) {
	signsIn := func(r *http.Request) bool {
		proof := r.FormValue("client_secret") + r.FormValue("client_assertion")
		signedByCertificate := strings.Count(proof, ".") == 2
		return proof == "right" || signedByCertificate
	}
	data := tgzOf(t, "one")
	url, trust := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch tenant := "https://" + r.Host + "/tenant"; {
		case strings.HasSuffix(r.URL.Path, "/openid-configuration"):
			fmt.Fprintf(w, `{"issuer": %q, "authorization_endpoint": %q, "token_endpoint": %q}`,
				tenant+"/v2.0", tenant+"/authorize", tenant+"/token")
		case r.URL.Path == "/tenant/token" && signsIn(r):
			_, _ = io.WriteString(w, `{"access_token": "granted", "expires_in": 3600, "token_type": "Bearer"}`)
		case strings.HasPrefix(r.Header.Get("Authorization"), "SharedKey"):
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/acct/mods/a" && r.Header.Get("Authorization") == "Bearer granted":
			_, _ = w.Write(data)
		default:
			http.Error(w, `{"error": "invalid_client"}`, http.StatusBadRequest)
		}
	})
	with := func(variables ...string) Request {
		return request(t, "azblob://acct/mods/a", append(variables, trust, "ARM_TENANT_ID=tenant", "AZURE_CLIENT_ID=client",
			"AZURE_AUTHORITY_HOST="+url, "AZURE_STORAGE_DOMAIN="+strings.TrimPrefix(url, "https://"),
			// The sign-in library knows public hosts. A proxy that is not one keeps it from them.
			"HTTPS_PROXY="+url)...)
	}
	wantContent(t, with("ARM_CLIENT_SECRET=right"), "one")
	wantContent(t, with("AZURE_FEDERATED_TOKEN_FILE="+tempFile(t, "right\n")), "one")
	wantError(t, with("AZURE_CLIENT_SECRET=hunter2"), "", "invalid_client")
	wantContent(
		t,
		with("ARM_CLIENT_SECRET_FILE_PATH="+tempFile(t, "right\n"), "ARM_CLIENT_ID_FILE_PATH="+tempFile(t, "from-file\n")),
		"one",
	)
	wantContent(t, with("ARM_CLIENT_CERTIFICATE="+base64.StdEncoding.EncodeToString(clientCertificate(t))), "one")
	wantError(t, with("ARM_CLIENT_CERTIFICATE=hunter2!"), fault.Invalid, "ARM_CLIENT_CERTIFICATE")

	const stateAccountKey = "ARM_ACCESS_KEY=b3RoZXI="
	wantContent(t, with(stateAccountKey, "ARM_CLIENT_SECRET=right"), "one")
	wantError(t, with(stateAccountKey, "ARM_CLIENT_SECRET=hunter2"), "", "refused ARM_ACCESS_KEY")
}

func clientCertificate(t *testing.T) []byte {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	must(t, err)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})...)
}

func TestAzureClouds(t *testing.T) {
	for name, want := range map[string]azureCloud{
		"":             {"blob.core.windows.net", ""},
		"USGovernment": {"blob.core.usgovcloudapi.net", "https://login.microsoftonline.us/"},
		"china":        {"blob.core.chinacloudapi.cn", "https://login.chinacloudapi.cn/"},
	} {
		env := environment{"ARM_ENVIRONMENT": name, "ARM_SAS_TOKEN": "sig=s"}
		if got, err := azureCloudOf(env); err != nil || got != want {
			t.Errorf("%q is %v, %v", name, got, err)
		}
		object, err := azureBlob("acct", "mods/a", env, azcore.ClientOptions{})
		must(t, err)
		if !strings.HasPrefix(object.URL(), "https://acct."+want.blobDomain+"/") {
			t.Errorf("in %q the blob is at %s", name, object.URL())
		}
	}
	if _, err := azureCloudOf(environment{"ARM_ENVIRONMENT": "stack"}); !fault.Is(err, fault.Invalid) {
		t.Errorf("an unknown cloud gave %v", err)
	}
}
