//go:build unix

package relay

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/google/go-cmp/cmp"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state"
)

const (
	west   = requireAcme + `provider "acme" { region = "west" }` + "\n"
	bucket = west + `resource "acme_bucket" "a" { name = "a" }` + "\n"
)

// stable drops what differs between any two runs.
func stable(text string) string {
	return regexp.MustCompile(`"(timestamp|lineage)": ?"[^"]*"`).ReplaceAllString(text, "")
}

func (u *unit) wantSame(what, bare, relayed string) {
	u.Helper()
	if diff := cmp.Diff(stable(bare), stable(relayed)); diff != "" {
		u.Fatalf("the relay changes %s (-without +with):\n%s", what, diff)
	}
}

func TestResultsAreTheEngines(t *testing.T) {
	onBothEngines(t, func(t *testing.T, name string) {
		u := newUnit(t, name, "main.tf", `
terraform {
  required_providers {
    time = { source = "hashicorp/time" }
  }
}
resource "time_static" "t" { rfc3339 = "2020-02-03T04:05:06Z" }
resource "local_sensitive_file" "f" {
  filename = "out.txt"
  content  = provider::time::rfc3339_parse(time_static.t.rfc3339).weekday_name
}
data "local_file" "self" { filename = "main.tf" }
output "size" { value = length(data.local_file.self.content) }
`)
		lock := u.read(".terraform.lock.hcl")
		text := u.bare("plan", "-out=plan")
		u.check(os.Rename(u.path("plan"), u.path("bare.plan")))
		u.wantSame("the plan", sortLines(text), sortLines(u.relayed("plan", "-out=plan")))
		shown := u.bare("show", "-json", "bare.plan")
		u.wantSame("the saved plan", sortItems(shown), sortItems(u.relayed("show", "-json", "plan")))

		u.bare("apply", "plan")
		applied := u.read("terraform.tfstate")
		u.check(errors.Join(os.Remove(u.path("terraform.tfstate")), os.Remove(u.path("out.txt"))))
		u.relayed("apply", "bare.plan")
		serial := regexp.MustCompile(`"serial": \d+`) // it counts how often the engine happened to save
		u.wantSame("the state", serial.ReplaceAllString(applied, ""), serial.ReplaceAllString(u.read("terraform.tfstate"), ""))
		u.wantSame("the shown state", u.bare("show", "-json"), u.relayed("show", "-json"))
		u.wantSame("the lock file", lock, u.read(".terraform.lock.hcl"))
	})
}

// sortLines is for output whose lines of progress come in any order, and tell the time.
func sortLines(text string) string {
	return strings.Join(slices.Sorted(strings.Lines(regexp.MustCompile(`after \d+s`).ReplaceAllString(text, ""))), "")
}

// sortItems is for a plan's JSON, whose relevant_attributes come in any order.
func sortItems(text string) string {
	return strings.Join(slices.Sorted(slices.Values(strings.FieldsFunc(stable(text), func(r rune) bool { return strings.ContainsRune("[]{},", r) }))), "\n")
}

func TestInstancesNeverMix(t *testing.T) {
	onBothEngines(t, func(t *testing.T, name string) {
		code := bucket + `
provider "acme" {
  alias  = "east"
  region = "east"
}
resource "acme_bucket" "b" {
  provider = acme.east
  name     = "b"
}
module "own" { source = "./own" }
output "origins" { value = join(" ", [acme_bucket.a.origin, acme_bucket.b.origin, module.own.origin]) }
`
		own := requireAcme + `provider "acme" { region = "north" }
resource "acme_bucket" "c" { name = "c" }
output "origin" { value = acme_bucket.c.origin }
`
		shared := newRoute(t.TempDir(), nil).Relay
		for _, role := range []string{"dev", "prod"} {
			t.Run(role, func(t *testing.T) {
				t.Parallel()
				u := newUnit(t, name, "main.tf", code, "own/main.tf", own)
				u.check(os.Rename(u.call.Dir, u.path("../"+role+"-dir")))
				u.route.Relay, u.call.Dir, u.call.Env["ACME_ROLE"] = shared, u.path("../"+role+"-dir"), role
				u.want(u.relayed("apply", "-auto-approve"), strings.ReplaceAll(`"west/R/R-dir/ east/R/R-dir/ north/R/R-dir/"`, "R", role))
			})
		}
	})
}

