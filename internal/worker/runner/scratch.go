package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"furrow/internal/archive"
	"furrow/internal/protocol"
	"furrow/internal/terraform/tfmodule"
	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/workdir"
)

const (
	// scratchFile, in a plan's archive, holds what the plan left in its home and its temporary files.
	scratchFile = "scratch.tar.gz"
	// ownHomeFile is there too if the plan had a home of its own.
	ownHomeFile = "own-home"
	// largestScratch is the size past which a plan's caches are not sent to its apply.
	largestScratch = 64 << 20
	// refreshInterval is how soon a run sees a credential file that has been renewed in the worker's home.
	refreshInterval = time.Second
)

// jobScratch is a job's scratch space.
type jobScratch struct {
	once  sync.Once
	space *sandbox.Scratch
	// stopRefresh is set while the worker's credentials are being followed.
	stopRefresh func()
}

// scratchSpace is nil if runs are not confined. After a runner's death, it is what that runner left.
func (j *engineSession) scratchSpace() *sandbox.Scratch {
	j.scratch.once.Do(func() {
		fresh := j.scratch.stopRefresh != nil
		j.scratch.space = j.spool.Settings.Sandbox.Scratch(j.progress.Temp, fresh || sandbox.HasHome(j.progress.Temp))
	})
	return j.scratch.space
}

// box is the sandbox of all that the job starts.
func (j *engineSession) box() *sandbox.Box { return j.scratchSpace().Box(string(j.progress.Work)) }

// openScratch makes the job's scratch space, and keeps the credentials in it current until cleanUp.
func (j *engineSession) openScratch() (err error) {
	j.progress.Temp, err = j.progress.Work.MakeTemp()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var refreshing sync.WaitGroup
	j.scratch.stopRefresh = func() {
		cancel()
		refreshing.Wait()
	}
	space := j.scratchSpace()
	refreshing.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(refreshInterval):
				_ = space.Refresh() // The next start of a program reports what lasts.
			}
		}
	})
	return j.saveProgress()
}

// settleHome leaves the worker's home to a workspace whose state holds a path there that pathexpand
// may have made. With any other home, its plan would change or replace those resources.
func (j *planJob) settleHome() error {
	space := j.scratchSpace()
	if space == nil {
		return nil
	}
	home := filepath.Clean(j.spool.Settings.Sandbox.Home)
	if !filepath.IsAbs(home) || home == "/" {
		return nil
	}
	state := j.initCache.pulled
	if prior, err := j.files().ReadFile(j.progress.Work.Path(priorFile)); err == nil {
		state = prior
	}
	if !bytes.Contains(state, []byte(home)) {
		return nil
	}
	inHome := regexp.MustCompile(`[^\w/.-]` + regexp.QuoteMeta(home) + `[/"]`)
	if !inHome.Match(state) || !j.callsPathexpand() {
		return nil
	}
	j.say("The state holds a path in %s and the configuration calls pathexpand, so this run keeps the worker's home, "+
		"which is read-only.", home)
	return space.LeaveHome()
}

// callsPathexpand looks only in the modules that the plan uses.
// What cannot be read here, the engine cannot read either.
func (j *planJob) callsPathexpand() bool {
	tree := j.progress.Work.Path(workdir.Tree)
	confined, err := os.OpenRoot(tree)
	if err != nil {
		return false
	}
	defer confined.Close()
	root, _ := filepath.Rel(tree, j.progress.Root)
	for _, dir := range tfmodule.InstalledDirs(confined.FS(), root) {
		for _, name := range (diskTree{confined}).Names(dir) {
			if !tfmodule.IsConfiguration(name) {
				continue
			}
			content, _ := j.files().ReadFile(filepath.Join(tree, dir, name))
			if bytes.Contains(content, []byte("pathexpand")) {
				return true
			}
		}
	}
	return false
}

// packScratch puts into the work directory what the plan has left for its apply, without credentials.
func (j *planJob) packScratch() error {
	packed, err := j.packedScratch(false)
	if err != nil && !errors.Is(err, errPlanTooLarge) {
		// A tunnel that the plan has opened may have written to its log meanwhile.
		packed, err = j.packedScratch(false)
	}
	if errors.Is(err, errPlanTooLarge) {
		j.say("The caches in the plan's home are not kept for the apply.")
		packed, err = j.packedScratch(true)
	}
	if err != nil {
		return fmt.Errorf("pack its home and temporary files: %w", err)
	}
	if sandbox.HasHome(j.progress.Temp) {
		if err := j.files().WriteFile(j.progress.Work.Path(ownHomeFile), nil, 0o600); err != nil {
			return err
		}
	}
	return j.files().WriteFile(j.progress.Work.Path(scratchFile), packed, 0o600)
}

func (j *planJob) packedScratch(withoutCaches bool) ([]byte, error) {
	space := j.scratchSpace()
	skip := func(name string, _ fs.DirEntry) bool {
		return space.Withholds(name) || withoutCaches && sandbox.IsCache(name)
	}
	limit := largestScratch
	if withoutCaches {
		limit = protocol.MaxArtifact
	}
	return pack(j.ctx, j.progress.Temp, archive.PackOptions{Skip: skip, OutsideLinks: true}, limit)
}

// restoreScratch gives an apply the home and the temporary files of its plan. It must follow init,
// which would take a provider that the plan has put in its home for one of the worker's.
func (j *applyJob) restoreScratch() error {
	packed, err := j.files().ReadFile(j.progress.Work.Path(scratchFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if packed != nil {
		limits := archive.Limits{Packed: math.MaxInt64, Unpacked: math.MaxInt64, Entries: math.MaxInt}
		source := interruptibleReader{j.ctx, bytes.NewReader(packed)}
		err := archive.Unpack(source, j.progress.Temp, archive.UnpackOptions{Limits: limits, OutsideLinks: true})
		if err != nil {
			return fmt.Errorf("restore the plan's home and temporary files: %w", err)
		}
	}
	// The engine evaluates pathexpand again, and refuses a value that is not the plan's.
	if _, err := os.Lstat(j.progress.Work.Path(ownHomeFile)); err == nil {
		return nil
	}
	return j.scratchSpace().LeaveHome()
}
