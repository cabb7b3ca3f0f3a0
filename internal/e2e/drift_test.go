package e2e

import (
	"log/slog"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"furrow/internal/tf/state/backend"
)

func TestDriftOnS3(t *testing.T) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			m, bucket := newMoveTest(t, engine, "s3"), "states"
			client, err := backend.NewClient(slog.New(slog.DiscardHandler)).S3(t.Context(), m.env, bucket, "", true)
			m.check(err)
			state := m.states()["b.tfstate"]
			for key, content := range map[string]string{
				"env:/blue/b.tfstate": state, "gone/c.tfstate": state, "notes.txt": state,
				"a.tfstate.tflock": `{"ID": "another run"}`,
			} {
				_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader(content)})
				m.check(err)
			}
			m.check(os.Remove(m.path("a/moving.tf")))
			before := m.states()

			got := m.try("a", "furrow", "drift", "--orphans")
			for _, want := range []string{"Orphaned states: 1.", "s3://states/gone/c.tfstate: terraform_data.b\n", ".: destroy terraform_data.moving\n"} {
				if got.code != 2 || !strings.Contains(got.stdout, want) {
					t.Fatalf("exit code %d, and it should print %q:\n%s%s", got.code, want, got.stdout, got.stderr)
				}
			}
			// The engine's init would create this workspace.
			m.env["TF_WORKSPACE"] = "green"
			if got := m.try("b", "furrow", "drift"); got.code != 2 || !strings.Contains(got.stdout, "it has no state yet") {
				t.Errorf("exit code %d:\n%s%s", got.code, got.stdout, got.stderr)
			}
			// So it would where only the engine reads the state, also for the outputs of a dependency.
			m.write("root.hcl", strings.Replace(m.read("root.hcl"), "use_lockfile", `sts_region = "us-east-1", use_lockfile`, 1))
			m.write("reader/terragrunt.hcl", "dependency \"b\" { config_path = \"../b\" }\ninputs = { all = dependency.b.outputs }")
			m.write("reader/main.tf", `output "o" { value = 1 }`)
			m.check(os.RemoveAll(m.path("b/.terragrunt-cache")))
			if got := m.try(".", "furrow", "drift", "--filter=reader..."); got.code != 2 || !strings.Contains(got.stdout, "it has no state yet") {
				t.Errorf("exit code %d:\n%s%s", got.code, got.stdout, got.stderr)
			}
			if after := m.states(); !maps.Equal(before, after) {
				t.Errorf("the bucket has changed from %v to %v", before, after)
			}
		})
	}
}