func TestProviderWithForEachKeepsEveryInstance(t *testing.T) {
	t.Parallel()
	u := newUnit(t, "tofu", "main.tf", requireAcme+`
provider "acme" {
  alias    = "by"
  for_each = toset(["a", "b", "c"])
  region   = each.key
}
resource "acme_bucket" "a" {
  for_each = { a = 1, b = 1, c = 1 }
  provider = acme.by[each.key]
  name     = each.key
}
output "origins" { value = join(" ", values(acme_bucket.a)[*].origin) }
`)
	u.want(u.relayed("apply", "-auto-approve"), `"a//unit/ b//unit/ c//unit/"`)
}

func TestProcessesAreFewAndShortLived(t *testing.T) {
	onBothEngines(t, func(t *testing.T, name string) {
		u := newUnit(t, name, "main.tf", bucket)
		for _, step := range []struct{ args, events string }{
			{"plan -out=plan", "start schema validate configure exit"},
			{"plan", "start validate configure exit"},
			{"show -json plan", ""},
			{"apply -auto-approve", "start validate configure start validate exit configure exit"},
		} {
			if u.relayed(strings.Fields(step.args)...); strings.Join(u.events(), " ") != step.events {
				t.Errorf("%s: the provider saw %q, and not %q", step.args, u.events(), step.events)
			}
		}

		// A damaged cache is made again, whichever part is damaged.
		for _, pattern := range []string{"*.schemas", "*.json"} {
			names, _ := filepath.Glob(u.path("../cache/" + pattern))
			content := u.read("../cache/" + filepath.Base(names[0]))
			u.write("../cache/"+filepath.Base(names[0]), strings.NewReplacer("origin", "orígn", `"Protocol": 6`, `"Protocol": 5`).Replace(content))
			for _, asked := range []int{1, 0} {
				if u.want(u.relayed("plan"), "No changes"); u.count("schema") != asked {
					t.Errorf("after damage to %s the provider saw %q", pattern, u.events())
				}
			}
		}

		// A provider that needs the schema call still gets it.
		u.call.Env["ACME_LEGACY"] = "1"
		u.relayed("plan")
		u.relayed("plan")
	})
}

func TestSchemaFollowsTheEnvironment(t *testing.T) {
	onBothEngines(t, func(t *testing.T, name string) {
		u := newUnit(t, name, "main.tf", requireAcme+`provider "acme" {}`+"\n"+`resource "acme_bucket" "a" { name = "a" }`)
		output, _ := u.try(u.route, "plan", "-input=false")
		u.want(output, `"region" is required`)
		u.call.Env["ACME_REGION"] = "west"
		u.relayed("plan", "-input=false")
	})
}

func TestEveryTypeInUseIsKept(t *testing.T) {
	onBothEngines(t, func(t *testing.T, name string) {
		u := newUnit(t, name, "main.tf", west+`
resource "acme_bucket" "dropped" { name = "a" }
resource "acme_database" "forgotten" { name = "a" }
resource "acme_firewall" "old" { name = "a" }
module "child" { source = "./child" }
`, "child/main.tf", requireAcme+`module "deeper" { source = "./deeper" }`,
			"child/deeper/main.tf", requireAcme, "child/deeper/more.tf.json", `{"resource": {"acme\u005fgateway": {"a": {"name": "a"}}}}`)
		u.relayed("apply", "-auto-approve")
		u.write("main.tf", west+`
removed {
  from = acme_database.forgotten
  lifecycle { destroy = false }
}
resource "acme_firewall" "new" { name = "a" }
moved {
  from = acme_firewall.old
  to   = acme_firewall.new
}
import {
  to       = acme_network.found
  id       = "a"
  provider = acme
}
module "child" { source = "./child" }
`)
		u.want(u.relayed("plan", "-generate-config-out=found.tf", "-out=plan"), `1 to import, 0 to add, 0 to change, 1 to destroy`)

		// A saved plan goes by the code and the state inside it.
		u.check(os.Remove(u.path("found.tf")))
		u.write("main.tf", west)
		u.want(u.relayed("show", "plan"), "acme_network.found will be imported")
		u.write("main.tf", west+`resource "acme_repository" "a" { name = "a" }`)
		u.relayed("plan", "-out=plan")
		u.write("main.tf", west)
		u.want(u.relayed("apply", "plan"), "1 added, 0 changed, 4 destroyed")

		u.write("main.tf", west+`resource "acme_subscriptio" "a" {}`)
		output, _ := u.try(u.route, "plan")
		u.want(output, `Did you mean\s+"acme_subscription"`)
	})
}

