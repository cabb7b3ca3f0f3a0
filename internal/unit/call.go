package unit

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"

	"furrow/internal/sys/console"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/render"
)

// Run calls the engine and shows what it prints. An exit code of 2 under -detailed-exitcode is a success with changes.
func (s *Prepared) Run(ctx context.Context, args engine.Args) error {
	if len(s.Unknown) == 0 { // or else the engine cannot plan here, and the check is up to the Step that can
		if err := s.Collisions().Before(ctx, args); err != nil {
			return err
		}
	}
	defer s.keepPlanPrivate(args)()
	err := s.withInit(ctx, func() error { return s.show(ctx, args) })
	if proc.ExitCode(err) == 2 && ctx.Err() == nil && s.withStanding(args).Has("-detailed-exitcode") && !crashed(err) {
		s.result.Changes = true
		return nil
	}
	return err
}

// show launches the engine with the user's streams.
func (s *Prepared) show(ctx context.Context, args engine.Args) error {
	stdout, stderr, flush := s.engineStreams(args)
	defer flush()
	command := s.command(args)
	command.Stdin, command.Stdout, command.Stderr = s.Out.Stdin, stdout, stderr
	if terminal, ok := s.Out.Stdin.(*os.File); ok && args.Command() == "console" && console.IsTerminal(terminal) && s.runner.services.Console.Width() > 0 {
		command.Stdout, command.Terminal = terminal, true // line editing needs the terminal itself
	}
	return s.Launch(ctx, command)
}

// engineStreams are where the output of one engine call goes. Errors about rendered files are explained on the way.
func (s *Prepared) engineStreams(args engine.Args) (stdout, stderr io.Writer, flush func()) {
	out, problems := s.Out.Engine(s.Engine.Path, args.List())
	if s.Rendered == nil {
		return out, problems, func() { _, _ = out.Close(), problems.Close() }
	}
	explained := render.Explain(problems, s.Rendered.Files)
	return out, explained, func() { _, _, _ = explained.Close(), out.Close(), problems.Close() }
}

// keepPlanPrivate makes sure that only its owner can read a plan that the engine is about to save, secrets and all. The
// returned function removes the file if the engine did not fill it.
func (s *Prepared) keepPlanPrivate(args engine.Args) (tidy func()) {
	all := s.withStanding(args)
	names := all.Values("-out")
	if args.Command() != "plan" || len(names) == 0 || all.Has("-chdir") {
		return func() {}
	}
	path := s.root().Path(names[len(names)-1])
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil { // the engine reports a path that it cannot write
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			_ = os.Chmod(path, 0o600)
		}
		return func() {}
	}
	_ = file.Close()
	return func() {
		if info, err := os.Stat(path); err == nil && info.Size() == 0 {
			_ = os.Remove(path)
		}
	}
}

// Capture calls the engine and returns its standard output. Its standard error is in the message of a failure.
func (s *Prepared) Capture(ctx context.Context, args engine.Args) ([]byte, error) {
	var stdout bytes.Buffer
	err := s.withInit(ctx, func() error {
		stdout.Reset()
		command := s.command(args)
		command.Stdout = &stdout
		return s.Launch(ctx, command)
	})
	return stdout.Bytes(), err
}

func (s *Prepared) command(args engine.Args) proc.Command {
	s.Out.Log.Debug("Running " + s.Engine.Path + " " + strings.TrimSpace(args.Command()+" "+args.Subcommand()) + " in " + s.Dir)
	return proc.Command{Path: s.Engine.Path, Args: args.List(), Dir: s.Dir, Env: s.Env, Durable: true}
}

// crashed tells an exit code of 2 that the Go runtime gave from one that means changes.
func crashed(err error) bool { return strings.Contains(proc.Stderr(err), "\ngoroutine ") }

// Collisions is the check for files with several writers, for the session's latest render.
func (s *Prepared) Collisions() CollisionCheck {
	check := CollisionCheck{Root: s.root(), Engine: s.Engine.Path, Log: s.Out.Log}
	if s.Rendered != nil {
		check.Expanded = s.Rendered.Expanded
	}
	return check
}
