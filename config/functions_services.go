package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/sys/proc"
)

// callsService reports whether a function runs a program or asks a cloud.
func callsService(name string) bool {
	return name == "run_cmd" || name == "sops_decrypt_file" || strings.HasPrefix(name, "get_aws_")
}

// runOptions are the options that may precede the program in run_cmd.
type runOptions struct{ quiet, global, uncached bool }

func cutRunOptions(args []string) (o runOptions, command []string, err error) {
	named := map[string]*bool{"--terragrunt-quiet": &o.quiet, "--terragrunt-global-cache": &o.global, "--terragrunt-no-cache": &o.uncached}
	for ; len(args) > 0 && named[args[0]] != nil; args = args[1:] {
		*named[args[0]] = true
	}
	switch {
	case len(args) == 0:
		err = errors.New("name the program to run")
	case o.global && o.uncached:
		err = errors.New("--terragrunt-global-cache and --terragrunt-no-cache exclude each other")
	}
	return o, args, err
}

// runCommand is run_cmd. Unless an option says otherwise, a command runs once in each directory.
func (c *call) runCommand(args []string) (string, error) {
	options, args, err := cutRunOptions(args)
	if err != nil {
		return "", err
	}
	p, dir := c.pass, c.scope.tree.dir
	p.noteScripts(c.scope.tree, args)
	env, err := p.environment()
	if err != nil {
		return "", err
	}
	command := proc.Command{Path: args[0], Args: args[1:], Dir: dir, Env: env, Stderr: p.loader.services.Stderr}
	if stdin := p.loader.services.Stdin; stdin != nil {
		command.Stdin = stdin
	}
	if !options.quiet {
		command.Stdout = p.loader.services.Stdout
	}
	run := func() (string, error) {
		out, err := proc.Output(p.ctx, command)
		return strings.TrimSuffix(string(out), "\n"), err
	}
	if options.uncached {
		p.reach |= onCaller | onFiles
		out, err := run()
		return out, p.unlessCancelled(err)
	}
	if options.global {
		dir = ""
	}
	// Since 1.2.1, a file that many units read gives each the answer of its own credentials.
	caller := ""
	if !options.global && p.loader.services.Environment != nil && p.release().AtLeast("1.2.1") {
		caller = p.root.dir
	}
	out, err := p.loader.commands.Try(fmt.Sprintf("%q %q %q", caller, dir, args), run)
	if err != nil {
		p.reach |= onFiles // a failure may pass once a dependency has run, even if try() hides it now
	}
	return out, p.unlessCancelled(err)
}

type identityKey struct {
	dir   string // of the unit, if units have environments of their own
	role  Role
	field string
}

// identity binds the function that gives one field of the AWS caller.
func identity(field string) binding {
	return givesText(onPass, 0, 0, func(c *call, _ []string) (string, error) {
		p := c.pass
		env, err := p.environment()
		if err != nil {
			return "", err
		}
		key := identityKey{field: field}
		if key.role, err = p.role(c.scope); err != nil {
			return "", p.abort(err)
		}
		if p.loader.services.Environment != nil {
			key.dir = p.root.dir
		}
		answer, err := p.loader.identities.Try(key, func() (string, error) {
			return p.loader.services.Identity(p.ctx, env, key.role, field)
		})
		return answer, p.unlessCancelled(err)
	})
}

// role returns the IAM role under which the AWS functions in one file run: that file's own, or
// one that it includes. The attributes that name the role may call those functions too, and
// then get the caller's own identity.
func (p *pass) role(s *scope) (Role, error) {
	flags := p.loader.invocation.Role
	if p.findingRole || s.tree.schema != unitSchema() {
		return flags, nil
	}
	q := p.question
	q.inputs = nil // those that are being evaluated would look like a cycle
	finder := p.loader.newPass(p.ctx, p.unit, p.root, q)
	finder.env, finder.reading, finder.findingRole = p.env, slices.Clone(p.reading), true
	role, err := finder.declaredRole(s)
	return Role{
		ARN:              cmp.Or(flags.ARN, role.ARN),
		SessionName:      cmp.Or(flags.SessionName, role.SessionName),
		WebIdentityToken: cmp.Or(flags.WebIdentityToken, role.WebIdentityToken),
		Duration:         cmp.Or(flags.Duration, role.Duration),
	}, err
}

func (p *pass) declaredRole(s *scope) (Role, error) {
	want := selecting(roleAttributes()...)
	if !s.isParent {
		return decodePart(p, s.tree, want, (*decoder).role)
	}
	document, err := p.document(s, want)
	if err != nil {
		return Role{}, err
	}
	return decodeDocument(p, document, (*decoder).role)
}
