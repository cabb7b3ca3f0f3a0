package config

import (
	"cmp"
	"slices"
)

type identityKey struct {
	dir   string // of the unit, if units have environments of their own
	role  Role
	field string
}

// identity binds the function that gives one field of the AWS caller.
func identity(field string) binding {
	return givesText(onPass, 0, 0, func(c *call, _ []string) (string, error) {
		p := c.pass
		if p.loader.services.Identity == nil {
			return "", errUnavailable
		}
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