func TestTypeThatEntersTheStateLate(t *testing.T) {
	onBothEngines(t, func(t *testing.T, name string) {
		u := newUnit(t, name, "main.tf", bucket)
		u.bare("apply", "-auto-approve")
		u.write("main.tf", west)
		u.route.ReadState = func(context.Context, engine.Invocation) (*state.File, error) { return state.None(), nil }
		output, err := u.try(u.route, "plan")
		u.check(err)
		u.want(u.log.String(), "again without the relay") // which also shows that schemas are trimmed
		u.want(output, "1 to destroy")

		u.route.ReadState = func(context.Context, engine.Invocation) (*state.File, error) { return nil, errors.New("no access") }
		u.want(u.relayed("plan"), "1 to destroy")
	})
}

func TestEnginesChecksStillHold(t *testing.T) {
	onBothEngines(t, func(t *testing.T, name string) {
		u := newUnit(t, name, "main.tf", bucket)
		time.Sleep(clockStep) // only then is the checksum remembered
		u.relayed("plan")
		if names, _ := filepath.Glob(u.path("../cache/*.verified")); len(names) != 1 {
			t.Fatalf("the cache has the checksums %q", names)
		}

		u.write("main.tf", strings.Replace(bucket, `{ source`, `{ version = "~> 0", source`, 1))
		output, _ := u.try(u.route, "plan")
		u.want(output, "Inconsistent dependency lock file")

		// The program keeps its size and its time of modification.
		before, err := os.Stat(u.path(acmeProgram))
		u.check(err)
		u.write("main.tf", bucket, acmeProgram, strings.Replace(u.read(acmeProgram), "exec ", "exec\t", 1))
		u.check(os.Chtimes(u.path(acmeProgram), before.ModTime(), before.ModTime()))
		for range 2 { // at once, and when its stamp counts
			output, _ = u.try(u.route, "plan")
			if u.want(output, `does not match any of the\s+checksums`); len(u.events()) > 0 {
				t.Fatal("the changed provider was started")
			}
			time.Sleep(clockStep)
		}
	})
}

func TestCrashIsShown(t *testing.T) {
	onBothEngines(t, func(t *testing.T, name string) {
		u := newUnit(t, name, "main.tf", west+`resource "acme_bucket" "a" { name = "crash" }`)
		output, err := u.try(u.route, "apply", "-auto-approve")
		u.want(u.log.String(), "serves this call")
		u.want(output, `(?s)Plugin did not respond.*panic: acme is broken.*ApplyResourceChange.*terraform-provider-acme_v1.0.0 plugin crashed`)
		u.want(proc.Stderr(err), "acme is broken")
		u.want(u.leftovers(), `^1 providers and \[\]$`) // the one that crashed has not logged its exit
	})
}

func TestStreamingCall(t *testing.T) {
	t.Parallel()
	u := newUnit(t, "terraform", "main.tf", west+`action "acme_count" "a" {}`)
	u.want(u.relayed("apply", "-auto-approve", "-invoke=action.acme_count.a"), `(?s)counted one.*counted two.*Action complete`)
}

