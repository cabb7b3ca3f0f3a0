package backend

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"furrow/internal/sys/cloud"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state"
)

// s3Schema lists the engines' settings that furrow honours, or that have no bearing on a read.
func s3Schema() schema {
	return schema{
		aText: {
			"bucket", "key", "region", "workspace_key_prefix", "dynamodb_table", "acl", "kms_key_id", "sse_customer_key",
			"access_key", "secret_key", "token", "profile", "shared_credentials_file", "custom_ca_bundle", "retry_mode",
			"endpoint", "dynamodb_endpoint", "sts_endpoint", "iam_endpoint", "http_proxy", "https_proxy", "no_proxy",
			"ec2_metadata_service_endpoint", "ec2_metadata_service_endpoint_mode", "role_arn", "session_name", "external_id",
		},
		aFlag: {
			"encrypt", "use_lockfile", "use_path_style", "force_path_style", "insecure", "use_fips_endpoint",
			"use_dualstack_endpoint", "skip_credentials_validation", "skip_region_validation", "skip_requesting_account_id",
			"skip_metadata_api_check", "skip_s3_checksum",
		},
		aCount:   {"max_retries"},
		aList:    {"shared_config_files", "shared_credentials_files", "allowed_account_ids", "forbidden_account_ids"},
		aTable:   {"state_tags", "lock_tags"},
		anObject: {"endpoints", "assume_role", "assume_role_with_web_identity"},
	}
}

func roleSchema() schema {
	return schema{
		aText: {
			"role_arn", "duration", "external_id", "policy", "session_name", "source_identity",
			"web_identity_token", "web_identity_token_file",
		},
		aList:  {"policy_arns", "transitive_tag_keys"},
		aTable: {"tags"},
	}
}

// checkDirectS3 returns ErrUseEngine unless furrow is sure to read what the engine would.
func checkDirectS3(ref state.Location) error {
	config := engineConfig("s3", ref.Config)
	switch {
	case config.require("bucket", "key") != nil:
		return useEngine("a partial configuration")
	case cmp.Or(config.text("region"), ref.Env["AWS_REGION"], ref.Env["AWS_DEFAULT_REGION"]) == "":
		return useEngine("a configuration with no region")
	case path.Clean(config.text("key")) != config.text("key"): // Engines before 1.6 tidy it, and later ones do not.
		return useEngine(`a key with "./", "../" or "//"`)
	case config.has("profile") && ref.Env["AWS_ACCESS_KEY_ID"] != "": // Which wins depends on the engine's version.
		return useEngine("a profile together with keys in the environment")
	case config.has("profile") && config.has("access_key"): // What the engine still takes from the profile does too.
		return useEngine("a profile together with access_key")
	case config.has("shared_config_files") && ref.Env["AWS_CONFIG_FILE"] != "",
		(config.has("shared_credentials_files") || config.has("shared_credentials_file")) && ref.Env["AWS_SHARED_CREDENTIALS_FILE"] != "":
		return useEngine("shared files in both a setting and a variable")
	}
	return cmp.Or(
		config.exactly(s3Schema()),
		config.object("endpoints").exactly(schema{aText: {"s3", "dynamodb", "sts", "iam"}}),
		config.object("assume_role").exactly(roleSchema()),
		config.object("assume_role_with_web_identity").exactly(roleSchema()),
	)
}

// NeedsNewEngine reports whether an endpoint comes from the variables that Terraform ignores before 1.6. That engine and
// furrow would then ask different servers.
func NeedsNewEngine(ref state.Location) bool {
	for name, value := range ref.Env {
		if ref.Backend == "s3" && strings.HasPrefix(name, "AWS_ENDPOINT_URL") && value != "" {
			return true
		}
	}
	return false
}

func s3Key(config settings, workspace string) string {
	if workspace == state.DefaultWorkspace {
		return config.text("key")
	}
	return path.Join(s3Workspaces(config), workspace, config.text("key"))
}

// s3Workspaces is the folder of the workspaces other than the default.
func s3Workspaces(config settings) string { return config.textOr("workspace_key_prefix", "env:") }

// s3Env is the unit's environment with the settings that have a variable laid over it.
func s3Env(ref state.Location, config settings) proc.Env {
	over := map[string]string{}
	for key, name := range map[string]string{
		"region": "AWS_REGION", "http_proxy": "HTTP_PROXY", "https_proxy": "HTTPS_PROXY", "no_proxy": "NO_PROXY",
		"ec2_metadata_service_endpoint":      "AWS_EC2_METADATA_SERVICE_ENDPOINT",
		"ec2_metadata_service_endpoint_mode": "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
	} {
		if config.has(key) {
			over[name] = config.text(key)
		}
	}
	for key, name := range map[string]string{
		"use_fips_endpoint": "AWS_USE_FIPS_ENDPOINT", "use_dualstack_endpoint": "AWS_USE_DUALSTACK_ENDPOINT",
		"skip_metadata_api_check": "AWS_EC2_METADATA_DISABLED",
	} {
		if config.flag(key) {
			over[name] = "true"
		}
	}
	if config.has("http_proxy") && cmp.Or(over["HTTPS_PROXY"], ref.Env["HTTPS_PROXY"], ref.Env["https_proxy"]) == "" {
		over["HTTPS_PROXY"] = config.text("http_proxy") // As the engines do, for configurations older than https_proxy.
	}
	if config.has("custom_ca_bundle") {
		over["AWS_CA_BUNDLE"] = homePath(ref, config.text("custom_ca_bundle"))
	}
	env := ref.Env.With(over)
	if config.has("access_key") {
		return cloud.WithAWSKeys(env, config.text("access_key"), config.text("secret_key"), config.text("token"))
	}
	return env
}

