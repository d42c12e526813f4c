package source

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

var (
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)
	// The account becomes part of a host name that is sent credentials.
	azureAccount = regexp.MustCompile(`^[a-z0-9]{3,24}$`)
	// awsHost captures the bucket and the region, if they are in the name.
	awsHost = regexp.MustCompile(
		`^(?:([\w.-]+)\.)?s3(?:\.dualstack)?(?:[.-]([a-z]+(?:-[a-z]+)+-\d+)|-external-1)?\.amazonaws\.com(?:\.cn)?$`,
	)
	regionName = regexp.MustCompile(`^[\w-]*$`)
	gcsPath    = regexp.MustCompile(`^/storage/[^/]+/(.+)$`)
)

func withScheme(origin string) string {
	if strings.Contains(origin, "://") {
		return origin
	}
	return "https://" + origin
}

// parseS3URL reads the engines' form: an address at AWS, or ENDPOINT/BUCKET/KEY at a compatible service.
func parseS3URL(origin string, o options) (Address, error) {
	u, err := parseWebURL(withScheme(origin))
	if err != nil {
		return Address{}, err
	}
	if u.User != nil {
		return Address{}, hasCredential()
	}
	a := Address{Kind: S3}
	object := strings.TrimPrefix(u.Path, "/")
	if m := awsHost.FindStringSubmatch(u.Host); m == nil {
		a.Bucket.Endpoint = u.Scheme + "://" + u.Host
	} else {
		a.Bucket.Region = m[2]
		object = strings.TrimPrefix(m[1]+"/"+object, "/")
	}
	a.URL = "s3://" + object
	a.Directory = !o.namesArchive(object)
	return parseObject(a, o)
}

// parseGCSURL reads the engines' form, www.googleapis.com/storage/v1/BUCKET/OBJECT[#GENERATION].
func parseGCSURL(origin string, o options) (Address, error) {
	u, err := parseWebURL(withScheme(origin))
	if err != nil {
		return Address{}, err
	}
	m := gcsPath.FindStringSubmatch(u.Path)
	if m == nil || u.User != nil || !strings.HasSuffix(u.Host, ".googleapis.com") {
		return Address{}, invalid("is not a GCS address; write gcs::https://www.googleapis.com/storage/v1/BUCKET/OBJECT")
	}
	return parseObject(Address{Kind: GCS, URL: "gs://" + m[1], Version: u.Fragment, Directory: !o.namesArchive(m[1])}, o)
}

// parseObject checks an address in a cloud store, and adds its options.
func parseObject(a Address, o options) (Address, error) {
	if trimmed, isPrefix := strings.CutSuffix(a.URL, "/"); isPrefix {
		a.URL = trimmed
		a.Directory = true
	}
	a, err := withArchiveOptions(a, o)
	if err != nil {
		return Address{}, err
	}
	if err := checkObject(a); err != nil {
		return Address{}, err
	}
	a.Version = cmp.Or(o.Get("version"), a.Version)
	if a.Directory && a.Version != "" {
		return Address{}, invalid("has a version, but names no archive; remove the version, or add archive=FORMAT")
	}
	switch a.Kind {
	case S3:
		a.Bucket, err = parseBucketOptions(a.Bucket, o)
		return a, err
	case GCS:
		if strings.Trim(a.Version, "0123456789") != "" {
			return Address{}, invalid("has a generation that is not a number; correct it")
		}
		return a, o.only("a GCS source", "version", "archive", "checksum")
	}
	return a, o.only("an Azure source", "archive", "checksum")
}

func parseBucketOptions(b BucketOptions, o options) (BucketOptions, error) {
	if err := o.only(
		"an S3 source", "version", "region", "endpoint", "aws_profile", "requester_pays", "archive", "checksum",
	); err != nil {
		return b, err
	}
	b.Region = cmp.Or(b.Region, o.Get("region"))
	b.Endpoint = cmp.Or(o.Get("endpoint"), b.Endpoint)
	b.Profile = o.Get("aws_profile")
	if !regionName.MatchString(b.Region) {
		return b, invalid("has a malformed region; write one such as eu-west-1")
	}
	if b.Endpoint != "" {
		u, err := parseWebURL(b.Endpoint)
		if err != nil {
			return b, err
		}
		if u.User != nil || u.RawQuery != "" {
			return b, hasCredential()
		}
	}
	var err error
	b.RequesterPays, err = strconv.ParseBool(cmp.Or(o.Get("requester_pays"), "false"))
	if err != nil {
		return b, invalid("has a requester_pays that is neither true nor false; correct it")
	}
	return b, nil
}

func checkObject(a Address) error {
	bucket, key := a.Object()
	if strings.Contains(bucket, "@") {
		return hasCredential()
	}
	valid := bucketName.MatchString(bucket) && (key != "" || a.Directory)
	form := "s3://bucket/key"
	switch a.Kind {
	case GCS:
		form = "gs://bucket/object"
	case Azure:
		form = "azblob://account/container/blob"
		container, blob, _ := strings.Cut(key, "/")
		valid = valid && azureAccount.MatchString(bucket) && container != "" && blob != "" && !a.Directory
	}
	if !valid {
		return invalid("does not name an archive; write %s", form)
	}
	return nil
}
