package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
)

// gitRepository is a bare repository, whose default branch is main.
type gitRepository struct {
	shell
	commits int
}

func (l *lab) newRepository() *gitRepository {
	repo := &gitRepository{shell: l.shell(l.env)}
	repo.run("git", "init", "--quiet", "--bare", "--initial-branch=main")
	return repo
}

func (r *gitRepository) url() string { return "file://" + r.dir }

// commit adds to main a commit of the files that fill puts, and returns its ID.
func (r *gitRepository) commit(fill func(put func(name string, content []byte))) string {
	return r.commitTo("main", fill)
}

// commitTo points a branch at such a commit on top of main. It streams the files, as they may be many.
func (r *gitRepository) commitTo(branch string, fill func(put func(name string, content []byte))) string {
	cmd := r.command("git", "fast-import", "--quiet")
	cmd.Stderr = os.Stderr
	pipe := must(cmd.StdinPipe())
	check(cmd.Start())
	stream := bufio.NewWriter(pipe)
	fmt.Fprintln(stream, "commit refs/heads/"+branch)
	fmt.Fprintf(stream, "committer bench <bench@example.com> %d +0000\ndata 6\nChange\n", r.commits)
	if r.commits > 0 {
		fmt.Fprintln(stream, "from refs/heads/main^0")
	}
	r.commits++
	fill(func(name string, content []byte) {
		fmt.Fprintf(stream, "M 100644 inline %s\ndata %d\n%s\n", name, len(content), content)
	})
	check(stream.Flush())
	check(pipe.Close())
	check(cmd.Wait())
	return r.run("git", "rev-parse", branch)[:40]
}

// putFiller adds files that no root reads, and that do not compress.
func putFiller(put func(name string, content []byte), megabytes int) {
	const fileSize, filesInDirectory = 10_000, 50
	random := rand.NewChaCha8([32]byte{})
	content := make([]byte, fileSize)
	for i := range megabytes * 1e6 / fileSize {
		must(io.ReadFull(random, content))
		put(fmt.Sprintf("assets/%d/%d.bin", i/filesInDirectory, i), content)
	}
}
