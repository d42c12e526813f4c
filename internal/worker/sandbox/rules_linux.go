package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

type rights uint64

const (
	everything rights = landlock.AccessFSResolveUnix<<1 - 1
	connecting rights = landlock.AccessFSResolveUnix
	reading    rights = landlock.AccessFSReadFile | landlock.AccessFSReadDir | landlock.AccessFSExecute
	writing           = everything &^ (landlock.AccessFSMakeChar | landlock.AccessFSMakeBlock)
	// onFiles are the rights that can be given to what is not a directory.
	onFiles rights = landlock.AccessFSReadFile | landlock.AccessFSWriteFile | landlock.AccessFSExecute |
		landlock.AccessFSTruncate | landlock.AccessFSIoctlDev | landlock.AccessFSResolveUnix
)

// ruleset is a Landlock ruleset in the making.
type ruleset struct {
	fd int
	// file owns fd.
	file    *os.File
	handled rights
	// private and writable are free of symlinks.
	private, writable []string
	// granted is all that has been given, and links are the symlinks in directories that could not be given whole.
	granted []grant
	links   []string
	err     error
}

// newRuleset returns rules that allow no file. network is the uses of TCP to forbid, where the kernel can.
func newRuleset(support Support, network uint64) (*ruleset, error) {
	if !support.Usable() {
		return nil, errors.New("this system has no Landlock")
	}
	r := &ruleset{handled: everything}
	for since, right := range map[Support]rights{
		withTruncate: landlock.AccessFSTruncate,
		withIoctl:    landlock.AccessFSIoctlDev,
		withSockets:  connecting,
	} {
		if support < since {
			r.handled &^= right
		}
	}
	attr := landlock.RulesetAttr{HandledAccessFS: uint64(r.handled)}
	if support >= withTCP {
		attr.HandledAccessNet = network
	}
	if support >= withSignals {
		attr.Scoped = landlock.ScopeSignal | landlock.ScopeAbstractUnixSocket
	}
	r.fd, r.err = landlock.LandlockCreateRuleset(&attr, 0)
	if r.err != nil {
		return nil, r.err
	}
	r.file = os.NewFile(uintptr(r.fd), "ruleset")
	return r, nil
}

// ruleset returns the box's rules. Paths are looked up afresh, since files come and go.
func (b *Box) ruleset(support Support) (*ruleset, error) {
	r, err := newRuleset(support, 0)
	if err != nil {
		return nil, err
	}
	r.private = existing(b.policy.Private)
	r.writable = b.policy.Write
	r.allow(reading, slices.Concat(strings.Fields(systemPaths), b.policy.Shared, b.lent)...)
	r.allow(reading|connecting, b.policy.Read...)
	r.allow(connecting, strings.Fields(systemSockets)...)
	r.allow(writing, slices.Concat(strings.Fields(systemDevices), b.policy.Write, b.own)...)
	if b.scratch.ownTemp() {
		// At /tmp this directory is no longer below the one that holds it. The run may have put a link in its place.
		temp := filepath.Join(b.scratch.dir, tempDir)
		if fd, err := unix.Open(temp, unix.O_PATH|unix.O_NOFOLLOW|unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err == nil {
			r.add(writing, fd, temp)
			unix.Close(fd)
		}
	}
	if r.err != nil {
		r.file.Close()
		return nil, r.err
	}
	return r, nil
}

// allow gives rights over the paths that exist.
func (r *ruleset) allow(given rights, paths ...string) {
	for _, path := range paths {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		// Ask the descriptor which file it is. Resolving the path again could follow a link that has changed since.
		found, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
		switch {
		case err != nil:
			r.err = err
		case found != path && withinAny(path, r.writable) && (given == writing || withinAny(found, r.private)):
			// A run may have put that link there.
		default:
			r.add(given, fd, found)
		}
		unix.Close(fd)
	}
}

// add gives rights over an open file or directory, less whatever is private in it.
func (r *ruleset) add(given rights, fd int, path string) {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || slices.Contains(r.private, path) {
		return
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		r.links = append(r.links, path)
		return
	}
	if holdsAny(path, r.private) {
		entries, _ := os.ReadDir(path) // What cannot be listed stays closed.
		for _, e := range entries {
			if child, err := unix.Openat(fd, e.Name(), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
				r.add(given, child, filepath.Join(path, e.Name()))
				unix.Close(child)
			}
		}
		return
	}
	r.granted = append(r.granted, grant{Path: path, Writable: given == writing})
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		given &= onFiles
	}
	given &= r.handled
	if given == 0 {
		return
	}
	err := landlock.LandlockAddPathBeneathRule(
		r.fd, &landlock.PathBeneathAttr{AllowedAccess: uint64(given), ParentFd: fd}, 0,
	)
	// Pipes and the like take no rule, and need none.
	if err != nil && !errors.Is(err, unix.EBADFD) {
		r.err = fmt.Errorf("allow %s: %w", path, err)
	}
}