func s3Source(ref state.Location, config settings) (cloud.AWSSource, error) {
	endpoints := config.object("endpoints")
	source := cloud.AWSSource{
		Profile: config.text("profile"), EnvKeys: config.has("access_key"), Insecure: config.flag("insecure"),
		Endpoints: map[cloud.AWSService]string{
			cloud.S3:       s3Endpoint(ref.Env, "S3", endpoints.text("s3"), config.text("endpoint")),
			cloud.DynamoDB: s3Endpoint(ref.Env, "DYNAMODB", endpoints.text("dynamodb"), config.text("dynamodb_endpoint")),
			cloud.STS:      s3Endpoint(ref.Env, "STS", endpoints.text("sts"), config.text("sts_endpoint")),
		},
	}
	for _, file := range config.list("shared_config_files") {
		source.ConfigFiles = append(source.ConfigFiles, homePath(ref, os.Expand(file, func(name string) string { return ref.Env[name] })))
	}
	older := config.text("shared_credentials_file")
	if ref.Env["AWS_SHARED_CREDENTIALS_FILE"] != "" { // In the engines the variable replaces this setting.
		older = ""
	}
	for _, file := range append(config.list("shared_credentials_files"), older) {
		if file != "" {
			source.CredentialsFiles = append(source.CredentialsFiles, homePath(ref, os.Expand(file, func(name string) string { return ref.Env[name] })))
		}
	}
	var err error
	source.Roles, err = s3Roles(ref, config)
	return source, err
}

// s3Endpoint also reads the variable that the engines had before the SDK had its own.
func s3Endpoint(env proc.Env, service, setting, olderSetting string) string {
	endpoint := cmp.Or(setting, olderSetting)
	if older := env["AWS_"+service+"_ENDPOINT"]; older != "" {
		endpoint = cmp.Or(endpoint, env["AWS_ENDPOINT_URL_"+service], older)
	}
	return withScheme(endpoint, "https")
}

// s3Roles returns the roles in the order in which they are assumed.
func s3Roles(ref state.Location, config settings) ([]cloud.AWSRole, error) {
	var roles []cloud.AWSRole
	if config.has("assume_role_with_web_identity") {
		web := config.object("assume_role_with_web_identity")
		role, err := roleFrom(web)
		if err != nil {
			return nil, err
		}
		role.ARN = cmp.Or(role.ARN, ref.Env["AWS_ROLE_ARN"])
		role.SessionName = cmp.Or(role.SessionName, ref.Env["AWS_ROLE_SESSION_NAME"])
		role.WebIdentityToken = cmp.Or(web.text("web_identity_token"), ref.Env["AWS_WEB_IDENTITY_TOKEN"])
		if file := cmp.Or(web.text("web_identity_token_file"), ref.Env["AWS_WEB_IDENTITY_TOKEN_FILE"]); file != "" && role.WebIdentityToken == "" {
			role.WebIdentityToken = homePath(ref, file)
		}
		if role.ARN == "" || role.WebIdentityToken == "" {
			return nil, errors.New("remote_state.config: assume_role_with_web_identity needs a role and a token")
		}
		roles = append(roles, role)
	}
	assumed := config.object("assume_role")
	if assumed == nil && config.has("role_arn") { // The form of engines before 1.6.
		assumed = config
	}
	if assumed != nil {
		role, err := roleFrom(assumed)
		if err = cmp.Or(err, assumed.require("role_arn")); err != nil {
			return nil, err
		}
		roles = append(roles, role)
	}
	return roles, nil
}

func roleFrom(role settings) (cloud.AWSRole, error) {
	duration, err := time.ParseDuration(cmp.Or(role.text("duration"), "0"))
	if err != nil {
		return cloud.AWSRole{}, fmt.Errorf(`remote_state.config: a role's duration must look like "1h30m": %w`, err)
	}
	return cloud.AWSRole{
		ARN: role.text("role_arn"), SessionName: role.text("session_name"), Duration: duration,
		ExternalID: role.text("external_id"), SourceIdentity: role.text("source_identity"), Policy: role.text("policy"),
		PolicyARNs: role.list("policy_arns"), TransitiveTagKeys: role.list("transitive_tag_keys"), Tags: role.table("tags"),
	}, role.check(roleSchema())
}
