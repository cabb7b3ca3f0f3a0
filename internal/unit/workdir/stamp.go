package workdir

import (
	"os"
	"path/filepath"

	"furrow/internal/sys/files"
)

var stampFormat = files.Format[stamp]{Version: 1, Mode: 0o644}

// A stamp records the last complete copy of the source.
type stamp struct {
	Digest string `json:"digest"` // of the files copied; empty while a copy is under way
	// Terragrunt is the content of Terragrunt's version file. Another one shows that Terragrunt has fetched since.
	Terragrunt string            `json:"terragrunt"`
	Seeds      map[string]string `json:"seeds"` // the checksum of each state file when it was copied in
}

// readStamp returns an empty stamp for one that is missing, damaged or of another version.
func readStamp(root string) stamp {
	s, _ := stampFormat.Read(filepath.Join(root, stampFile))
	if s.Seeds == nil {
		return stamp{Seeds: map[string]string{}}
	}
	return s
}

// write leaves no file for a stamp that says nothing.
func (s stamp) write(root string) error {
	if s.Digest == "" && len(s.Seeds) == 0 {
		return files.Remove(filepath.Join(root, stampFile))
	}
	return stampFormat.Write(filepath.Join(root, stampFile), s)
}

func terragruntVersion(root *os.Root) string {
	data, _ := root.ReadFile(versionFile) // most copies have none
	return string(data)
}
