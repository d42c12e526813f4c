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
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

func fetchS3(ctx context.Context, req Request, env environment, client *http.Client) (Result, error) {
	cfg, err := awsConfig(ctx, env, client)
	if err != nil {
		return Result{}, fmt.Errorf("load AWS settings: %w", err)
	}
	// Asked first, so that a refusal by STS is not reported as one by S3.
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return Result{}, fmt.Errorf("no AWS credentials; give the worker a role, or set AWS_PROFILE or access keys: %w", err)
	}
	store := s3.NewFromConfig(cfg, func(o *s3.Options) {
		if endpoint := env.first("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"); endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
	})
	bucket, key := req.Address.Object()
	input := &s3.GetObjectInput{Bucket: &bucket, Key: &key}
	if etag, ok := knownETag(req); ok {
		input.IfNoneMatch = &etag
	}

	object, err := store.GetObject(ctx, input)
	if answer := awsAnswer(err); answer != nil && answer.StatusCode != http.StatusNotModified {
		// S3 names a bucket's region when it is asked in another.
		if region := answer.Header.Get("X-Amz-Bucket-Region"); region != "" && region != cfg.Region {
			object, err = store.GetObject(ctx, input, func(o *s3.Options) { o.Region = region })
		}
	}
	if answer := awsAnswer(err); answer != nil {
		if answer.StatusCode == http.StatusNotModified && input.IfNoneMatch != nil {
			return Result{Revision: req.Known}, nil
		}
		if e, ok := errors.AsType[smithy.APIError](err); ok {
			return Result{}, statusError(answer.StatusCode, e.ErrorCode())
		}
	}
	if err != nil {
		return Result{}, withoutURL(err)
	}
	defer object.Body.Close()
	return download(req, etagRevision(aws.ToString(object.ETag)), aws.ToInt64(object.ContentLength), object.Body)
}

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
			t.Proxy, t.TLSClientConfig, t.ResponseHeaderTimeout = ours.Proxy, ours.TLSClientConfig.Clone(), ours.ResponseHeaderTimeout
			t.DisableCompression, t.DisableKeepAlives = true, true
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
	if file := env["AWS_WEB_IDENTITY_TOKEN_FILE"]; err == nil && file != "" && options.Credentials == nil {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewWebIdentityRoleProvider(
			sts.NewFromConfig(cfg), env["AWS_ROLE_ARN"], stscreds.IdentityTokenFile(file),
			func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = env["AWS_ROLE_SESSION_NAME"] }))
	}
	return cfg, err
}
