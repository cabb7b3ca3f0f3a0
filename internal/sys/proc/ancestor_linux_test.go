package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestBothWaysGiveTheCommandLine(t *testing.T) {
	pid, want := strconv.Itoa(os.Getpid()), strconv.Itoa(os.Getppid())
	if parent, argv := fromProcFS(pid); parent != want || !slices.Equal(argv, os.Args) {
		t.Errorf("/proc gives %s and %q", parent, argv)
	}
	if parent, argv := fromPS(t.Context(), nil, pid); parent != want || !slices.Equal(argv, strings.Fields(strings.Join(os.Args, " "))) {
		t.Errorf("ps gives %s and %q", parent, argv)
	}
}
