package source

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const mercurialSettings = "/etc/mercurial"

func fetchMercurial(ctx context.Context, req Request, env environment) (Result, error) {
	return withClient(ctx, "hg", req, env, func(ctx context.Context, hg *vcsClient) (Result, error) {
		if err := prepareMercurial(hg, req); err != nil {
			return Result{}, err
		}
		id, err := hg.run(ctx, "identify", "--template={id}", "--rev="+cmp.Or(req.Address.Ref, "default"), "--", hg.url)
		if err != nil {
			return Result{}, err
		}
		if id == req.Known {
			return Result{Revision: id}, nil
		}
		if _, err := hg.run(ctx, "clone", "--quiet", "--rev="+id, "--updaterev="+id, "--", hg.url, "."); err != nil {
			return Result{}, err
		}
		t, err := hg.workingTree()
		if err != nil {
			return Result{}, err
		}
		return req.store(ctx, Result{Revision: id}, t)
	})
}

func prepareMercurial(hg *vcsClient, req Request) error {
	hg.env["HGPLAIN"] = "1"
	hg.options = []string{"--noninteractive"}
	hg.box = hg.box.Reading(mercurialSettings)
	hg.lendRepository(req.Sandbox, hg.url)
	if command := hg.env["GIT_SSH_COMMAND"]; command != "" {
		hg.options = append(hg.options, "--config=ui.ssh="+command)
	}
	if bundle := hg.env["SSL_CERT_FILE"]; bundle != "" {
		hg.options = append(hg.options, "--config=web.cacerts="+bundle)
	}
	l, err := hg.webLogin(req.Credentials)
	if l == (login{}) {
		return err
	}
	// A file keeps the password out of the list of arguments. Naming it replaces hg's usual files, so they are named too.
	file := filepath.Join(hg.dir, "hgrc")
	usual := strings.Join([]string{
		mercurialSettings + "/hgrc", mercurialSettings + "/hgrc.d", hg.env.inHome(".hgrc"),
	}, ":")
	hg.env["HGRCPATH"] = cmp.Or(hg.env["HGRCPATH"], usual) + ":" + file
	auth := fmt.Sprintf("[auth]\nsource.prefix = %s/\nsource.username = %s\nsource.password = %s\n",
		l.origin, l.username, l.password)
	return os.WriteFile(file, []byte(auth), 0o600)
}
