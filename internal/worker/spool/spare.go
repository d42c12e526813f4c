package spool

import (
	"errors"
	"os"
	"path/filepath"

	"furrow/internal/disk"
	"furrow/internal/protocol"
)

// A spare is an empty file that has its blocks already. On a full disk it is written, and renamed into place.
const spareDir = "spare"

const (
	resultRoom = 256 << 10
	stopRoom   = 4 << 10
)

// Reserve sets aside the room for one last state of that size, for the result, and for a stop request.
func (s *Spool) Reserve(stateSize int64) error {
	if err := os.MkdirAll(s.Path(spareDir), 0o700); err != nil {
		return err
	}
	return errors.Join(
		disk.Reserve(s.Path(spareDir, string(protocol.State)), stateSize),
		disk.Reserve(s.Path(spareDir, resultFile), resultRoom),
		disk.Reserve(s.Path(spareDir, stopFile), stopRoom),
	)
}

// SaveLast is Save for the state with which an apply ends. It may use the reserved room.
func (s *Spool) SaveLast(name protocol.Artifact, data []byte) error {
	err := s.Save(name, data)
	if disk.Full(err) && s.useSpare(string(protocol.State), s.Output(name), data) == nil {
		return nil
	}
	return err
}

func (s *Spool) writeOrUseSpare(path string, data []byte, durable bool) error {
	err := WriteFile(path, data, durable)
	if disk.Full(err) && s.useSpare(filepath.Base(path), path, data) == nil {
		return nil
	}
	return err
}

func (s *Spool) useSpare(name, path string, data []byte) error {
	// Truncating the file first would give its blocks away.
	file, err := os.OpenFile(s.Path(spareDir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(data); err != nil {
		return err
	}
	if err := errors.Join(file.Truncate(int64(len(data))), file.Sync()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}
