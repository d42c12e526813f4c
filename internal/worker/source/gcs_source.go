package source

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
)

func fetchGCS(ctx context.Context, req Request, env environment, client *http.Client) (Result, error) {
	bucket, name := req.Address.Object()
	object, err := openGCS(ctx, gcsAPI(env), bucket, name, env, client)
	if err != nil {
		return Result{}, err
	}
	if req.Address.Directory {
		objects := object
		objects.url = strings.TrimSuffix(object.url, "/"+url.PathEscape(name))
		return downloadGCSDirectory(ctx, req, objects)
	}
	generation := req.Address.Version
	if generation == "" {
		generation, err = object.generation(ctx)
		if err != nil {
			return Result{}, err
		}
	}
	revision := "generation:" + generation
	if revision == req.Known {
		return Result{Revision: revision}, nil
	}
	// Naming the generation makes an overwrite meanwhile fail this fetch, not mislabel it.
	content, err := object.get(ctx, "alt=media&generation="+generation)
	if err != nil {
		return Result{}, err
	}
	defer content.Body.Close()
	return download(ctx, req, revision, content.ContentLength, content.Body)
}

// gcsPage is one page of a bucket's listing.
type gcsPage struct {
	Items []struct {
		Name       string `json:"name"`
		Generation string `json:"generation"`
		Size       int64  `json:"size,string"`
	} `json:"items"`
	NextPageToken string `json:"nextPageToken"`
}

// downloadGCSDirectory takes the collection of a bucket's objects, whose URL lists them.
func downloadGCSDirectory(ctx context.Context, req Request, objects gcsObject) (Result, error) {
	dir := newDirectory(req)
	query := url.Values{"prefix": {dir.prefix}, "fields": {"items(name,generation,size),nextPageToken"}}
	for more := true; more; {
		resp, err := objects.get(ctx, query.Encode())
		if err != nil {
			return Result{}, err
		}
		var page gcsPage
		err = decodeJSON(resp.Body, &page)
		resp.Body.Close()
		if err != nil {
			return Result{}, err
		}
		for _, item := range page.Items {
			if err := dir.add(item.Name, item.Generation, item.Size); err != nil {
				return Result{}, err
			}
		}
		query.Set("pageToken", page.NextPageToken)
		more = page.NextPageToken != ""
	}
	return dir.download(ctx, func(name, generation string) (io.ReadCloser, error) {
		object := objects
		object.url += "/" + url.PathEscape(name)
		// With alt=media first, get would ask for an object that is stored with gzip as it is stored.
		resp, err := object.get(ctx, "generation="+url.QueryEscape(generation)+"&alt=media")
		if err != nil {
			return nil, err
		}
		return resp.Body, nil
	})
}
