package config

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"furrow/internal/lang/funcs"
)

// A Release is a version of Terragrunt that furrow can stand for, such as "1.0.6".
type Release string

// The releases that furrow stands for unless a constraint or --compat asks for another.
const (
	DefaultRelease Release = "1.0.6"
	LegacyRelease  Release = "0.67.16"
)

// knownReleases has the last known release of each series, in the order in which a constraint is tried against them.
// The nearest to the default comes first, so that a constraint such as ">= 1.1" changes as few values as it can.
func knownReleases() []Release { return []Release{DefaultRelease, "1.1.5", "1.2.3", LegacyRelease} }

// maxPatch bounds the search for a release that is newer than the last known one of its series.
const maxPatch = 99

func (r Release) series() string { return string(r[:strings.LastIndexByte(string(r), '.')]) }

// IsLegacy reports whether the release has the interface of Terragrunt 0.67.
func (r Release) IsLegacy() bool { return strings.HasPrefix(string(r), "0.") }

// AtLeast compares the release with a version such as "1.2".
func (r Release) AtLeast(other string) bool {
	return r.version().GreaterThanOrEqual(Release(other).version())
}

func (r Release) version() *version.Version { return version.Must(version.NewVersion(string(r))) }

// candidates lists the releases of r's series: r, those before it from the newest down, and then those after it.
func (r Release) candidates() []Release {
	last := r.version().Segments()[2]
	var all []Release
	for patch := range maxPatch + 1 {
		if patch <= last {
			patch = last - patch
		}
		all = append(all, Release(fmt.Sprintf("%s.%d", r.series(), patch)))
	}
	return all
}

// Compat says which releases an invocation may stand for. The zero value allows all, and prefers [DefaultRelease].
type Compat struct {
	preferred    Release
	series, only bool // only the series of preferred is allowed, or only that release
}

// ParseCompat reads the value of --compat: a series such as 1.1, or one release.
func ParseCompat(text string) (Compat, error) {
	text = strings.TrimPrefix(text, "v")
	for _, known := range knownReleases() {
		if text == known.series() {
			return Compat{preferred: known, series: true}, nil
		}
		if slices.Contains(known.candidates(), Release(text)) {
			return Compat{preferred: Release(text), only: true}, nil
		}
	}
	return Compat{}, fmt.Errorf("use %s, or one of their releases such as 0.67.4", strings.Join(CompatSeries(), ", "))
}

// CompatSeries lists the series that furrow can stand for.
func CompatSeries() []string {
	var series []string
	for _, known := range knownReleases() {
		series = append(series, known.series())
	}
	slices.Sort(series)
	return series
}

// IsPinned reports whether --compat has limited the releases.
func (c Compat) IsPinned() bool { return c.series || c.only }

// Preferring returns c with another release to try first, unless it is pinned.
func (c Compat) Preferring(r Release) Compat {
	if !c.IsPinned() {
		c.preferred = r
	}
	return c
}

// Preferred is the release for a configuration without a constraint.
func (c Compat) Preferred() Release { return cmp.Or(c.preferred, DefaultRelease) }

// meeting returns the first allowed release that meets a constraint and passes a test, or "".
func (c Compat) meeting(constraint version.Constraints, test func(Release) bool) Release {
	meets := func(r Release) bool { return test(r) && constraint.Check(r.version()) }
	switch preferred := c.Preferred(); {
	case meets(preferred):
		return preferred
	case c.only:
		return ""
	}
	known := []Release{c.Preferred()}
	if !c.series {
		known = append(known, knownReleases()...)
	}
	for _, last := range known {
		if all := last.candidates(); slices.ContainsFunc(all, meets) {
			return all[slices.IndexFunc(all, meets)]
		}
	}
	return ""
}

// Choose returns the release that furrow stands for under a terragrunt_version_constraint, which may be empty.
func (c Compat) Choose(constraint string) (Release, error) {
	if constraint == "" {
		return c.Preferred(), nil
	}
	wanted, err := version.NewConstraint(constraint)
	if err != nil {
		return "", fmt.Errorf(`terragrunt_version_constraint is not a version constraint such as ">= 1.0": %w`, err)
	}
	switch chosen := c.meeting(wanted, func(Release) bool { return true }); {
	case chosen != "":
		return chosen, nil
	case c.IsPinned():
		return "", fmt.Errorf("terragrunt_version_constraint is %q, but furrow stands for Terragrunt %s; change or drop --compat or TG_COMPAT", constraint, c.preferred)
	}
	return "", fmt.Errorf("terragrunt_version_constraint is %q, but furrow stands only for Terragrunt %s; widen the constraint", constraint, strings.Join(CompatSeries(), ", "))
}

// Allows reports whether a constraint, which may be empty, leaves room for a version such as "1.2" or a later one.
func (c Compat) Allows(constraint, atLeast string) bool {
	wanted, _ := version.NewConstraint(constraint) // a malformed one is reported when its unit runs
	return c.meeting(wanted, func(r Release) bool { return r.AtLeast(atLeast) }) != ""
}

// rootFileName is the usual name of the file that all units include.
const rootFileName = "root.hcl"

// Constraint returns the unit's terragrunt_version_constraint, or "" if it has none or that cannot be evaluated.
func (u *Unit) Constraint(ctx context.Context) string {
	constraint, _ := ask(ctx, u, question{}, func(p *pass) (string, error) { return p.constraint(p.root), nil })
	return constraint
}

// Release returns the release that furrow stands for in the unit. If none meets its constraint, which a run reports, that
// is the preferred one.
func (u *Unit) Release(ctx context.Context) Release {
	return u.loader.releaseFor(u.Constraint(ctx))
}

func (l *Loader) releaseFor(constraint string) Release {
	release, _ := l.invocation.Compat.Choose(constraint)
	return cmp.Or(release, l.invocation.Compat.Preferred())
}

// constraint evaluates terragrunt_version_constraint. A stack file cannot have one, so it goes by the root.hcl that its
// units are likely to include. Whatever else the attribute reads is evaluated as the preferred release would.
func (p *pass) constraint(t *tree) string {
	if t.schema != unitSchema() {
		path := p.findAbove(filepath.Join(t.dir, StackDir), rootFileName, maxParentFolders)
		if path == "" {
			return ""
		}
		t = newTree(path, unitSchema())
	}
	q := p.question
	q.outputs, q.inputs = nil, nil
	finder := p.loader.newPass(p.ctx, nil, t, q)
	finder.env, finder.standsFor = p.env, p.loader.invocation.Compat.Preferred()
	const name = "terragrunt_version_constraint"
	constraint, _ := decodePart(finder, t, selecting(name), func(d *decoder, document *block) string { return d.text(document, name) })
	return constraint
}

// release returns the release that furrow stands for in the pass's unit.
func (p *pass) release() Release {
	if p.reach |= onPass; p.standsFor == "" {
		p.standsFor = p.loader.releaseFor(p.constraint(p.root))
	}
	return p.standsFor
}

// functionDialect says which release's functions the pass's unit gets.
func (p *pass) functionDialect() funcs.Dialect { return p.loader.dialectOf(p.release()) }

func (l *Loader) dialectOf(r Release) funcs.Dialect {
	// Terragrunt 1.1.4 was built with Go 1.27, and 1.1.5 went back to the earlier bytes. Under --compat, furrow has
	// always given the earlier ones for 1.1.4.
	is114 := r == "1.1.4" && !l.invocation.Compat.IsPinned()
	return funcs.Dialect{OpenTofu: r.AtLeast("1.2"), NewGzip: r.AtLeast("1.2") || is114 || l.IsStrict("legacy-base64gzip")}
}
