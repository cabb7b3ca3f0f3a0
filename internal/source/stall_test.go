package source

import (
	"fmt"
	"net/http"
	"net/http/httptest"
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
