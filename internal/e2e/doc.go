// Package e2e tests furrow as its users meet it: the whole program, with real engines, git and Terragrunt.
//
// Most tests are scripts (see github.com/rogpeppe/go-internal/testscript). Those in testdata/both run once with OpenTofu
// and once with Terraform; those in testdata/tofu run once. A script has:
//
//   - furrow on PATH, using the engine $ENGINE; the conditions [tofu] and [terraform]; and $REPO, this repository
//   - fixture NAME [DIR], which copies fixtures/NAME into DIR or the current directory
//   - commit DIR, which makes DIR a git repository if it is none, and commits all of it on main
//   - replace FILE OLD NEW, which edits a file and fails if OLD is not in it
//   - digest VAR FILE, which sets VAR to the SHA-256 of a file
//   - exits CODE PROGRAM ARGS..., which is exec with an exact exit code
//   - [!] grepall REGEXP DIR [GLOB], which searches the files below DIR whose names match GLOB, and inside
//     zip and gzip files; it fails if there is no such file
//   - nofiles DIR [GLOB], which fails if there is such a file
//   - locate VAR DIR NAME, which sets VAR to the one path below DIR that ends in NAME, such as a file in the cache
//
// Tests written in Go use a sandbox. TestGuides follows each page of docs/guides, as guides_test.go describes.
package e2e
