package backend

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/google/go-cmp/cmp"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/dev/cloudtest/gcstest"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state"
)

// TestS3 shares one emulator, which takes seconds to start. Each test has buckets of its own.
func TestS3(t *testing.T) {
	t.Parallel()
	env := cloudtest.Moto(t)
	for name, test := range map[string]func(*testing.T, proc.Env){
		"agrees with the engine":    s3Agrees,
		"bootstraps as Terragrunt":  s3BootstrapsAsTerragrunt,
		"bootstraps once":           s3BootstrapsOnce,
		"updates a bucket":          s3Updates,
		"uses a lock table":         s3UsesLockTable,
		"moves and deletes":         s3MovesAndDeletes,
		"moves to GCS":              s3MovesToGCS,
		"shares the engines' locks": s3SharesLocks,
		"holds locks throughout":    s3HoldsLocksThroughout,
		"moves onto itself":         s3MovesOntoItself,
		"keeps what others write":   s3KeepsWhatOthersWrite,
		"stores and lists":          s3StoresAndLists,
	} {
		t.Run(name, func(t *testing.T) { test(t, env) })
	}
}

func s3Ref(t *testing.T, env proc.Env, config string) (state.Location, *s3State) {
	ref := state.Location{Backend: "s3", Env: env, Config: parse(t, `key = "k", region = "eu-west-1", `+config)}
	state, err := quickClient().openS3(t.Context(), ref)
	must(t, err)
	return ref, state
}

// describe returns what can be seen of a bucket, with its name taken out and "everyone" spelt one way.
func describe(t *testing.T, client *s3.Client, bucket, owner string) map[string]any {
	seen := map[string]any{}
	note := func(name string) func(any, error) {
		return func(out any, err error) {
			if err != nil {
				seen[name] = errorCode(err)
				return
			}
			text, _ := json.Marshal(out)
			var value any
			must(t, json.Unmarshal([]byte(strings.NewReplacer(owner, "NAME", `{"*":["*"]}`, `{"AWS":"*"}`).Replace(string(text))), &value))
			seen[name] = value
		}
	}
	ctx := t.Context()
	note("location")(client.GetBucketLocation(ctx, &s3.GetBucketLocationInput{Bucket: &bucket}))
	note("versioning")(client.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &bucket}))
	note("encryption")(client.GetBucketEncryption(ctx, &s3.GetBucketEncryptionInput{Bucket: &bucket}))
	note("public access")(client.GetPublicAccessBlock(ctx, &s3.GetPublicAccessBlockInput{Bucket: &bucket}))
	note("tags")(client.GetBucketTagging(ctx, &s3.GetBucketTaggingInput{Bucket: &bucket}))
	note("logging")(client.GetBucketLogging(ctx, &s3.GetBucketLoggingInput{Bucket: &bucket}))
	note("ownership")(client.GetBucketOwnershipControls(ctx, &s3.GetBucketOwnershipControlsInput{Bucket: &bucket}))
	policy, err := s3Bucket{s3: client, name: &bucket}.policy(ctx)
	note("policy")(policy, err)
	return seen
}

