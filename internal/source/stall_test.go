package source

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"furrow/internal/sys/proc"
)

func TestADownloadThatGetsNoByteFails(t *testing.T) {
	released := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "half") {
			w.Header().Set("Content-Length", "1000")
			_, _ = fmt.Fprint(w, "PK")
			w.(http.Flusher).Flush()
		}
		<-released
	}))
	defer server.Close()
	defer close(released)
	for _, source := range []string{"%s/silent.zip", "%s/half.zip", "git::%s/repo.git", "s3::%s/bucket/m.zip"} {
		s := newSite(t, fmt.Sprintf(source, server.URL))
		s.env = s.env.With(proc.Env{"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"})
		s.prepare = func(f *Fetcher) { f.stallLimit = time.Second }
		want := "sent nothing for 1s"
		if strings.HasPrefix(source, "git") && proc.CanPrompt() {
			want = "too slow" // git's own words
		}
		_, err := s.try()
		wantError(t, err, want)
	}
}

func TestASlowDownloadGoesOn(t *testing.T) {
	data := archive(t, contents{"main.tf": "1"})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for i := range 25 {
			_, _ = w.Write(data[i : i+1])
			w.(http.Flusher).Flush()
			time.Sleep(100 * time.Millisecond)
		}
		_, _ = w.Write(data[25:])
	}))
	defer server.Close()
	s := newSite(t, server.URL+"/m.zip")
	s.prepare = func(f *Fetcher) { f.stallLimit = 2 * time.Second }
	wantFiles(t, s.sync(), contents{"main.tf": "1"})
}

func TestMercurialGetsTheRevisionAndMayNotStall(t *testing.T) {
	bin := t.TempDir()
	const hg = `#!/bin/sh
case "$*" in *silent*) exec sleep 60 ;; esac
for dir; do :; done
mkdir -p "$dir/.hg" && : > "$dir/.hg/store" && printf '%s' "$3 $5" > "$dir/main.tf"
`
	check(t, os.WriteFile(filepath.Join(bin, "hg"), []byte(hg), 0o755))
	at := func(source string) *site {
		s := newSite(t, source)
		s.env["PATH"] = bin + string(os.PathListSeparator) + s.env["PATH"]
		return s
	}
	wantFiles(t, at("hg::http://hg.invalid/repo?rev=v1").sync(), contents{"main.tf": "--updaterev=v1 http://hg.invalid/repo"})
	s := at("hg::http://hg.invalid/silent")
	s.prepare = func(f *Fetcher) { f.stallLimit = 200 * time.Millisecond }
	_, err := s.try()
	wantError(t, err, "sent nothing for 200ms")
}
