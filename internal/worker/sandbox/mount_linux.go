package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// arrange gives this thread a mount namespace with the layout. Without a /tmp to mount, it does what it can.
func (l layout) arrange() error {
	err := unix.Unshare(unix.CLONE_NEWNS)
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
	}
	if err == nil {
		freeze(l.Frozen, l.Writable)
	}
	if l.Temp == "" {
		return nil
	}
	if err != nil {
		return fmt.Errorf("make a mount namespace: %w", err)
	}
	m := mounter{shells: map[string]int{}}
	defer m.close()
	for path, copied := range l.Copies {
		// ssh itself says if a file that it needs is not in order.
		if tree, err := m.clone(unix.AT_FDCWD, copied, false); err == nil {
			_ = attach(tree, unix.AT_FDCWD, path)
		}
	}
	if err := m.coverTemp(l); err != nil {
		return fmt.Errorf("mount /tmp: %w", err)
	}
	return nil
}

// freeze mounts paths read-only, unless they hold one that is to be written. That guards
// their modes, owners and times, which Landlock does not.
func freeze(paths, writable []string) {
	var frozen []string
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !withinAny(path, frozen) && !holdsAny(path, writable) &&
			unix.Mount(path, path, "", unix.MS_BIND|unix.MS_REC, "") == nil &&
			makeReadOnly(unix.AT_FDCWD, path, unix.AT_RECURSIVE) == nil {
			frozen = append(frozen, path)
		}
	}
}

func makeReadOnly(dir int, path string, flags uint) error {
	readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	if err := unix.MountSetattr(dir, path, flags|unix.AT_EMPTY_PATH, readOnly); err != nil {
		return fmt.Errorf("make a mount read-only: %w", err)
	}
	return nil
}

func attach(tree, dir int, path string) error {
	if err := unix.MoveMount(tree, "", dir, path, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("attach a mount at %s: %w", path, err)
	}
	return nil
}

// mounter builds a run's /tmp. The run's other programs can change that directory meanwhile,
// so it works by descriptors, and follows no link.
//
// Landlock gives a program the rights to its /tmp over all that is mounted below. So only what is granted
// is mounted, read-only unless it is to be written, and the way down to it is a read-only shell.
type mounter struct {
	// worker and own are the two /tmp directories.
	worker, own int
	// shells are the file systems that stand for directories at the top of the worker's /tmp, by name.
	shells map[string]int
	// kept are the paths that have been mounted.
	kept   []string
	opened []int
}

func (m *mounter) keepOpen(fd int, err error) (int, error) {
	if err == nil {
		m.opened = append(m.opened, fd)
	}
	return fd, err
}

func (m *mounter) close() {
	for _, fd := range m.opened {
		unix.Close(fd)
	}
}

func (m *mounter) open(dir int, path string) (int, error) {
	return m.keepOpen(unix.Openat2(dir, path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	}))
}

// clone returns a mount of a file or tree that is not yet attached anywhere.
func (m *mounter) clone(dir int, path string, writable bool) (int, error) {
	source, err := m.open(dir, path)
	if err != nil {
		return -1, err
	}
	tree, err := m.keepOpen(unix.OpenTree(
		source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE,
	))
	if err != nil || writable {
		return tree, err
	}
	return tree, makeReadOnly(tree, "", unix.AT_RECURSIVE)
}

func (m *mounter) coverTemp(l layout) (err error) {
	m.worker, err = m.open(unix.AT_FDCWD, systemTemp)
	if err != nil {
		return err
	}
	m.own, err = m.clone(unix.AT_FDCWD, l.Temp, true)
	if err != nil {
		return err
	}
	if err := attach(m.own, unix.AT_FDCWD, systemTemp); err != nil {
		return err
	}
	for _, kept := range l.Kept {
		// A path may have gone, or become a link, since it was granted.
		if err := m.keep(kept); err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ELOOP) {
			return fmt.Errorf("keep %s: %w", kept.Path, err)
		}
	}
	for link, target := range l.Links {
		dir, name, err := m.makeWay(link)
		if err == nil {
			err = unix.Symlinkat(target, dir, name)
		}
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("keep %s: %w", link, err)
		}
	}
	for _, shell := range m.shells {
		if err := makeReadOnly(shell, "", 0); err != nil {
			return err
		}
	}
	return nil
}

// keep mounts a part of the worker's /tmp at the same path in the run's.
func (m *mounter) keep(g grant) error {
	inTemp := strings.TrimPrefix(g.Path, systemTemp+"/")
	tree, err := m.clone(m.worker, inTemp, g.Writable)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(m.kept, func(above string) bool { return within(g.Path, above) }) {
		return attach(tree, m.own, inTemp)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(tree, &stat); err != nil {
		return fmt.Errorf("inspect a mount: %w", err)
	}
	dir, name, err := m.makeWay(g.Path)
	if err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		err = unix.Mkdirat(dir, name, 0o700)
	} else {
		err = unix.Mknodat(dir, name, unix.S_IFREG|0o600, 0)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("make the mount point %s: %w", name, err)
	}
	m.kept = append(m.kept, g.Path)
	return attach(tree, dir, name)
}

// makeWay makes the directories above a path in /tmp, and returns the path as a name in an open directory.
func (m *mounter) makeWay(path string) (dir int, name string, err error) {
	first, rest := splitTemp(path)
	if rest == "" {
		return m.own, first, nil
	}
	shell, err := m.shell(first)
	if err != nil {
		return -1, "", err
	}
	way := ""
	for step := range strings.SplitSeq(filepath.Dir(rest), "/") {
		way = filepath.Join(way, step)
		if err := unix.Mkdirat(shell, way, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
			return -1, "", fmt.Errorf("make the directory %s: %w", way, err)
		}
	}
	return shell, rest, nil
}

// shell returns the empty file system at a name in the run's /tmp, and mounts it first if need be.
func (m *mounter) shell(name string) (int, error) {
	if shell, ok := m.shells[name]; ok {
		return shell, nil
	}
	config, err := m.keepOpen(unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC))
	if err != nil {
		return -1, err
	}
	if err := errors.Join(unix.FsconfigSetString(config, "mode", "700"), unix.FsconfigCreate(config)); err != nil {
		return -1, err
	}
	shell, err := m.keepOpen(unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, 0))
	if err != nil {
		return -1, err
	}
	if err := unix.Mkdirat(m.own, name, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, fmt.Errorf("make the directory %s: %w", name, err)
	}
	m.shells[name] = shell
	return shell, attach(shell, m.own, name)
}
