package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"furrow/internal/core/source"
)

func fetchS3(ctx context.Context, req Request, env environment, client *http.Client) (Result, error) {
	env = withBucketOptions(env, req.Address.Bucket)
	cfg, err := awsConfig(ctx, env, client)
	if err != nil {
		return Result{}, err
	}
	// Asked first, so that a refusal by STS is not reported as one by S3. A public bucket needs none.
	_, noCredentials := cfg.Credentials.Retrieve(ctx)
	if noCredentials != nil {
		cfg.Credentials = aws.AnonymousCredentials{}
	}
	result, err := downloadFromS3(ctx, req, env, cfg)
	if answer := awsAnswer(err); answer != nil {
		// S3 names a bucket's region when it is asked in another.
		if region := answer.Header.Get("X-Amz-Bucket-Region"); region != "" && region != cfg.Region {
			cfg.Region = region
			result, err = downloadFromS3(ctx, req, env, cfg)
		}
	}
	answer := awsAnswer(err)
	refusal, refused := errors.AsType[smithy.APIError](err)
	switch {
	case answer != nil && noCredentials != nil:
		return Result{}, fmt.Errorf("no AWS credentials; give the worker a role, or set AWS_PROFILE or access keys: %w",
			noCredentials)
	case answer != nil && refused:
		return Result{}, statusError(answer.StatusCode, refusal.ErrorCode())
	}
	return result, withoutURL(err)
}

func withBucketOptions(env environment, options source.BucketOptions) environment {
	env = maps.Clone(env)
	env["AWS_REGION"] = cmp.Or(options.Region, env["AWS_REGION"])
	env["AWS_ENDPOINT_URL_S3"] = cmp.Or(options.Endpoint, env["AWS_ENDPOINT_URL_S3"])
	if options.Profile != "" {
		env["AWS_PROFILE"] = options.Profile
		// These would win over the profile.
		delete(env, "AWS_ACCESS_KEY_ID")
		delete(env, "AWS_WEB_IDENTITY_TOKEN_FILE")
	}
	return env
}

func downloadFromS3(ctx context.Context, req Request, env environment, cfg aws.Config) (Result, error) {
	store := s3.NewFromConfig(cfg, func(o *s3.Options) {
		if endpoint := env.first("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"); endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
	})
	bucket, key := req.Address.Object()
	input := s3.GetObjectInput{Bucket: &bucket, Key: &key}
	if req.Address.Bucket.RequesterPays {
		input.RequestPayer = types.RequestPayerRequester
	}
	if req.Address.Directory {
		return downloadS3Directory(ctx, req, store, input)
	}
	if req.Address.Version != "" {
		input.VersionId = &req.Address.Version
	}
	if etag, ok := knownETag(req); ok {
		input.IfNoneMatch = &etag
	}
	object, err := store.GetObject(ctx, &input)
	if answer := awsAnswer(err); answer != nil && answer.StatusCode == http.StatusNotModified && input.IfNoneMatch != nil {
		return Result{Revision: req.Known}, nil
	}
	if err != nil {
		return Result{}, fmt.Errorf("download the object: %w", err)
	}
	defer object.Body.Close()
	return download(ctx, req, etagRevision(aws.ToString(object.ETag)), aws.ToInt64(object.ContentLength), object.Body)
}

func downloadS3Directory(ctx context.Context, req Request, store *s3.Client, input s3.GetObjectInput) (Result, error) {
	dir := newDirectory(req)
	pages := s3.NewListObjectsV2Paginator(store, &s3.ListObjectsV2Input{
		Bucket:       input.Bucket,
		Prefix:       &dir.prefix,
		RequestPayer: input.RequestPayer,
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return Result{}, fmt.Errorf("list the objects: %w", err)
		}
		for _, listed := range page.Contents {
			if err := dir.add(aws.ToString(listed.Key), aws.ToString(listed.ETag), aws.ToInt64(listed.Size)); err != nil {
				return Result{}, err
			}
		}
	}
	return dir.download(ctx, func(key, etag string) (io.ReadCloser, error) {
		input.Key = &key
		input.IfMatch = &etag
		object, err := store.GetObject(ctx, &input)
		if err != nil {
			return nil, fmt.Errorf("request the object: %w", err)
		}
		return object.Body, nil
	})
}
