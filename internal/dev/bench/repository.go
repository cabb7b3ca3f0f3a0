package bench

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
)

// The revisions of the repository. Each unit has a resource that carries its revision, so that no plan is empty.
const (
	applied = "applied"
	planned = "planned"
)

// A repository is units in groups of three: a network, and two services that need its id.
type repository struct {
	provider string
	units    []unit
	stateDir string // for local states

	lockFile string            // as it would be committed
	ids      map[string]string // the applied output of each network
}

type unit struct{ name, module, network string }

func newRepository(provider string, size int, stateDir string) *repository {
	r := &repository{provider: provider, stateDir: stateDir, ids: map[string]string{}}
	for i := range size {
		u := unit{name: fmt.Sprintf("network-%d", i), module: "network"}
		if i%3 > 0 && r.canApply() {
			u = unit{name: fmt.Sprintf("service-%d", i), module: "service", network: fmt.Sprintf("network-%d", i-i%3)}
		}
		r.units = append(r.units, u)
	}
	return r
}

// canApply is false for a provider that has no emulator. Its units are independent, and planned from nothing.
func (r *repository) canApply() bool { return r.provider != "google" }

// unitsOf lists the units that a scenario runs in.
func (r *repository) unitsOf(s scenario) []unit {
	if s.oneUnit {
		return r.units[len(r.units)-1:]
	}
	return r.units
}

// backend returns the type and the arguments of the backend, for a unit's name or an expression in a template.
func (r *repository) backend(name string) (kind, arguments string) {
	if r.provider == "aws" {
		return "s3", fmt.Sprintf("bucket = %q\nkey = \"%s.tfstate\"\nregion = \"us-east-1\"\nuse_lockfile = true\n", bucket, name)
	}
	return "local", fmt.Sprintf("path = \"%s/%s.tfstate\"\n", filepath.ToSlash(r.stateDir), name)
}

// files returns the repository as Terragrunt and furrow take it.
func (r *repository) files(revision string) map[string]string {
	kind, arguments := r.backend("${path_relative_to_include()}")
	files := map[string]string{"live/root.hcl": fmt.Sprintf(`remote_state {
backend = %q
generate = { path = "backend.tf", if_exists = "overwrite" }
config = {
%s}
}
inputs = { name = path_relative_to_include(), revision = %q }
`, kind, arguments, revision)}
	for _, u := range r.units {
		text := fmt.Sprintf("include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\nterraform { source = \"../../modules/%s\" }\n", u.module)
		if u.network != "" {
			text += fmt.Sprintf("dependency \"network\" { config_path = \"../%s\" }\ninputs = { network = dependency.network.outputs.id }\n", u.network)
		}
		files["live/"+u.name+"/terragrunt.hcl"], files["modules/"+u.module+"/main.tf"] = text, r.module(u)
	}
	return r.withLockFiles(files)
}

// bareFiles returns a root module for each unit, as someone who runs the engine by hand would keep it.
func (r *repository) bareFiles(revision string) map[string]string {
	files := map[string]string{}
	for _, u := range r.units {
		kind, arguments := r.backend(u.name)
		maps.Copy(files, map[string]string{
			"live/" + u.name + "/main.tf":          r.module(u),
			"live/" + u.name + "/backend.tf":       fmt.Sprintf("terraform {\nbackend %q {\n%s}\n}\n", kind, arguments),
			"live/" + u.name + "/terraform.tfvars": fmt.Sprintf("name = %q\nrevision = %q\n", u.name, revision),
		})
	}
	return r.withLockFiles(files)
}

func (r *repository) withLockFiles(files map[string]string) map[string]string {
	for _, u := range r.units {
		if r.lockFile != "" {
			files["live/"+u.name+"/.terraform.lock.hcl"] = r.lockFile
		}
	}
	return files
}

func (r *repository) module(u unit) string {
	code := map[string]string{
		"aws/network": awsNetwork, "aws/service": awsService, "google/network": googleNetwork, "none/network": noProvider, "none/service": noProvider,
	}
	return strings.Join([]string{`variable "name" {}`, `variable "revision" {}`, `variable "network" { default = "" }`, code[r.provider+"/"+u.module]}, "\n")
}

const awsNetwork = `provider "aws" {}
resource "aws_vpc" "this" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = var.name }
}
resource "aws_subnet" "this" {
  count      = 2
  vpc_id     = aws_vpc.this.id
  cidr_block = cidrsubnet(aws_vpc.this.cidr_block, 8, count.index)
  tags       = { Name = var.name, Revision = var.revision }
}
output "id" { value = aws_vpc.this.id }
`

const awsService = `provider "aws" {}
resource "aws_security_group" "this" {
  name   = var.name
  vpc_id = var.network
  tags   = { Name = var.name, Revision = var.revision }
}
resource "aws_iam_role" "this" {
  name = var.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}
resource "aws_cloudwatch_log_group" "this" { name = var.name }
`

const googleNetwork = `provider "google" {
  project      = "bench"
  region       = "us-central1"
  access_token = "none"
}
resource "google_compute_network" "this" {
  name                    = var.name
  auto_create_subnetworks = false
}
resource "google_compute_subnetwork" "this" {
  name          = var.name
  network       = google_compute_network.this.id
  ip_cidr_range = "10.0.0.0/24"
}
resource "google_pubsub_topic" "this" {
  name   = var.name
  labels = { revision = var.revision }
}
`

const noProvider = `resource "terraform_data" "this" { input = [var.name, var.network] }
resource "terraform_data" "revision" { input = [var.name, var.revision] }
output "id" { value = terraform_data.this.id }
`
