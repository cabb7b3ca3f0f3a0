package workdir

import (
	"encoding/json"
	"os"
)

const stampVersion = 1

// A stamp records the last complete copy of the source.
type stamp struct {
	Version int    `json:"version"`
	Digest  string `json:"digest"` // of the files copied; empty while a copy is under way
	// Terragrunt is the content of Terragrunt's version file. Another one shows that Terragrunt has fetched since.
	Terragrunt string            `json:"terragrunt"`
	Seeds      map[string]string `json:"seeds"` // the checksum of each state file when it was copied in
}

// readStamp returns an empty stamp for one that is missing, damaged or of another version.
func readStamp(root *os.Root) stamp {
	var s stamp
	data, err := root.ReadFile(stampFile)
	if err != nil || json.Unmarshal(data, &s) != nil || s.Version != stampVersion || s.Seeds == nil {
		return stamp{Version: stampVersion, Seeds: map[string]string{}}
	}
	return s
}

func (s stamp) write(root *os.Root) error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return updateFile(root, stampFile, data)
}

func terragruntVersion(root *os.Root) string {
	data, _ := root.ReadFile(versionFile) // most copies have none
	return string(data)
}
