package files

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestVaultSweepsOnlyWhatNobodyHolds(t *testing.T) {
	parent, old := t.TempDir(), time.Now().Add(-time.Hour)
	held := &Vault{Parent: parent}
	heldDir, err := held.Dir()
	check(t, err)
	defer held.Close()
	abandoned := filepath.Join(parent, vaultPrefix+"1")
	check(t, os.Mkdir(abandoned, 0o700))
	check(t, os.WriteFile(filepath.Join(abandoned, lockName), nil, 0o600))
	for _, root := range []string{abandoned, held.root} {
		check(t, os.Chtimes(filepath.Join(root, lockName), old, old))
	}

	next := &Vault{Parent: parent}
	_, err = next.Dir()
	check(t, err)
	check(t, next.Close())
	if entries, _ := os.ReadDir(parent); len(entries) != 1 || entries[0].Name() != filepath.Base(filepath.Dir(heldDir)) {
		t.Errorf("left %v, want only the vault that is in use", entries)
	}
}
