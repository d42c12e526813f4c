package sandbox

import (
	"os"
	"testing"
)

func TestAVariableOpensNothingOfFurrowsOwn(t *testing.T) {
	closed := []string{
		"data/key", "data/furrow.db", "data/furrow.db-wal", "data/env", "data/worker/spool/job/state", "work/ws/main.tf",
		"tools/furrow-data/key", "tools/furrow-data/server.lock", "tools/token.txt", "tools/furrow-1000/ws/main.tf",
		"other/furrow.db", "other/server.lock", "home/notes",
	}
	open := []string{"data/aws-credentials", "tools/program", "certs/ca.pem"}
	at := scene(t, append(closed, open...)...)
	must(t, os.WriteFile(at("tools/token.txt"), []byte("worker-token\n"), 0o600))
	for link, target := range map[string]string{"spool": at("data/worker/spool"), "root": "/", "house": at("home")} {
		must(t, os.Symlink(target, at(link)))
	}
	environ := []string{"PATH=" + at("tools") + ":/tmp:/var/tmp:/proc/self/root"}
	for _, name := range []string{
		"data", "data/key", "data/furrow.db", "data/furrow.db-wal", "data/env", "data/worker", "data/aws-credentials",
		"work/ws", "other/furrow.db", "spool", "root", "house", "certs",
	} {
		environ = append(environ, "AWS_SETTING="+at(name))
	}
	own := map[string]string{"HOME": at("home"), "FURROW_TOKEN": "worker-token"}
	options := Options{Private: []string{at("data"), at("work")}, Runs: []string{at("work")}}
	p, err := NewPolicy(options, nil, environ, func(name string) string { return own[name] })
	must(t, err)
	for _, name := range closed {
		if canRead(p.Box(), at(name)) {
			t.Errorf("a run can read %s", name)
		}
	}
	for _, name := range open {
		if !canRead(p.Box(), at(name)) {
			t.Errorf("a run cannot read %s", name)
		}
	}
}
