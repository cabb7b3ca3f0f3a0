package relay

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A provider holds the processes of one provider during one engine call.
//
// The engine would start a process for each instance in each phase: validation, plan and apply. Here all instances share
// one spare process for as long as they only validate or call functions. The first to do more takes that process for
// itself alone.
type provider struct {
	providerJob
	schemas schemas
	large   bool
	applied atomic.Bool

	mu         sync.Mutex
	spare      *process   // may be nil
	configured []*process // the oldest first
	started    []*process
	closed     bool
}

// learn gets the schemas from the cache, or else from a process that then is the spare one.
func (p *provider) learn(c cache, largeSchema int) (err error) {
	if p.schemas, err = c.load(p.SchemaKey); err == nil {
		p.large = true
		return nil
	}
	p.spare = &process{}
	p.started = append(p.started, p.spare)
	if err := p.spare.start(p.Program, func() (err error) { p.schemas, err = p.spare.askSchemas(); return err }); err != nil {
		return err
	}
	if p.large = len(p.schemas.Provider) >= largeSchema && p.schemas.isClean(); p.large {
		c.store(p.SchemaKey, p.schemas)
	}
	return nil
}

// useSpare returns the spare process, which may not be started yet. With take, it is no longer the spare one afterwards.
// Without, the caller must end its part in process.shared.
func (p *provider) useSpare(take bool) (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errors.New("the provider relay has ended")
	}
	if p.spare == nil {
		p.spare = &process{}
		p.started = append(p.started, p.spare)
	}
	spare := p.spare
	if take {
		p.spare = nil
	} else {
		spare.shared.Add(1)
	}
	return spare, nil
}

// ready starts a process, unless that has happened.
func (p *provider) ready(process *process) error {
	return process.start(p.Program, func() (err error) {
		if !p.schemas.isOptional() {
			_, err = process.askSchemas()
		}
		return err
	})
}

// noteConfigured stops the process of an instance that the engine is certainly done with. The engine does not say so to
// a reattached provider. But it configures each instance once in a phase, so one that is followed by as many others as
// there are configurations belongs to an earlier phase.
func (p *provider) noteConfigured(process *process) {
	p.mu.Lock()
	p.configured = append(p.configured, process)
	all := p.configured
	p.mu.Unlock()
	if p.Instances > 0 && len(all) > p.Instances {
		all[len(all)-1-p.Instances].stop()
	}
}

func (p *provider) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	var stopping sync.WaitGroup
	for _, process := range p.started {
		stopping.Go(process.stop)
	}
	stopping.Wait()
}

// crashes may be called after close. Like the engines, it gives one trace for a provider.
func (p *provider) crashes() []crash {
	for _, process := range slices.Backward(p.started) {
		if trace := process.stderr.trace(); trace != "" {
			return []crash{{Program: path.Base(p.Program), Trace: trace}}
		}
	}
	return nil
}

// An instance is what the engine takes for a provider's process: one connection.
type instance struct {
	provider *provider

	own atomic.Pointer[process] // nil while it uses the spare one

	mu sync.Mutex
	// validation is the call with which the instance validated its configuration, or nil.
	validation *validation
}

func (i *instance) hasProcess() bool { return i.own.Load() != nil }

// processFor returns the process that is to serve a call, and a function to call when it has.
func (i *instance) processFor(ctx context.Context, method string, request []byte) (_ *process, release func(), _ error) {
	name := path.Base(method)
	if name == "ApplyResourceChange" || name == "InvokeAction" {
		i.provider.applied.Store(true)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if !i.hasProcess() && leavesNoTrace(name) {
		return i.share(method, request)
	}
	if !i.hasProcess() {
		if err := i.takeProcess(ctx); err != nil {
			return nil, nil, err
		}
	}
	if name == "Configure" || name == "ConfigureProvider" {
		i.provider.noteConfigured(i.own.Load())
	}
	return i.own.Load(), func() {}, nil
}

// leavesNoTrace reports whether a call is one that the engines make of providers that they never configure.
func leavesNoTrace(name string) bool {
	return strings.HasPrefix(name, "Validate") || slices.Contains([]string{"PrepareProviderConfig", "GetMetadata", "GetFunctions", "CallFunction"}, name)
}

func (i *instance) share(method string, request []byte) (_ *process, release func(), _ error) {
	spare, err := i.provider.useSpare(false)
	if err != nil {
		return nil, nil, err
	}
	if err := i.provider.ready(spare); err != nil {
		spare.shared.Done()
		return nil, nil, err
	}
	if isValidation(path.Base(method)) {
		i.validation = &validation{method, string(request)}
	}
	return spare, spare.shared.Done, nil
}

// takeProcess gives the instance a process of its own. The last configuration that this process has validated is then the
// instance's, as if it had served no other.
func (i *instance) takeProcess(ctx context.Context) error {
	process, err := i.provider.useSpare(true)
	if err != nil {
		return err
	}
	if err := i.provider.ready(process); err != nil {
		return err
	}
	process.shared.Wait()
	if i.validation != nil {
		if _, err := process.validate(ctx, *i.validation); err != nil {
			return err
		}
	}
	i.own.Store(process)
	return nil
}