func s3BootstrapsAsTerragrunt(t *testing.T, env proc.Env) {
	for i, options := range []string{
		`s3_bucket_tags = { team = "a" }, accesslogging_bucket_tags = { kind = "logs" }, dynamodb_table_tags = { team = "b" }
		 accesslogging_target_object_partition_date_source = "EventTime"`,
		`bucket_sse_algorithm = "AES256", skip_bucket_root_access = true, accesslogging_target_prefix = "p/"
		 skip_accesslogging_bucket_enforced_tls = true, skip_accesslogging_bucket_ssencryption = true`,
		`bucket_sse_kms_key_id = "own-key", skip_bucket_enforced_tls = true, skip_accesslogging_bucket_public_access_blocking = true`,
		`skip_bucket_versioning = "true", skip_bucket_ssencryption = true, skip_bucket_public_access_blocking = true`,
	} {
		seen := map[string][]any{}
		for _, tool := range []string{"terragrunt", "furrow"} {
			name := fmt.Sprint(tool, i)
			config := fmt.Sprintf(`bucket = %q, dynamodb_table = %[1]q, accesslogging_bucket_name = "%[1]s-logs", %s`, name, options)
			if tool == "furrow" { // The Terragrunt of the tests is from before 1.2, and writes the statement unasked.
				config += ", enable_bucket_root_access = true"
			}
			ref, state := s3Ref(t, env, config)
			if tool == "furrow" {
				must(t, quickClient().Bootstrap(t.Context(), ref, Policy{}))
			} else {
				dir := t.TempDir()
				write(t, dir, "terragrunt.hcl", "remote_state {\nbackend = \"s3\"\nconfig = {\nkey = \"k\", region = \"eu-west-1\", "+config+"\n}\n}")
				cloudtest.Run(t, dir, env, "terragrunt", "backend", "bootstrap", "--non-interactive")
			}
			table, err := state.table.db.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: &name})
			must(t, err)
			tags, err := state.table.db.ListTagsOfResource(t.Context(), &dynamodb.ListTagsOfResourceInput{ResourceArn: table.Table.TableArn})
			must(t, err)
			shape, _ := json.Marshal([]any{table.Table.KeySchema, table.Table.BillingModeSummary.BillingMode, tags.Tags[:min(len(tags.Tags), 1)]}) // Terragrunt tags twice.
			seen[tool] = []any{describe(t, state.s3, name, name), describe(t, state.s3, name+"-logs", name), string(shape)}

			// What either made needs nothing more.
			user := &asker{}
			must(t, quickClient().Bootstrap(t.Context(), ref, user.policy()))
			if user.questions != nil {
				t.Errorf("after %s, furrow asked %q", tool, user.questions)
			}
		}
		if diff := cmp.Diff(seen["terragrunt"], seen["furrow"]); diff != "" {
			t.Errorf("with %s (-terragrunt +furrow):\n%s", options, diff)
		}
	}
}

func s3BootstrapsOnce(t *testing.T, env proc.Env) {
	ref, _ := s3Ref(t, env, `bucket = "once", dynamodb_table = "once", skip_bucket_enforced_tls = true`)
	wantError(t, quickClient().Bootstrap(t.Context(), ref, Policy{Require: true}), "--backend-require-bootstrap")
	for _, c := range []struct {
		user *asker
		want error
	}{{&asker{yes: false}, ErrNoBucket}, {&asker{yes: true}, ErrNoState}} {
		client := quickClient()
		var units sync.WaitGroup
		for i := range 10 {
			unit := state.Location{Backend: "s3", Env: env, Config: parse(t, fmt.Sprintf(`key = "k%d", region = "eu-west-1", bucket = "once", dynamodb_table = "once", skip_bucket_enforced_tls = true`, i))}
			units.Go(func() {
				if err := client.Bootstrap(t.Context(), unit, c.user.policy()); err != nil {
					t.Error(err)
				}
			})
		}
		units.Wait()
		if _, err := client.ReadState(t.Context(), ref); !errors.Is(err, c.want) || len(c.user.questions) != 1 {
			t.Errorf("got %v after the questions %q, want %v after one", err, c.user.questions, c.want)
		}
	}

	for config, want := range map[string]string{
		`bucket = "bad", bucket_sse_algorithm = "rot13"`:    "bucket_sse_algorithm must be",
		`bucket = "bad", skip_bucket_versioning = "maybe"`:  "skip_bucket_versioning must be true or false",
		`bucket = "bad", allowed_account_ids = ["1234567"]`: "account 123456789012",
	} {
		bad := state.Location{Backend: "s3", Env: env, Config: parse(t, `key = "k", region = "eu-west-1", `+config)}
		wantError(t, quickClient().Bootstrap(t.Context(), bad, Policy{}), want)
	}
}

