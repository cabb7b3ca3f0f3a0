package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"time"

	"furrow/internal/sys/proc"
)

// bucket holds the states of the AWS units.
const bucket = "bench-state"

// A cloud is all that the tools can reach: moto, and a proxy that refuses every other address.
type cloud struct {
	env   proc.Env
	proxy *httptest.Server
	moto  *exec.Cmd // may be nil
}

func startCloud(ctx context.Context, env proc.Env, withMoto bool) (*cloud, error) {
	c := &cloud{proxy: httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))}
	c.env = env.With(proc.Env{
		"HTTP_PROXY": c.proxy.URL, "HTTPS_PROXY": c.proxy.URL, "NO_PROXY": "127.0.0.1",
		"http_proxy": c.proxy.URL, "https_proxy": c.proxy.URL, "no_proxy": "127.0.0.1", "AWS_ENDPOINT_URL": c.proxy.URL,
	})
	if !withMoto {
		return c, nil
	}
	if err := c.startMoto(ctx); err != nil {
		c.stop()
		return nil, fmt.Errorf("starting moto: %w", err)
	}
	return c, nil
}

func (c *cloud) startMoto(ctx context.Context) error {
	program, err := proc.LookPath("moto_server", ".", c.env)
	if err != nil {
		return err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(free.Addr().String())
	moto := exec.Command(program, "-H", host, "-p", port)
	c.env["AWS_ENDPOINT_URL"] = "http://" + free.Addr().String()
	moto.Env = c.env.With(proc.Env{"MOTO_EC2_LOAD_DEFAULT_AMIS": "false"}).List()
	if err := errors.Join(free.Close(), moto.Start()); err != nil {
		return err
	}
	c.moto = moto
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if err := c.reset(ctx); err == nil || ctx.Err() != nil || time.Since(start) > 2*time.Minute {
			return err
		}
	}
}

// reset leaves moto with nothing but an empty bucket.
func (c *cloud) reset(ctx context.Context) error {
	if c.moto == nil {
		return nil
	}
	for _, step := range []struct{ method, path string }{{http.MethodPost, "/moto-api/reset"}, {http.MethodPut, "/" + bucket}} {
		request, err := http.NewRequestWithContext(ctx, step.method, c.env["AWS_ENDPOINT_URL"]+step.path, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			return fmt.Errorf("moto answered %s to %s", response.Status, step.path)
		}
	}
	return nil
}

// pid is moto's, or 0.
func (c *cloud) pid() int {
	if c.moto == nil {
		return 0
	}
	return c.moto.Process.Pid
}

func (c *cloud) stop() {
	if c.proxy.Close(); c.moto != nil {
		_, _ = c.moto.Process.Kill(), c.moto.Wait()
	}
}
