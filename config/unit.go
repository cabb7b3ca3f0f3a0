package config

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

// Unit is one configuration file, with the files that it includes. It comes from [Loader.Unit], and
// callers must not change its fields. Its methods are safe for concurrent use. Except for Resolve they
// fetch no outputs: where the answer would need some, the error wraps [ErrNeedsOutputs].
type Unit struct {
	Path string // absolute, with symbolic links left as they are
	Dir  string // of Path

	loader  *Loader
	acyclic atomic.Bool // see checkAcyclic

	mu   sync.Mutex
	tree *tree
}

// Edges lists the absolute directories of the units that this one must run after, sorted and without repeats: those of
// its dependency blocks, of dependencies.paths, and of the dependency blocks in the files that it reads. They need not
// exist. own leaves out those that only the files that it reads name. After an error it still returns those that it found.
func (u *Unit) Edges(ctx context.Context) (all, own []string, _ error) {
	found, err := ask(ctx, u, question{}, (*pass).orderTargets)
	return dirsOf(slices.Concat(found.own, found.read)), dirsOf(found.own), err
}

// CheckEdges reports, with its file and line, each of [Unit.Edges] that leads to no unit.
func (u *Unit) CheckEdges(ctx context.Context) error {
	_, err := ask(ctx, u, question{}, func(p *pass) (struct{}, error) { return struct{}{}, p.checkEdges() })
	return err
}

// CheckDependencies reports the enabled dependency blocks that lead to no unit or stack, as Terragrunt's hcl validate
// does since 1.2. It spares a unit that an earlier release is chosen for, and whatever a stack may yet generate.
func (u *Unit) CheckDependencies(ctx context.Context) error {
	if compat := u.loader.invocation.Compat; compat.Preferred().IsLegacy() || !compat.Allows(u.Constraint(ctx), "1.2") {
		return nil
	}
	_, err := ask(ctx, u, question{}, func(p *pass) (_ struct{}, missing error) {
		targets, _, _ := p.targets() // Validate reports a block that cannot be evaluated
		for _, found := range targets {
			if found.missing != nil && !p.mayBeGenerated(found.dir) {
				missing = also(missing, found.missing)
			}
		}
		return struct{}{}, missing
	})
	return err
}

// NeedsValues reports whether the unit refers to values and has no values file, as the source of a stack's unit does.
func (u *Unit) NeedsValues(ctx context.Context) bool {
	needs, _ := ask(ctx, u, question{wholeFile: true}, func(p *pass) (bool, error) {
		own, err := p.own(p.root)
		if err != nil || p.exists(filepath.Join(u.Dir, ValuesFile)) {
			return false, err
		}
		for e := range own.file.root.expressions() {
			if e.inspect(p.loader.bindings); e.usage.parts["values"] != nil {
				return true, nil
			}
		}
		return false, nil
	})
	return needs
}

// Source returns terraform.source as written, or "". It evaluates nothing else of that block.
func (u *Unit) Source(ctx context.Context) (string, error) {
	return askPart(ctx, u, question{}, sourceSelection(), (*decoder).source)
}

// Terraform returns the terraform block, with its defaults.
func (u *Unit) Terraform(ctx context.Context) (Terraform, error) {
	return askPart(ctx, u, question{}, selecting("terraform"), (*decoder).terraform)
}

// RemoteState returns the remote_state block, or nil.
func (u *Unit) RemoteState(ctx context.Context) (*RemoteState, error) {
	return askPart(ctx, u, question{}, selecting("remote_state"), (*decoder).remoteState)
}

// Exclude returns the exclude block, or nil.
func (u *Unit) Exclude(ctx context.Context) (*Exclude, error) {
	asInDiscovery := question{features: featuresAsDeclared}
	return askPart(ctx, u, asInDiscovery, selecting("exclude"), (*decoder).exclude)
}

// Errors returns the rules for retrying and ignoring failures.
func (u *Unit) Errors(ctx context.Context) (Errors, error) {
	return askPart(ctx, u, question{}, selecting(append(retryAttributes(), "errors")...), (*decoder).errors)
}