func s3Updates(t *testing.T, env proc.Env) {
	ref, state := s3Ref(t, env, `bucket = "existing"`)
	bucket := state.bucketNamed("existing")
	must(t, bucket.create(t.Context()))
	must(t, bucket.encryption("", "AES256", "").apply(t.Context()))
	_, err := state.s3.PutBucketPolicy(t.Context(), &s3.PutBucketPolicyInput{Bucket: bucket.name, Policy: aws.String(
		`{"Version": "2012-10-17", "Statement": [{"Sid": "Own", "Effect": "Deny", "NotPrincipal": {"AWS": "x"}, "Action": "s3:DeleteBucket", "Resource": "arn:aws:s3:::existing"}]}`,
	)})
	must(t, err)
	before := describe(t, state.s3, "existing", "existing")

	for _, policy := range []Policy{{NoUpdate: true}, (&asker{yes: false}).policy()} {
		must(t, quickClient().Bootstrap(t.Context(), ref, policy))
		if diff := cmp.Diff(before, describe(t, state.s3, "existing", "existing")); diff != "" {
			t.Fatalf("the bucket was changed without leave:\n%s", diff)
		}
	}
	must(t, quickClient().Bootstrap(t.Context(), ref, Policy{}))
	after := fmt.Sprint(describe(t, state.s3, "existing", "existing"))
	for _, want := range []string{"Sid:Own", "NotPrincipal", "Sid:EnforcedTLS", "Status:Enabled", "BlockPublicAcls:true", "SSEAlgorithm:AES256"} {
		if !strings.Contains(after, want) {
			t.Errorf("the bucket lacks %s: %s", want, after)
		}
	}
	if strings.Contains(after, "RootAccess") {
		t.Errorf("the whole account was given access unasked: %s", after)
	}
}

func s3UsesLockTable(t *testing.T, env proc.Env) {
	ref, state := s3Ref(t, env, `bucket = "digest", dynamodb_table = "digest", skip_bucket_enforced_tls = true, enable_lock_table_ssencryption = true`)
	must(t, quickClient().Bootstrap(t.Context(), ref, Policy{}))
	if table, err := state.table.db.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: &state.table.name}); err != nil || table.Table.SSEDescription == nil {
		t.Errorf("the table is not encrypted: %v", err)
	}
	must(t, state.table.setDigest(t.Context(), state.lockID(), digest([]byte("lost"))))
	_, err := quickClient().ReadState(t.Context(), ref)
	wantError(t, err, "does not match its digest")

	must(t, state.table.setDigest(t.Context(), state.lockID(), "mended by hand"))
	if _, err := quickClient().ReadState(t.Context(), ref); !errors.Is(err, ErrNoState) {
		t.Errorf("got %v, want ErrNoState, since the engines ignore what is no digest", err)
	}
}

func s3MovesAndDeletes(t *testing.T, env proc.Env) {
	const common = `, use_lockfile = true, skip_bucket_enforced_tls = true`
	from, source := s3Ref(t, env, `bucket = "from", dynamodb_table = "from", skip_bucket_versioning = true`+common)
	to, target := s3Ref(t, env, `bucket = "onto", dynamodb_table = "onto", encrypt = true`+common)
	movesAndDeletes(t, from, to, func(locked bool) {
		lock := aws.String("k.tflock")
		_, err := source.s3.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &source.bucket, Key: lock})
		if locked {
			_, err = source.s3.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &source.bucket, Key: lock, Body: strings.NewReader("{}")})
		}
		must(t, err)
	})
	_, err := target.table.db.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &target.table.name, Item: itemKey(target.lockID())})
	must(t, err)
	wantError(t, quickClient().Delete(t.Context(), to, Policy{}), "is locked")
}

func put(t *testing.T, ref state.Location, workspace, state string) {
	t.Helper()
	ref.Workspace = workspace
	must(t, quickClient().Bootstrap(t.Context(), ref, Policy{}))
	place, err := quickClient().openManaged(t.Context(), ref)
	must(t, err)
	must(t, place.create(t.Context(), []byte(state)))
}

