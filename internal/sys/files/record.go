package files

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"strconv"
)

// A Format describes a kind of record: a JSON file in which furrow notes something for later runs. T is a struct.
// The file holds its fields, and a "version".
type Format[T any] struct {
	Version int
	Mode    fs.FileMode
	// Unsynced spares the wait for the disk, for a record whose loss misleads nobody.
	Unsynced bool
}

// Read returns the record at path. The error is fs.ErrNotExist if there is none. Any other error means that the record
// is damaged, or of another version.
func (f Format[T]) Read(path string) (T, error) {
	var record, none T
	var header struct {
		Version int `json:"version"`
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &header)
	}
	if err == nil && header.Version != f.Version {
		err = fmt.Errorf("version %d is not one that this furrow knows", header.Version)
	}
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	if err != nil {
		return none, err
	}
	return record, nil
}

// Write puts the record on disk, unless it is there already.
func (f Format[T]) Write(path string, record T) error {
	data, err := json.Marshal(record)
	var fields map[string]json.RawMessage
	if err == nil {
		err = json.Unmarshal(data, &fields)
	}
	if err != nil {
		return err
	}
	fields["version"] = strconv.AppendInt(nil, int64(f.Version), 10)
	if data, err = json.MarshalIndent(fields, "", "  "); err != nil {
		return err
	}
	if data = append(data, '\n'); f.Unsynced {
		return UpdateUnsynced(path, data, f.Mode)
	}
	_, err = Update(path, data, f.Mode)
	return err
}
