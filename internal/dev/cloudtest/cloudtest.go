// Package cloudtest starts cloud emulators on the loopback interface for tests.
package cloudtest

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"furrow/internal/sys/proc"
)

// nowhere is a loopback port on which nothing listens.
const nowhere = "127.0.0.1:1"

// Env returns an environment that has the toolchain and no credentials, and from which no SDK
// reaches a metadata service or any other host.
func Env(t testing.TB) proc.Env {
	return proc.Env{
		"PATH": os.Getenv("PATH"), "TF_CLI_CONFIG_FILE": os.Getenv("TF_CLI_CONFIG_FILE"), "HOME": t.TempDir(),
		"CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true", "GCE_METADATA_HOST": nowhere, "ARM_USE_MSI": "false",
		"HTTP_PROXY": "http://" + nowhere, "HTTPS_PROXY": "http://" + nowhere, "NO_PROXY": "127.0.0.1",
	}
}

// AWS returns Env with dummy credentials for the AWS at endpoint.
func AWS(t testing.TB, endpoint string) proc.Env {
	return Env(t).With(map[string]string{
		"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_REGION": "us-east-1",
	})
}

// Moto starts an empty AWS emulator that lasts as long as the test, and returns the environment that uses it.
func Moto(t testing.TB) proc.Env {
	return AWS(t, serve(t, Env(t), func(port string) []string { return []string{"moto_server", "-H", "127.0.0.1", "-p", port} }))
}

// serve starts a server on a free port, and returns its URL once it answers.
func serve(t testing.TB, env proc.Env, command func(port string) []string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().(*net.TCPAddr)
	listener.Close()

	var output bytes.Buffer
	argv := command(strconv.Itoa(address.Port))
	server := exec.Command(argv[0], argv[1:]...)
	server.Dir, server.Env, server.Stdout, server.Stderr = t.TempDir(), env.List(), &output, &output
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() { _ = server.Wait(); close(ended) }()
	t.Cleanup(func() { _ = server.Process.Kill(); <-ended })

	for deadline := time.After(2 * time.Minute); ; {
		if answers(address.String()) {
			return "http://" + address.String()
		}
		select {
		case <-ended:
			t.Fatalf("%s ended:\n%s", argv[0], &output)
		case <-deadline:
			t.Fatalf("%s does not answer", argv[0])
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// answers reports whether a server sends anything back. A connection alone proves too little: Temporal listens for a
// moment to see whether its port is free, long before it serves.
func answers(address string) bool {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return false
	}
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(5 * time.Second))
	_, _ = connection.Write([]byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")) // then the read fails too
	n, _ := connection.Read(make([]byte, 1))
	return n > 0
}

// Run runs a program that must succeed, and returns its standard output.
func Run(t testing.TB, dir string, env proc.Env, argv ...string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second) // Some wait for ever on what an emulator never does.
	defer cancel()
	var stderr bytes.Buffer
	stdout, err := proc.Output(ctx, proc.Command{Path: argv[0], Args: argv[1:], Dir: dir, Env: env, Stderr: &stderr})
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", argv, err, stdout, &stderr)
	}
	return stdout
}
