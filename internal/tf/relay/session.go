package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

// furrow and the server exchange JSON on the server's standard streams: a job, then readiness in return, then a
// selection. The server's input ends when the engine has ended, or when furrow was killed. It answers with a report.

// A job is what the server has to serve.
type job struct {
	CacheDir    string
	LargeSchema int
	Providers   []providerJob
}

type providerJob struct {
	Source    string // with the registry's host
	Program   string
	SchemaKey string
	// Instances is a number that the provider's configurations do not exceed, or 0 if there is none.
	Instances int
}

// readiness says that the server listens.
type readiness struct {
	Reattach string // the value of the variable
	Dir      string // holds the sockets
	Large    bool   // a schema is worth trimming
}

// A report says what happened while the engine ran.
type report struct {
	Applied bool // a provider was asked to change something
	Crashes []crash
}

// A session is a running server, as furrow sees it.
type session struct {
	readiness
	input, output *os.File
	replies       *json.Decoder
	ended         chan error
}

// startSession returns when the server listens. Nothing but the end of its input stops it, since an engine that was
// interrupted needs its providers until it has saved its state.
func startSession(ctx context.Context, call engine.Invocation, j job) (*session, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	serverInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	output, serverOutput, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, serverInput.Close(), input.Close())
	}
	s := &session{input: input, output: output, replies: json.NewDecoder(output), ended: make(chan error, 1)}
	go func() {
		err := proc.Run(context.WithoutCancel(ctx), proc.Command{
			Path: self, Args: []string{serverArgument}, Dir: call.Dir, Env: call.Env, Stdin: serverInput, Stdout: serverOutput, Terminal: true,
		})
		s.ended <- errors.Join(err, serverInput.Close(), serverOutput.Close())
	}()
	if errors.Join(json.NewEncoder(input).Encode(j), s.replies.Decode(&s.readiness)) != nil {
		_, _ = input.Close(), output.Close()
		return nil, fmt.Errorf("its server did not start: %w", <-s.ended)
	}
	return s, nil
}

// begin lets the server answer. If it has died, the engine says that it cannot reach its providers.
func (s *session) begin(keep selection) { _ = json.NewEncoder(s.input).Encode(keep) }

// end returns when the server and its providers are gone.
func (s *session) end() report {
	_ = s.input.Close()
	r := report{Applied: true} // all that can be said of a server that died
	_ = s.replies.Decode(&r)
	<-s.ended
	_, _ = s.output.Close(), os.RemoveAll(s.Dir)
	return r
}
