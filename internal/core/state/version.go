package state

import (
	"cmp"
	"crypto/md5"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
)

// Version is one stored state file. Versions are never changed once they are whole.
type Version struct {
	ID          string `json:"id"`
	WorkspaceID string `json:"workspaceID"`
	// Pending is true between a version's announcement and its upload.
	Pending bool   `json:"pending,omitempty"`
	Serial  int64  `json:"serial"`
	Lineage string `json:"lineage"`
	MD5     string `json:"md5"`
	// AnnouncedSerial is what a client called the version, if that is not the serial in its file.
	AnnouncedSerial *int64 `json:"announcedSerial,omitempty"`
	// Force waives the checks of lineage and serial.
	Force bool `json:"force,omitempty"`
	// Presumed says that the server inferred Force, since the stock CLIs never send that field.
	Presumed      bool      `json:"presumed,omitempty"`
	EngineVersion string    `json:"engineVersion,omitempty"`
	Resources     int       `json:"resources"`
	Size          int       `json:"size"`
	RunID         string    `json:"runID,omitempty"`
	CreatedBy     string    `json:"createdBy,omitempty"`
	CreatorID     string    `json:"creatorID,omitempty"`
	CreatedAt     time.Time `json:"createdAt"`
	// SetAside says that the version was kept without ever being current, so it may be the only record of a resource.
	// The field is stored even when false, because its absence identifies a version that schema 9 wrote.
	SetAside bool `json:"setAside"`
	// Note tells people what is unusual about the version, such as why it never became current.
	Note string `json:"note,omitempty"`
}

// PutAside marks a version that is kept, but is not to become current.
func (v *Version) PutAside(why string) {
	v.SetAside = true
	v.Note = "not current: " + why
}

// schema9SetAside begins the note of a version that schema 9 set aside. Such a version has no other sign of that.
const schema9SetAside = "not current"

// UnmarshalJSON reads the stored format.
func (v *Version) UnmarshalJSON(data []byte) error {
	type plainVersion Version
	var stored struct {
		plainVersion
		SetAside *bool `json:"setAside"`
	}
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("decode a state version: %w", err)
	}
	*v = Version(stored.plainVersion)
	if stored.SetAside != nil {
		v.SetAside = *stored.SetAside
	} else {
		v.SetAside = strings.HasPrefix(v.Note, schema9SetAside)
	}
	return nil
}

// Checksum returns the MD5 by which the protocol identifies a state file.
func Checksum(raw []byte) string {
	sum := md5.Sum(raw)
	return hex.EncodeToString(sum[:])
}

// Describe fills the version in from its file.
func (v *Version) Describe(raw []byte, s Summary) {
	v.Pending = false
	v.Serial = s.Serial
	v.Lineage = s.Lineage
	v.MD5 = Checksum(raw)
	v.EngineVersion = s.EngineVersion
	v.Resources = s.Managed()
	v.Size = len(raw)
}

// ShownSerial returns the serial by which HCP's API knows the version.
func (v *Version) ShownSerial() int64 { return ptr.Deref(v.AnnouncedSerial, v.Serial) }

// Relabel accepts a version that was announced with a different serial or lineage from its file's, as HCP does. It does
// so only where nothing can be overwritten: for the first state, or for the current state sent again. Later writes are
// still checked against the file's own serial and lineage.
func (v *Version) Relabel(current *Version, s Summary) error {
	if current != nil && current.MD5 != v.MD5 || v.Serial == s.Serial && cmp.Or(v.Lineage, s.Lineage) == s.Lineage {
		return nil
	}
	if current != nil {
		if err := v.Follows(&Version{Serial: current.ShownSerial(), Lineage: current.Lineage}); err != nil {
			return err
		}
	}
	v.Note = fmt.Sprintf("announced as serial %d of lineage %s", v.Serial, cmp.Or(v.Lineage, s.Lineage))
	v.AnnouncedSerial = new(v.Serial)
	v.Serial = s.Serial
	v.Lineage = s.Lineage
	v.Force = true
	return nil
}

// Matches returns an error unless the file is the one that the version announced.
func (v *Version) Matches(raw []byte, s Summary) error {
	switch {
	case Checksum(raw) != v.MD5:
		return fault.New(fault.Invalid,
			"the state does not have the announced md5; it was damaged on the way, so send it again")
	case s.Serial != v.Serial:
		return fault.New(fault.Invalid, "the state has serial %d, but %d was announced", s.Serial, v.Serial)
	case v.Lineage != "" && s.Lineage != v.Lineage:
		return fault.New(fault.Invalid, "the state has lineage %q, but %q was announced", s.Lineage, v.Lineage)
	}
	return nil
}

// Follows returns an error unless v may replace current, which is nil if there is no state yet. Serials may jump,
// because an engine can raise the serial by more than one between writes.
func (v *Version) Follows(current *Version) error {
	switch {
	case current == nil || v.Force:
		return nil
	case v.Lineage != "" && v.Lineage != current.Lineage:
		return fault.New(fault.Conflict,
			"the state has lineage %q, but the workspace's is %q, so it describes other infrastructure; "+
				"check the workspace, or use `state push -force`",
			v.Lineage, current.Lineage)
	case v.Serial <= current.Serial:
		return fault.New(fault.Conflict,
			"the state has serial %d, but the workspace is already at serial %d; "+
				"pull the current state and redo the change, or use `state push -force`",
			v.Serial, current.Serial)
	}
	return nil
}
