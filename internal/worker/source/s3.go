package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// awsAnswer returns the response behind err, or nil if there was none.
func awsAnswer(err error) *smithyhttp.Response {
	if e, ok := errors.AsType[*awshttp.ResponseError](err); ok && e.Response != nil {
		return e.Response
	}
	return nil
}

// awsConfig hands env to the SDK setting by setting, because the SDK itself reads only the process's.
func awsConfig(ctx context.Context, env environment, client *http.Client) (aws.Config, error) {
	ours := client.Transport.(*http.Transport)
	options := config.LoadOptions{
		Region:              env.first("AWS_REGION", "AWS_DEFAULT_REGION"),
		DefaultRegion:       "us-east-1",
		SharedConfigProfile: env.first("AWS_PROFILE", "AWS_DEFAULT_PROFILE"),
		BaseEndpoint:        env["AWS_ENDPOINT_URL"],
		Logger:              logging.Nop{},
		// The SDK can add a CA bundle only to a client of its own kind.
		HTTPClient: awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.Proxy = ours.Proxy
			t.TLSClientConfig = ours.TLSClientConfig.Clone()
			t.ResponseHeaderTimeout = ours.ResponseHeaderTimeout
			t.DisableCompression = true
			t.DisableKeepAlives = true
		}),
	}
	if file := cmp.Or(env["AWS_CONFIG_FILE"], env.inHome(".aws/config")); file != "" {
		options.SharedConfigFiles = []string{file}
	}
	if file := cmp.Or(env["AWS_SHARED_CREDENTIALS_FILE"], env.inHome(".aws/credentials")); file != "" {
		options.SharedCredentialsFiles = []string{file}
	}
	if file := env["AWS_CA_BUNDLE"]; file != "" {
		bundle, err := os.ReadFile(file)
		if err != nil {
			return aws.Config{}, fmt.Errorf("read AWS_CA_BUNDLE: %w", err)
		}
		options.CustomCABundle = strings.NewReader(string(bundle))
	}
	if env.isTrue("AWS_EC2_METADATA_DISABLED") {
		options.EC2IMDSClientEnableState = imds.ClientDisabled
	}
	if id, secret := env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"]; id != "" && secret != "" {
		options.Credentials = credentials.NewStaticCredentialsProvider(id, secret, env["AWS_SESSION_TOKEN"])
	}
	cfg, err := config.LoadDefaultConfig(ctx, func(o *config.LoadOptions) error {
		*o = options
		return nil
	})
	if err != nil {
		return aws.Config{}, fmt.Errorf("load AWS settings: %w", err)
	}
	if file := env["AWS_WEB_IDENTITY_TOKEN_FILE"]; file != "" && options.Credentials == nil {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewWebIdentityRoleProvider(
			sts.NewFromConfig(cfg), env["AWS_ROLE_ARN"], stscreds.IdentityTokenFile(file),
			func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = env["AWS_ROLE_SESSION_NAME"] }))
	}
	return cfg, nil
}
