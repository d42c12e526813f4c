//go:build unix

package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
)

// prepareAWS starts moto, and puts the example's module in it.
func (d *demo) prepareAWS(ctx context.Context) (demoExample, error) {
	endpoint, err := d.startMoto(ctx)
	if err != nil {
		return demoExample{}, err
	}
	d.env = append(d.env,
		"AWS_ENDPOINT_URL="+endpoint, "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=demo", "AWS_SECRET_ACCESS_KEY=demo",
		"AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
	)
	d.stacks = []string{"storage"}
	file := d.path("aws", "stack.yaml")
	var tarball bytes.Buffer
	err = errors.Join(
		d.copyExample("aws"),
		replaceInFile(file, "http://127.0.0.1:5000", endpoint),
		archive.Pack(&tarball, d.path("aws", "bucket"), archive.PackOptions{}),
		putInMoto(ctx, endpoint+"/states", nil),
		putInMoto(ctx, endpoint+"/modules", nil),
		putInMoto(ctx, endpoint+"/modules/bucket.tar.gz", tarball.Bytes()),
	)
	return demoExample{file: file, tips: []demoTip{
		{
			"Look around",
			[]string{"furrow list workspaces", "furrow get workspace bucket", "furrow graph", "furrow logs report"},
		},
		{"List the bucket's objects", []string{"curl " + endpoint + `/"$(furrow output bucket name --raw)"`}},
		{"Check for drift", []string{"furrow sync bucket"}},
	}}, err
}

// startMoto returns moto's URL.
func (d *demo) startMoto(ctx context.Context) (string, error) {
	program, err := exec.LookPath("moto_server")
	if err != nil {
		return "", fault.New(fault.Invalid,
			"moto_server is not on PATH; install moto[server] with pip, or run `make demo-aws` in Furrow's source")
	}
	address, err := freeAddress("127.0.0.1:0")
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(address)
	d.say("Starting moto, a stand-in for AWS, at http://%s.", address)
	d.service, err = d.start("moto", program, "-H", host, "-p", port)
	if err != nil {
		return "", err
	}
	return "http://" + address, d.service.awaitReady(ctx, func() bool { return listens(address) })
}

// putInMoto makes a bucket or an object. Moto checks no signature, but takes a request with none for anonymous.
func putInMoto(ctx context.Context, url string, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, url, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("build the request to moto: %w", err)
	}
	req.Header.Set("Authorization",
		"AWS4-HMAC-SHA256 Credential=demo/20260101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0")
	req.Header.Set("Content-Type", "application/octet-stream")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("PUT %s: moto answered %s", url, resp.Status)
	}
	return nil
}
