package source

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/sys/git"
	"furrow/internal/sys/proc"
)

// withFolderSettings adds the user's git settings that hold only below some folder, by includeIf "gitdir:…", such as the
// SSH key for work. They reach Terragrunt's clones, which lie in the checkout, but would miss those in the machine's cache.
func withFolderSettings(ctx context.Context, dir string, env proc.Env) proc.Env {
	inside := globalSettings(ctx, dir, env)
	if !slices.ContainsFunc(inside, func(setting string) bool { return strings.HasPrefix(setting, "includeif.gitdir") }) {
		return env
	}
	outside := globalSettings(ctx, os.TempDir(), env)
	env = env.With(nil)
	count, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"])
	for _, setting := range inside {
		if slices.Contains(outside, setting) || strings.HasPrefix(setting, "include") {
			continue
		}
		key, value, hasValue := strings.Cut(setting, "\n")
		if !hasValue {
			value = "true"
		}
		env["GIT_CONFIG_KEY_"+strconv.Itoa(count)], env["GIT_CONFIG_VALUE_"+strconv.Itoa(count)] = key, value
		count++
	}
	env["GIT_CONFIG_COUNT"] = strconv.Itoa(count)
	return env
}

// globalSettings lists the user's settings as git sees them in dir, each as its key, a line end and its value.
func globalSettings(ctx context.Context, dir string, env proc.Env) []string {
	listing, _ := git.New(env).List(ctx, dir, "config", "--global", "--includes", "--list", "--null") // it fails without a file
	return listing
}