// Catalog returns the catalog block, or nil.
func (u *Unit) Catalog(ctx context.Context) (*Catalog, error) {
	return askPart(ctx, u, question{}, selecting("catalog"), (*decoder).catalog)
}

// Settings returns the top-level attributes that apply before a run.
func (u *Unit) Settings(ctx context.Context) (Settings, error) {
	want := selecting(append(roleAttributes(), "terraform_binary", "terraform_version_constraint",
		"terragrunt_version_constraint", "download_dir", "prevent_destroy", "skip")...)
	return askPart(ctx, u, question{}, want, (*decoder).settings)
}

// Includes returns the absolute path of each included file by its label.
func (u *Unit) Includes(ctx context.Context) (map[string]string, error) {
	return ask(ctx, u, question{}, func(p *pass) (map[string]string, error) {
		parents, err := p.parents(p.root)
		paths := make(map[string]string, len(parents))
		for _, parent := range parents {
			paths[parent.label] = parent.scope.file.path
		}
		return paths, err
	})
}

// Resolve evaluates the whole unit. Calling it again, with other outputs, evaluates again
// only what depends on them or on files. An unknown value outside inputs is an [*UnknownError].
// If outputs is nil, all outputs are unknown, and that error wraps [ErrNeedsOutputs] instead.
func (u *Unit) Resolve(ctx context.Context, outputs Outputs, policy MockPolicy) (*Config, error) {
	return ask(ctx, u, question{outputs: outputs, policy: policy, wholeFile: true, fresh: true}, (*pass).config)
}

// ResolveKnown is [Unit.Resolve] for outputs that are partly unknown. Outside Inputs, it leaves whatever is unknown
// unset and names it in [Config.Unknown], where Resolve would fail.
func (u *Unit) ResolveKnown(ctx context.Context, outputs Outputs, policy MockPolicy) (*Config, error) {
	return ask(ctx, u, question{outputs: outputs, policy: policy, wholeFile: true, fresh: true, partial: true}, (*pass).config)
}

// Validate evaluates the whole unit with unknown outputs, and fetches none. Outside Inputs, it leaves whatever is
// unknown unset and names it in [Config.Unknown].
func (u *Unit) Validate(ctx context.Context) (*Config, error) {
	return ask(ctx, u, question{wholeFile: true, validating: true}, (*pass).config)
}

func (p *pass) config() (*Config, error) {
	document, err := p.whole(p.root)
	if err != nil {
		return nil, err
	}
	config, err := decodeDocument(p, document, (*decoder).config)
	if err != nil {
		return nil, err
	}
	config.Path, config.Dir = p.root.path, p.root.dir
	config.Mocked = sortedSet(p.mocked)
	return config, nil
}

func sortedSet(items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// askPart evaluates and merges a selection of the unit, and decodes that.
func askPart[T any](ctx context.Context, u *Unit, q question, want selection, decode func(*decoder, *block) T) (T, error) {
	return ask(ctx, u, q, func(p *pass) (T, error) { return decodePart(p, p.root, want, decode) })
}

// ask runs a pass over the unit, under its lock.
func ask[T any](ctx context.Context, u *Unit, q question, answer func(*pass) (T, error)) (T, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if q.wholeFile {
		u.dropOutline()
	}
	p := u.loader.newPass(ctx, u, u.tree, q)
	value, err := answer(p)
	if p.root.outline && (err != nil || errors.Is(p.fatal, errOutline)) {
		u.dropOutline()
		p = u.loader.newPass(ctx, u, u.tree, q)
		value, err = answer(p)
	}
	if err == nil || !p.encodedFeature || p.fatal != nil {
		return value, err
	}
	// Terragrunt hands a feature's list or map to a run as JSON text. A unit that cannot be
	// evaluated that way does not work there, so it may as well get the value itself.
	q.features = featuresWithCollections
	return answer(u.loader.newPass(ctx, u, u.tree, q))
}

// dropOutline makes later passes read the whole file.
func (u *Unit) dropOutline() {
	if u.tree.outline {
		u.tree = newTree(u.Path, unitSchema())
	}
}