func s3MovesToGCS(t *testing.T, env proc.Env) {
	_, google := gcstest.Start(t)
	from, _ := s3Ref(t, env, `bucket = "leaving", skip_bucket_enforced_tls = true`)
	to := state.Location{Backend: "gcs", Env: google, Config: parse(t, `bucket = "arriving", prefix = "app", project = "p", location = "eu"`), Dir: t.TempDir()}
	put(t, from, "", aState)
	put(t, from, "blue", aState)
	put(t, to, "green", aState)
	file, err := File(to.Backend, to.Config, nil)
	must(t, err)
	write(t, to.Dir, "main.tf", string(file))
	cloudtest.Run(t, to.Dir, google, "tofu", "init") // Writes a state that holds nothing.

	var log strings.Builder
	client := NewClient(slog.New(slog.NewTextHandler(&log, nil)))
	must(t, client.Migrate(t.Context(), from, to, Policy{}))
	if got := cloudtest.Run(t, to.Dir, google, "tofu", "output", "-raw", "id"); string(got) != "one" {
		t.Errorf("the engine reads %q", got)
	}
	must(t, client.Delete(t.Context(), from, Policy{}))
	must(t, client.Delete(t.Context(), to, Policy{}))
	for _, want := range []string{"where they are: blue.", "Nothing to delete: there is no state at s3://leaving/k", "where they are: green."} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, &log)
		}
	}
}

func s3MovesOntoItself(t *testing.T, env proc.Env) {
	from, _ := s3Ref(t, env, `bucket = "real", use_lockfile = true, skip_bucket_enforced_tls = true`)
	put(t, from, "", aState)
	moto, err := url.Parse(env["AWS_ENDPOINT_URL"])
	must(t, err)
	alias := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(moto)
		r.Out.URL.Path = strings.Replace(r.In.URL.Path, "alias", "real", 1)
	}})
	defer alias.Close()
	to, _ := s3Ref(t, cloudtest.AWS(t, alias.URL), `bucket = "alias", use_lockfile = true`)
	must(t, quickClient().Migrate(t.Context(), from, to, Policy{}))
	if got, err := quickClient().ReadState(t.Context(), to); rawText(got) != aState {
		t.Errorf("got %q and %v, want the state", rawText(got), err)
	}
}

// Without a lock, another run may write at any moment: here while the question is open, or just before furrow's request.
func s3KeepsWhatOthersWrite(t *testing.T, env proc.Env) {
	const config = `bucket = "unlocked", skip_bucket_enforced_tls = true`
	direct, other := s3Ref(t, env, config)
	put(t, direct, "", aState)
	latest := aState
	intrude := func() {
		latest += " "
		if err := other.put(t.Context(), "k", []byte(latest), nil, nil); err != nil {
			t.Error(err)
		}
	}
	moto, err := url.Parse(env["AWS_ENDPOINT_URL"])
	must(t, err)
	var intrudes, refusesConditions atomic.Bool
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead && r.URL.Path == "/unlocked/k" && intrudes.Load() {
			intrude()
		}
		if refusesConditions.Load() && r.Header.Get("If-Match") != "" {
			http.Error(w, "<Error><Code>NotImplemented</Code></Error>", http.StatusNotImplemented)
			return
		}
		httputil.NewSingleHostReverseProxy(moto).ServeHTTP(w, r)
	}))
	defer front.Close()
	from, _ := s3Ref(t, cloudtest.AWS(t, front.URL), config)
	to, _ := s3Ref(t, env, `bucket = "unlocked", key = "moved"`)
	ctx, client := t.Context(), quickClient()
	keeps := func(err error) {
		t.Helper()
		wantError(t, err, "another run has")
		if got, err := client.ReadState(ctx, direct); rawText(got) != latest {
			t.Errorf("got %q and %v, want the other run's state", rawText(got), err)
		}
	}

	keeps(client.Delete(ctx, from, Policy{Confirm: func(context.Context, string) (bool, error) { intrude(); return true, nil }}))
	intrudes.Store(true)
	keeps(client.Delete(ctx, from, Policy{}))
	keeps(client.Migrate(ctx, from, to, Policy{}))
	store, err := client.OpenStore(ctx, from)
	must(t, err)
	_, err = store.Read(ctx)
	must(t, err)
	keeps(store.Replace(ctx, []byte(aState)))
	refusesConditions.Store(true)
	keeps(client.Delete(ctx, from, Policy{}))

	intrudes.Store(false)
	must(t, client.Delete(ctx, from, Policy{}))
	if _, err := client.ReadState(ctx, direct); !errors.Is(err, ErrNoState) {
		t.Errorf("a service without conditions kept the state: %v", err)
	}
}

