package proc

import (
	"context"
	"os"
	"strconv"
	"strings"
)

// maxAncestors allows for a few shells and shims between a program and the one that it works for.
const maxAncestors = 5

// Ancestor returns the command line of the nearest process above this one that matches. It returns nil if there is none,
// or if the system does not tell, as Windows does not.
func Ancestor(ctx context.Context, env Env, matches func(argv []string) bool) []string {
	pid := strconv.Itoa(os.Getppid())
	for range maxAncestors {
		parent, argv := fromProcFS(pid)
		if len(argv) == 0 {
			parent, argv = fromPS(ctx, env, pid)
		}
		if len(argv) == 0 || matches(argv) {
			return argv
		}
		pid = parent
	}
	return nil
}

func fromProcFS(pid string) (parent string, argv []string) {
	line, _ := os.ReadFile("/proc/" + pid + "/cmdline") // only Linux has these files
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, rest, found := strings.Cut(string(status), "\nPPid:")
	if !found || len(line) == 0 {
		return "", nil
	}
	parent, _, _ = strings.Cut(rest, "\n")
	return strings.TrimSpace(parent), strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
}

// fromPS splits an argument that holds a space, since ps does not quote.
func fromPS(ctx context.Context, env Env, pid string) (parent string, argv []string) {
	text, err := Output(ctx, Command{Path: "/bin/ps", Args: []string{"-ww", "-o", "ppid=", "-o", "args=", "-p", pid}, Env: env})
	words := strings.Fields(string(text))
	if err != nil || len(words) < 2 {
		return "", nil
	}
	return words[0], words[1:]
}