func TestProvisionerRunsAnEngine(t *testing.T) {
	onBothEngines(t, func(t *testing.T, name string) {
		u := newUnit(t, name, "main.tf", bucket+`module "child" { source = "./child" }`, "child/main.tf", `
resource "terraform_data" "a" {
  provisioner "local-exec" {
    command = "cd inner && `+name+` init && ACME_ROLE=inner `+name+` apply -auto-approve"
  }
}`, "inner/main.tf", west+`resource "acme_database" "a" { name = "a" }`)
		u.relayed("plan", "-out=plan")
		u.write("child/main.tf", "") // the saved plan still has the provisioner
		output, err := u.try(u.route, "apply", "plan")
		if err != nil {
			t.Fatal(output)
		}
		u.want(u.read("inner/terraform.tfstate"), `"west/inner/inner/"`)
		u.want(u.read("inner/.terraform.lock.hcl"), acmeSource)
	})
}

func TestDoubtLeavesTheRelayOut(t *testing.T) {
	t.Parallel()
	u := newUnit(t, "tofu", "main.tf", bucket, "../bin/tofu", "#!/bin/sh\nACME_ROLE=wrapped exec tofu \"$@\"\n",
		"dev.tfrc", "provider_installation {\n  dev_overrides { \"a/b\" = \"/nowhere\" }\n}\n")
	u.relayed("validate")
	for reason, env := range map[string]proc.Env{
		"TF_LOG_PROVIDER is set": {"TF_LOG_PROVIDER": "info"}, variable + " is set": {variable: "{}"},
		"dev_overrides": {"TF_CLI_CONFIG_FILE": "dev.tfrc"}, "server did not start": {"TMPDIR": u.path("missing")},
	} {
		other := *u
		other.call.Env = u.call.Env.With(env)
		_, _ = other.try(u.route, "show")
		u.want(u.log.String(), "left out.*"+reason)
	}
	_, _ = u.try(u.route, "validate", "-help")
	u.want(u.log.String(), "left out.*a flag")
	if _, err := u.try(u.route, "init"); err != nil || u.log.Len() > 0 {
		t.Errorf("init: %v\n%s", err, u.log)
	}
	u.call.Engine.Path = u.path("../bin/tofu")
	_, err := u.try(u.route, "apply", "-auto-approve")
	u.check(err)
	u.want(u.read("terraform.tfstate"), "west/wrapped/")
}

func TestSignalsLoseNothing(t *testing.T) {
	onBothEngines(t, func(t *testing.T, name string) {
		u := newUnit(t, name, "main.tf", west+`resource "acme_bucket" "a" { name = "slow" }`)
		waitFor := func(what string, happened func() bool) {
			t.Helper()
			for start := time.Now(); !happened(); time.Sleep(20 * time.Millisecond) {
				if time.Since(start) > time.Minute {
					t.Fatalf("%s did not happen; the provider saw %q, and left are %s", what, u.events(), u.leftovers())
				}
			}
		}
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
			for _, name := range []string{"../acme.log", "proceed", "terraform.tfstate"} {
				_ = os.Remove(u.path(name))
			}
			self, _ := os.Executable()
			host := exec.Command(self, hostArgument, name, "apply", "-auto-approve")
			host.Dir, host.Env = u.call.Dir, u.call.Env.List()
			send := func() error { return host.Process.Signal(signal) }
			if signal == syscall.SIGINT { // Ctrl-C reaches every process in the foreground
				terminal, err := pty.Start(host)
				u.check(err)
				defer terminal.Close()
				go func() { _, _ = io.Copy(io.Discard, terminal) }()
				send = func() error { _, err := terminal.WriteString("\x03"); return err }
			} else {
				u.check(host.Start())
			}
			waitFor("creating", func() bool { return u.count("creating") > 0 })
			if sockets, _ := filepath.Glob(u.call.Env["TMPDIR"] + "/furrow-relay-*"); len(sockets) != 1 {
				t.Fatalf("the relay has the folders %q", sockets)
			} else if info, _ := os.Stat(sockets[0]); info.Mode().Perm() != 0o700 {
				t.Errorf("the sockets' folder has the mode %v", info.Mode())
			}
			u.check(send())
			waitFor("the engine's stop", func() bool { return u.count("stop") > 0 })
			u.write("proceed", "")
			_ = host.Wait()
			if signal == syscall.SIGKILL {
				waitFor("the end of the relay", func() bool { return u.leftovers() == "" })
			}
			u.wantNothingLeft()
			u.want(u.read("terraform.tfstate"), `"west//unit/"`)
		}
	})
}
