package backend

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"furrow/internal/dev/cloudtest"
	_ "furrow/internal/dev/seeded"
)

// recordingEngine shows what Terragrunt hands to an engine.
const recordingEngine = `#!/bin/sh
case "$1" in *version) echo "OpenTofu v1.11.5"; exit ;; esac
shift
if [ -f backend.tf ]; then tail -n +2 backend.tf; else printf '%s\n' "$@"; fi
`

func TestConfigurationMatchesTerragrunt(t *testing.T) {
	for _, c := range []struct{ name, backend, config, encryption string }{
		{"s3", "s3", `bucket = "b", key = "k $${x} <é>", region = "r", lock_table = "t", max_retries = 3, e = [], m = {}
			encrypt = "true", use_lockfile = "false", force_path_style = "true", skip_credentials_validation = "1"
			use_path_style = "true", insecure = "true", skip_region_validation = "true", skip_metadata_api_check = "true"
			skip_requesting_account_id = "true", skip_s3_checksum = "true", use_fips_endpoint = "true"
			endpoints = { s3 = "x", sts = "y" }, shared_credentials_files = ["a", "b"]
			s3_bucket_tags = { a = "b" }, skip_bucket_versioning = true, accesslogging_bucket_name = "l", disable_bucket_update = "true"`, ""},
		{"roles", "s3", `bucket = "b"
			assume_role = { role_arn = "a,b", duration = "1h", tags = { z = "1", a = "2" }, transitive_tag_keys = ["z"], policy = "{\"a\":1}" }
			assume_role_with_web_identity = { role_arn = "x", web_identity_token_file = "f" }`, ""},
		{"gcs", "gcs", `bucket = "b", prefix = "true", project = "p", location = "eu", gcs_bucket_labels = { a = "b" }, skip_bucket_creation = true`, ""},
		{"other", "azurerm", `project = "kept", skip_bucket_versioning = "true", big = 12345678901234567890, l = [1, "a", { x = true }]`, ""},
		{"encryption", "local", `path = "a"`, `key_provider = "pbkdf2", passphrase = "p\"w", iterations = 200000, hash_function = ""`},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			terragrunt := func(more string) string {
				dir := t.TempDir()
				write(t, dir, "main.tf", fmt.Sprintf("# backend %q\nterraform {\n  backend %[1]q {}\n}\n", c.backend))
				write(t, dir, "terragrunt.hcl", fmt.Sprintf("remote_state {\nbackend = %q\ndisable_init = true\nconfig = {\n%s\n}\n%s\n}", c.backend, c.config, more))
				engine := write(t, t.TempDir(), "engine", recordingEngine)
				return string(cloudtest.Run(t, dir, cloudtest.Env(t), "terragrunt", "init", "--tf-path", engine, "--tf-forward-stdout"))
			}
			file, err := File(c.backend, parse(t, c.config), parse(t, c.encryption))
			must(t, err)
			want := terragrunt(`generate = { path = "backend.tf", if_exists = "overwrite" }` + "\nencryption = {" + c.encryption + "}")
			if diff := cmp.Diff(want, string(file)); diff != "" {
				t.Errorf("the file differs from Terragrunt's:\n%s", diff)
			}
			args := slices.Sorted(strings.SplitSeq(strings.TrimSpace(terragrunt("")), "\n"))
			if diff := cmp.Diff(args, InitArgs(c.backend, parse(t, c.config))); diff != "" {
				t.Errorf("the arguments differ from Terragrunt's:\n%s", diff)
			}
		})
	}
}

func TestNullsAndEmptyRoleAttributesAreLeftOut(t *testing.T) {
	got := InitArgs("s3", parse(t, `profile = null, assume_role = { role_arn = "r", external_id = "", policy = null }, assume_role_with_web_identity = null`))
	if want := []string{`-backend-config=assume_role={role_arn="r"}`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Terragrunt picks one of the two at random, so two runs may lock different tables.
func TestDynamoDBTableBeatsLockTable(t *testing.T) {
	got := InitArgs("s3", parse(t, `lock_table = "old", dynamodb_table = "new"`))
	if want := []string{"-backend-config=dynamodb_table=new"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNamesCannotBecomeCode(t *testing.T) {
	_, err := File("local", parse(t, `"a = 1\nb" = 2`), nil)
	wantError(t, err, "cannot be the name of a setting")
	_, err = File("local", nil, parse(t, `passphrase = "x"`))
	wantError(t, err, "key_provider")
}

func genValue(depth int) *rapid.Generator[cty.Value] {
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"${a}", "%{if}", "for", "null", "a b", `"`, "$${"}))
	return rapid.Custom(func(t *rapid.T) cty.Value {
		switch rapid.IntRange(0, 1+2*min(depth, 1)).Draw(t, "kind") {
		case 0:
			return cty.StringVal(text.Draw(t, "text"))
		case 1:
			return cty.NumberIntVal(rapid.Int64().Draw(t, "number"))
		case 2:
			return cty.TupleVal(rapid.SliceOfN(genValue(depth-1), 1, 3).Draw(t, "items"))
		}
		return cty.ObjectVal(rapid.MapOfN(text, genValue(depth-1), 1, 3).Draw(t, "attributes"))
	})
}

func TestEngineReadsBackEveryValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := cty.TupleVal([]cty.Value{genValue(2).Draw(t, "value")})
		config := map[string]cty.Value{"x": want}
		file, err := File("pg", config, nil)
		if err != nil {
			t.Fatal(err)
		}
		argument := strings.TrimPrefix(InitArgs("pg", config)[0], "-backend-config=")
		for _, source := range []string{string(file), "terraform {\nbackend {\n" + argument + "\n}\n}"} {
			parsed, diags := hclsyntax.ParseConfig([]byte(source), "backend.tf", hcl.InitialPos)
			if diags.HasErrors() {
				t.Fatalf("%s: %v", source, diags)
			}
			got, diags := parsed.Body.(*hclsyntax.Body).Blocks[0].Body.Blocks[0].Body.Attributes["x"].Expr.Value(nil)
			if diags.HasErrors() || !got.RawEquals(want) {
				t.Fatalf("%s reads as %#v (%v), want %#v", source, got, diags, want)
			}
		}
	})
}
