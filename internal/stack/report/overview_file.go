package report

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/tf/plan"
)

// formatVersion is that of the JSON file. It rises only if a field goes or changes its meaning.
const formatVersion = 1

// CheckOverviewPath finds a mistake in the name of a summary file before the plan, not after it.
func CheckOverviewPath(path string) error {
	if ext := strings.ToLower(filepath.Ext(path)); ext != ".json" && ext != ".md" {
		return fmt.Errorf("--plan-summary %s: the name must end in .json or .md", path)
	}
	return nil
}

// Write saves the overview in the format that the file's extension names.
func (o Overview) Write(path string) error {
	if strings.EqualFold(filepath.Ext(path), ".md") {
		return files.Deliver(path, []byte(o.markdown()), 0o644)
	}
	data, err := json.MarshalIndent(struct {
		Version int         `json:"version"`
		Totals  plan.Counts `json:"totals"`
		Units   []Unit      `json:"units"`
	}{formatVersion, o.totals(), append([]Unit{}, o...)}, "", "  ")
	if err != nil {
		return err
	}
	return files.Deliver(path, append(data, '\n'), 0o644)
}
