package tree

// ChangeKind says what has happened at a path.
type ChangeKind string

// The kinds of change.
const (
	Added    ChangeKind = "added"
	Removed  ChangeKind = "removed"
	Modified ChangeKind = "modified"
)

// Change is one difference between two trees.
type Change struct {
	Path string     `json:"path"`
	Kind ChangeKind `json:"kind"`
	// Entry is what is at the path now, or what was there if it has been removed. It is not stored.
	Entry Entry `json:"-"`
}

// Diff returns the changes that turn one tree into another, in an order in which they can be made.
// It loads no directory that the trees have in common.
//
// A directory that is added comes before its entries, and one that is removed after them. A directory is modified
// only if its permissions are. What changes between file, link and directory is removed and then added.
func Diff(from, to Tree) ([]Change, error) {
	before, err := from.Top()
	if err != nil {
		return nil, err
	}
	after, err := to.Top()
	if err != nil {
		return nil, err
	}
	d := differ{from: from, to: to}
	if err := d.directories("", before, after); err != nil {
		return nil, err
	}
	return d.changes, nil
}

type differ struct {
	from, to Tree
	changes  []Change
}

// directories compares two directories. The zero Entry stands for one that is absent.
func (d *differ) directories(prefix string, before, after Entry) error {
	if before.Digest == after.Digest {
		return nil
	}
	old, err := d.from.List(before)
	if err != nil {
		return err
	}
	now, err := d.to.List(after)
	if err != nil {
		return err
	}
	for len(old)+len(now) > 0 {
		switch {
		case len(now) == 0 || len(old) > 0 && old[0].Name < now[0].Name:
			err = d.remove(prefix+old[0].Name, old[0])
			old = old[1:]
		case len(old) == 0 || now[0].Name < old[0].Name:
			err = d.add(prefix+now[0].Name, now[0])
			now = now[1:]
		default:
			err = d.compare(prefix, old[0], now[0])
			old, now = old[1:], now[1:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *differ) compare(prefix string, before, after Entry) error {
	if before == after {
		return nil
	}
	name := prefix + after.Name
	if before.Kind != after.Kind && (!before.Kind.IsFile() || !after.Kind.IsFile()) {
		if err := d.remove(name, before); err != nil {
			return err
		}
		return d.add(name, after)
	}
	if after.Kind != Directory || before.Mode != after.Mode {
		d.changes = append(d.changes, Change{Path: name, Kind: Modified, Entry: after})
	}
	if after.Kind != Directory {
		return nil
	}
	return d.directories(name+"/", before, after)
}

func (d *differ) add(name string, e Entry) error {
	d.changes = append(d.changes, Change{Path: name, Kind: Added, Entry: e})
	if e.Kind != Directory {
		return nil
	}
	return d.directories(name+"/", Entry{}, e)
}

func (d *differ) remove(name string, e Entry) error {
	if e.Kind == Directory {
		if err := d.directories(name+"/", e, Entry{}); err != nil {
			return err
		}
	}
	d.changes = append(d.changes, Change{Path: name, Kind: Removed, Entry: e})
	return nil
}
