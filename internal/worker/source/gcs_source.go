package source

import (
	"context"
	"net/http"
)

func fetchGCS(ctx context.Context, req Request, env environment, client *http.Client) (Result, error) {
	bucket, name := req.Address.Object()
	object, err := openGCS(ctx, gcsAPI(env), bucket, name, env, client)
	if err != nil {
		return Result{}, err
	}
	generation, err := object.generation(ctx)
	if err != nil {
		return Result{}, err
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
	return download(req, revision, content.ContentLength, content.Body)
}
