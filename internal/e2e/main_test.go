package e2e

import (
	"context"
	"io"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"furrow/cli"
	"furrow/internal/sys/proc"
)

// TestMain puts this test binary on PATH as furrow, which saves linking the program a second time.
// It is also furrow through a link named terragrunt.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "terragrunt" {
		furrowMain()
	}
	testscript.Main(m, map[string]func(){"furrow": furrowMain, "furrow-killed": func() { runFurrow(newKiller(os.Stderr)) }})
}

func furrowMain() { runFurrow(os.Stderr) }

func runFurrow(stderr io.Writer) {
	log.SetOutput(io.Discard)
	ctx, stop := proc.NotifyContext(context.Background())
	code := cli.Main(ctx, os.Args, os.Environ(), os.Stdin, os.Stdout, stderr)
	stop()
	os.Exit(code)
}

var engines = []string{"tofu", "terraform"}

// environment is all that a test's programs see. No SDK in it asks a cloud's metadata service.
func environment(engine, home string) proc.Env {
	return proc.Env{
		"PATH": os.Getenv("PATH"), "TF_CLI_CONFIG_FILE": os.Getenv("TF_CLI_CONFIG_FILE"),
		"HOME": home, "XDG_CACHE_HOME": filepath.Join(home, "cache"),
		"ENGINE": engine, "TG_TF_PATH": engine, "TERRAGRUNT_TFPATH": engine, "REPO": repository(),
		"TG_NO_COLOR": "true", "CHECKPOINT_DISABLE": "1",
		"GOGC":                      "400", // saves the engines a fifth of their time
		"AWS_EC2_METADATA_DISABLED": "true", "GCE_METADATA_HOST": "127.0.0.1:1", "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
		"GIT_CONFIG_NOSYSTEM": "1", "GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.com",
		"GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.com",
	}
}

func repository() string {
	root, err := filepath.Abs("../..")
	if err != nil {
		panic(err)
	}
	return root
}

func TestScripts(t *testing.T) {
	for _, suite := range []struct{ name, dir, engine string }{
		{"tofu", "tofu", "tofu"}, {"tofu", "both", "tofu"}, {"terraform", "both", "terraform"},
	} {
		t.Run(suite.name+"-"+suite.dir, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir: filepath.Join("testdata", suite.dir), Cmds: scriptCommands(),
				Setup: func(env *testscript.Env) error {
					for name, value := range environment(suite.engine, t.TempDir()) {
						env.Setenv(name, value)
					}
					return nil
				},
				Condition: func(name string) (bool, error) { return condition(name, suite.engine) },
			})
		})
	}
}
