package cloud

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"furrow/internal/dev/cloudtest"
)

func TestSessionThatCannotBeRenewedServesWhileItLasts(t *testing.T) {
	for left, want := range map[time.Duration]error{25 * time.Minute: nil, 5 * time.Minute: errCredentials} {
		session := &AWSSession{
			env: cloudtest.Env(t), source: AWSSource{Profile: "gone"}, client: &http.Client{},
			credentials: aws.Credentials{AccessKeyID: "old", CanExpire: true, Expires: time.Now().Add(left)},
		}
		if got, err := session.Retrieve(t.Context()); !errors.Is(err, want) || (got.AccessKeyID == "old") != (want == nil) {
			t.Errorf("with %v left: got %q and %v, want the error %v", left, got.AccessKeyID, err, want)
		}
	}
}

func TestFailedCredentialProcessSaysWhy(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(file, []byte("[default]\ncredential_process = echo sign in first >&2 && false\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := new(AWSSessions).Open(t.Context(), cloudtest.Env(t), AWSSource{ConfigFiles: []string{file}})
	if err == nil || !strings.Contains(err.Error(), "sign in first") {
		t.Errorf("got %v, want the program's reason", err)
	}
}
