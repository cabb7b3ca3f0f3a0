// Package hooks is what runs around the engine: the built-in pre-render hook, with the programs and patches that
// templates ask for, and users' before, after and error hooks.
package hooks
