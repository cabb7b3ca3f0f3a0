package cloud

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"filippo.io/age"

	"furrow/internal/dev/cloudtest"
)

func save(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func newKey(t *testing.T) *age.X25519Identity {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func encrypt(t *testing.T, key *age.X25519Identity, name, plain string) string {
	return string(cloudtest.Run(t, t.TempDir(), cloudtest.Env(t), "sops", "encrypt", "--age", key.Recipient().String(), save(t, name, plain)))
}

func TestDecryptAgreesWithSops(t *testing.T) {
	key := newKey(t)
	env := cloudtest.Env(t).With(map[string]string{"SOPS_AGE_KEY_FILE": save(t, "keys.txt", key.String())})
	for name, plain := range map[string]string{
		"a é.yaml": "password: s3cr3t\nlist: [1, two]\n", "a.json": `{"password": "s3cr3t"}`, "a.env": "PASSWORD=s3cr3t\n",
		"a.ini": "[db]\npassword = s3cr3t\n", "a.pem": "s3cr3t\r\n\x00",
	} {
		encrypted := encrypt(t, key, name, plain)
		want := string(cloudtest.Run(t, t.TempDir(), env, "sops", "decrypt", save(t, name, encrypted)))
		for _, content := range []string{encrypted, "\ufeff" + strings.ReplaceAll(encrypted, "\n", "\r\n")} {
			got, err := DecryptSOPS(t.Context(), save(t, name, content), env)
			if string(got) != want || !strings.Contains(want, "s3cr3t") {
				t.Errorf("%s: got %q and %v, want %q", name, got, err, want)
			}
		}
	}
}

func TestErrorsNameTheCauseAndNoSecret(t *testing.T) {
	key := newKey(t)
	t.Setenv("SOPS_AGE_KEY", key.String()) // The process's key is not the unit's.
	encrypted := encrypt(t, key, "a.yaml", "password: s3cr3t\nuser: ann\n")
	for _, c := range []struct{ content, key, want string }{
		{encrypted, newKey(t).String(), key.Recipient().String()},
		{regexp.MustCompile("user: .*\n").ReplaceAllString(encrypted, ""), key.String(), "changed after it was encrypted"},
		{"password: s3cr3t", key.String(), "not encrypted"},
	} {
		path := save(t, "a.yaml", c.content)
		_, err := DecryptSOPS(t.Context(), path, cloudtest.Env(t).With(map[string]string{"SOPS_AGE_KEY": c.key}))
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("got %v, want an error with the path and %q", err, c.want)
		}
	}
}
