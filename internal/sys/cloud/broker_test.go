package cloud

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/sys/proc"
)

// fakeSTS hands out keys that spell who asked for which role, and keeps the requests.
type fakeSTS struct {
	life time.Duration

	mu       sync.Mutex
	requests []url.Values
	refusals []int // Statuses to answer with first.
}

func (s *fakeSTS) start(t *testing.T) proc.Env {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return cloudtest.AWS(t, server.URL)
}

func (s *fakeSTS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.refusals) > 0 {
		w.WriteHeader(s.refusals[0])
		code := map[int]string{400: "Throttling", 403: "AccessDenied", 500: "InternalFailure"}[s.refusals[0]]
		fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code></Error></ErrorResponse>", code)
		s.refusals = s.refusals[1:]
		return
	}
	caller := r.FormValue("WebIdentityToken")
	if signed := regexp.MustCompile(`Credential=([^/]*)`).FindStringSubmatch(r.Header.Get("Authorization")); signed != nil {
		caller += signed[1]
	}
	s.requests = append(s.requests, r.Form)
	fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult>
		<Account>%[2]s</Account><Arn>arn of %[2]s</Arn><UserId>id of %[2]s</UserId><AccountAliases><member>alias of %[2]s</member></AccountAliases>
		<Credentials><AccessKeyId>%[2]s-as-%[3]s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
		<SessionToken>session %[4]d</SessionToken><Expiration>%[5]s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
		r.FormValue("Action"), caller, r.FormValue("RoleArn"), len(s.requests), time.Now().Add(s.life).UTC().Format(time.RFC3339))
}

func assume(t *testing.T, b *Broker, env proc.Env, role Role, wantKey string) proc.Env {
	t.Helper()
	got, err := b.Assume(t.Context(), env, role)
	if err != nil || got["AWS_ACCESS_KEY_ID"] != wantKey {
		t.Errorf("got the key %q and %v, want %q", got["AWS_ACCESS_KEY_ID"], err, wantKey)
	}
	return got
}

func TestOneSessionForEachRoleAndSource(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "process")
	sts := &fakeSTS{life: time.Hour}
	env, b := sts.start(t), NewBroker("", Role{}, io.Discard)
	var units sync.WaitGroup
	for i := range 20 {
		source, role := []string{"ann", "bob"}[i%2], []string{"dev", "prod"}[i/10]
		units.Go(func() {
			unit := env.With(map[string]string{"AWS_ACCESS_KEY_ID": source, "TF_VAR_unit": fmt.Sprint(i)})
			got := assume(t, b, unit, Role{ARN: role}, source+"-as-"+role)
			if got["TF_VAR_unit"] != fmt.Sprint(i) || got["AWS_SECURITY_TOKEN"] != got["AWS_SESSION_TOKEN"] || unit["AWS_ACCESS_KEY_ID"] != source {
				t.Errorf("%v became %v", unit, got)
			}
		})
	}
	units.Wait()
	assume(t, b, env, Role{}, "test")
	if len(sts.requests) != 4 {
		t.Fatalf("made %d sessions, want 4", len(sts.requests))
	}
	if r := sts.requests[0]; r.Get("DurationSeconds") != "3600" || !strings.HasPrefix(r.Get("RoleSessionName"), "terragrunt-") {
		t.Errorf("got the defaults %v", r)
	}
}

func TestSessionIsRenewedHalfway(t *testing.T) {
	sts := &fakeSTS{life: 3 * time.Second}
	env, b := sts.start(t), NewBroker("", Role{}, io.Discard)
	first := assume(t, b, env, Role{ARN: "r"}, "test-as-r")
	time.Sleep(sts.life / 2)
	if second := assume(t, b, env, Role{ARN: "r"}, "test-as-r"); second["AWS_SESSION_TOKEN"] == first["AWS_SESSION_TOKEN"] {
		t.Error("handed out a session with less than half of its life left")
	}
}

func TestFlagsBeatTheUnitFieldByField(t *testing.T) {
	sts := &fakeSTS{life: time.Hour}
	assume(t, NewBroker("", Role{ARN: "flag", Duration: 900}, io.Discard), sts.start(t), Role{ARN: "unit", SessionName: "named", Duration: 7200}, "test-as-flag")
	if r := sts.requests[0]; r.Get("DurationSeconds") != "900" || r.Get("RoleSessionName") != "named" {
		t.Errorf("got the request %v", r)
	}
}

