package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"furrow/internal/dev/cloudtest"
)

// TestAWS runs the scripts in testdata/aws, each with an empty moto of its own. They have one more command:
// "autoscale CLUSTER GROUP SIZE" resizes a node group behind the engine's back.
func TestAWS(t *testing.T) {
	t.Parallel()
	commands := scriptCommands()
	commands["autoscale"] = autoscaleCommand
	testscript.Run(t, testscript.Params{
		Dir: "testdata/aws", Cmds: commands,
		Setup: func(env *testscript.Env) error {
			moto := cloudtest.Moto(t)
			for name, value := range moto.With(environment("tofu", moto["HOME"])) {
				env.Setenv(name, value)
			}
			return nil
		},
	})
}

func autoscaleCommand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 3, "autoscale CLUSTER GROUP SIZE")
	address := fmt.Sprintf("%s/clusters/%s/node-groups/%s/update-config", ts.Getenv("AWS_ENDPOINT_URL"), args[0], args[1])
	request, err := http.NewRequest(http.MethodPost, address, strings.NewReader(`{"scalingConfig": {"minSize": 1, "maxSize": 10, "desiredSize": `+args[2]+`}}`))
	ts.Check(err)
	// moto checks no signature, but takes the service and region from it.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/eks/aws4_request, SignedHeaders=host, Signature=0")
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		ts.Fatalf("moto answered %s", response.Status)
	}
}

// Every way out, be it a proxy, an endpoint or a metadata service, leads to a listener that counts.
func TestNoCloudMakesNoNetworkCall(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	trap := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer trap.Close()
	s := newSandbox(t, "tofu")
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"} {
		s.env[name] = trap.URL
	}
	s.env["GCE_METADATA_HOST"] = trap.Listener.Addr().String()
	s.env["AWS_ACCESS_KEY_ID"], s.env["AWS_SECRET_ACCESS_KEY"] = "test", "test"
	s.write("a/terragrunt.hcl", "remote_state {\n  backend = \"local\"\n  generate = { path = \"b.tf\", if_exists = \"overwrite\" }\n  config = {}\n}")
	s.write("a/main.tf", `output "id" { value = 1 }`)
	s.write("b/terragrunt.hcl", `dependency "a" { config_path = "../a" }`)
	s.write("b/main.tf", `output "id" { value = 2 }`)
	s.run(".", "furrow", "run", "--all", "--non-interactive", "--backend-bootstrap", "apply")
	if got := calls.Load(); got != 0 {
		t.Errorf("made %d calls", got)
	}

	s.write("b/terragrunt.hcl", `locals { account = get_aws_account_id() }`)
	if s.try("b", "furrow", "render"); calls.Load() == 0 {
		t.Error("the listener missed a call to AWS")
	}
}

// BenchmarkVersion shows what the cloud libraries' start-up costs, in the program as it is released.
func BenchmarkVersion(b *testing.B) {
	s := newSandbox(b, "tofu")
	build := exec.Command("go", "build", "-o", s.path("furrow"), repository())
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	for _, program := range [][2]string{{"furrow", s.path("furrow")}, {"terragrunt", "terragrunt"}} {
		b.Run(program[0], func(b *testing.B) {
			var cpu time.Duration
			for b.Loop() {
				cmd := s.command(".", program[1], "--version")
				s.check(cmd.Run())
				cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			b.ReportMetric(cpu.Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}