func TestGCSBootstrapsMovesAndDeletes(t *testing.T) {
	gcs, env := gcstest.Start(t)
	ref := func(config string) state.Location {
		return state.Location{Backend: "gcs", Env: env, Config: parse(t, config)}
	}
	wantError(t, quickClient().Bootstrap(t.Context(), ref(`bucket = "b"`), Policy{}), "needs project")
	must(t, quickClient().Bootstrap(t.Context(), ref(`bucket = "b", skip_bucket_creation = true`), Policy{Require: true}))

	const common = `, project = "p", location = "eu", prefix = "app"`
	movesAndDeletes(t, ref(`bucket = "from", skip_bucket_versioning = true`+common), ref(`bucket = "onto"`+common), func(locked bool) {
		if locked {
			gcs.CreateObject(fakestorage.Object{ObjectAttrs: fakestorage.ObjectAttrs{BucketName: "from", Name: "app/default.tflock"}})
		} else {
			must(t, gcs.Client().Bucket("from").Object("app/default.tflock").Delete(t.Context()))
		}
	})
}

// movesAndDeletes takes a source whose bucket keeps no versions, and a destination whose bucket does.
func movesAndDeletes(t *testing.T, from, to state.Location, lockSource func(bool)) {
	ctx, client, forced := t.Context(), quickClient(), Policy{Force: true}
	other := strings.Replace(aState, "one", "two", 1)
	put(t, from, "", aState)
	wantError(t, client.Migrate(ctx, from, to, forced), "furrow backend bootstrap")
	wantError(t, client.Delete(ctx, to, forced), "furrow backend bootstrap")
	put(t, to, "", other)
	holds := func(wantFrom, wantTo string) {
		t.Helper()
		for ref, want := range map[*state.Location]string{&from: wantFrom, &to: wantTo} {
			if got, err := client.ReadState(ctx, *ref); rawText(got) != want || want == "" && !errors.Is(err, ErrNoState) {
				t.Fatalf("got %q and %v, want %q", rawText(got), err, want)
			}
		}
	}

	wantError(t, client.Migrate(ctx, from, to, Policy{}), "--force")
	wantError(t, client.Delete(ctx, from, Policy{}), "--force")
	wantError(t, client.Migrate(ctx, from, from, forced), "nothing to move")
	declining := (&asker{}).policy()
	declining.Force = true
	wantError(t, client.Migrate(ctx, from, to, declining), "another state")
	wantError(t, client.Delete(ctx, to, (&asker{}).policy()), ErrDeclined.Error())
	holds(aState, other)

	must(t, client.Delete(ctx, to, Policy{}))
	lockSource(true)
	wantError(t, client.Migrate(ctx, from, to, forced), "is locked")
	wantError(t, client.Delete(ctx, from, forced), "is locked")
	holds(aState, "")

	lockSource(false)
	must(t, client.Migrate(ctx, from, to, forced))
	holds("", aState)
	must(t, client.Migrate(ctx, from, to, forced))
	holds("", aState)

	must(t, client.Delete(ctx, to, Policy{}))
	wantError(t, client.Migrate(ctx, from, to, forced), "there is no state")
}