func TestWebIdentityNeedsNoOtherCredentials(t *testing.T) {
	env, b := (&fakeSTS{life: time.Hour}).start(t), NewBroker("", Role{}, io.Discard)
	delete(env, "AWS_ACCESS_KEY_ID")
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte("from-file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	long := strings.Repeat("j", 5000)
	assume(t, b, env, Role{ARN: "r", WebIdentityToken: long}, long+"-as-r")
	assume(t, b, env, Role{ARN: "r", WebIdentityToken: file}, "from-file-as-r")
}

func TestRefusals(t *testing.T) {
	sts := &fakeSTS{life: time.Hour, refusals: []int{403, 400}}
	env, b := sts.start(t), NewBroker("", Role{}, io.Discard)
	if _, err := b.Assume(t.Context(), env, Role{ARN: "guarded"}); err == nil || !regexp.MustCompile("guarded.*AccessDenied").MatchString(err.Error()) {
		t.Errorf("got %v, want an error with the role and the reason", err)
	}
	assume(t, b, env, Role{ARN: "guarded"}, "test-as-guarded") // Denial is not remembered, and throttling is retried.
}

func TestIdentity(t *testing.T) {
	sts := &fakeSTS{life: time.Hour}
	env, b := sts.start(t), NewBroker("", Role{}, io.Discard)
	assume(t, b, env, Role{ARN: "r"}, "test-as-r")
	for _, field := range []string{"account", "alias"} { // A refusal is not remembered.
		sts.refusals = []int{403}
		if _, err := b.Identity(t.Context(), env, Role{ARN: "r"}, field); err == nil {
			t.Errorf("%s: got no error", field)
		}
	}
	for range 2 {
		for field, want := range map[string]string{"account": "test-as-r", "arn": "arn of test-as-r", "user_id": "id of test-as-r", "alias": "alias of test-as-r"} {
			if got, err := b.Identity(t.Context(), env, Role{ARN: "r"}, field); got != want {
				t.Errorf("%s: got %q and %v, want %q", field, got, err, want)
			}
		}
	}
	assume(t, b, env, Role{ARN: "r"}, "test-as-r")
	if len(sts.requests) != 3 {
		t.Errorf("made the requests %v, want one each for the role, the caller and the alias", sts.requests)
	}
}

func TestAuthProviderCommand(t *testing.T) {
	env := (&fakeSTS{life: time.Hour}).start(t).With(map[string]string{"AWS_SESSION_TOKEN": "stale"})
	var stderr bytes.Buffer
	b := NewBroker(`sh -c 'echo ran >&2; cat "the answer"'`, Role{}, &stderr)
	provided := func(answer string) (proc.Env, error) {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "the answer"), []byte(answer), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := b.Provided(t.Context(), dir, env); err != nil {
			return nil, err
		}
		return b.Provided(t.Context(), dir, env)
	}
	for answer, want := range map[string]string{
		"\ufeff{}\r\n":             "test stale ",
		`{"envs": {"EXTRA": "x"}}`: "test stale x",
		`{"awsCredentials": {"ACCESS_KEY_ID": "k", "SECRET_ACCESS_KEY": "s"}, "awsRole": {"roleARN": "r"}}`: "k  ",
		`{"envs": {"AWS_ACCESS_KEY_ID": "given"}, "awsRole": {"roleARN": "r", "duration": 900}}`:            "given-as-r session 1 ",
	} {
		got, err := provided(answer)
		if seen := got["AWS_ACCESS_KEY_ID"] + " " + got["AWS_SESSION_TOKEN"] + " " + got["EXTRA"]; seen != want {
			t.Errorf("%s: got %q and %v, want %q", answer, seen, err, want)
		}
	}
	if want := strings.Repeat("ran\n", 4); stderr.String() != want {
		t.Errorf("got %q, want one run in each directory", &stderr)
	}

	for answer, want := range map[string]string{
		``:                           "one JSON object",
		`token: s3cr3t`:              "one JSON object",
		`{"envs": {"A": 31337}}`:     "envs must hold values of type string",
		`{"envs": {"s3cr3t=": "1"}}`: `a name with "="`,
		`{"awsRole": {}}`:            "roleARN",
		`{"awsCredentials": {"ACCESS_KEY_ID": "s3cr3t"}}`: "SECRET_ACCESS_KEY",
	} {
		if _, err := provided(answer); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: got %v, want an error with %q and no secret", answer, err, want)
		}
	}
	_, err := NewBroker(`sh -c 'echo s3cr3t; exit 3'`, Role{}, io.Discard).Provided(t.Context(), t.TempDir(), env)
	if proc.ExitCode(err) != 3 || strings.Contains(err.Error(), "s3cr3t") {
		t.Errorf("got %v, want status 3 and no secret", err)
	}
}

func FuzzParseAnswer(f *testing.F) {
	f.Add([]byte(`{"envs": {"A": "b"}, "awsCredentials": {"ACCESS_KEY_ID": "k", "SECRET_ACCESS_KEY": "s"}, "awsRole": {"roleARN": "r"}}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		given, err := parseAuth(output)
		if err == nil && len(proc.ParseEnv(proc.Env(given.Envs).List())) != len(given.Envs) {
			t.Errorf("%v does not survive as an environment", given.Envs)
		}
	})
}
