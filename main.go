// Command furrow runs Terragrunt repositories with OpenTofu or Terraform. See README.md.
package main

import (
	"context"
	"io"
	"log"
	"os"

	"furrow/cli"
	_ "furrow/internal/gctune"
	"furrow/internal/proc"
)

func main() {
	log.SetOutput(io.Discard) // libraries log through it, and some quote the values that they were given
	environ := os.Environ()
	// Otherwise go-getter's S3 client, which has no setting for it, prints a debug line for each object without a checksum.
	if name := "AWS_RESPONSE_CHECKSUM_VALIDATION"; os.Getenv(name) == "" {
		_ = os.Setenv(name, "when_required")
	}
	ctx, stop := proc.NotifyContext(context.Background())
	code := cli.Main(ctx, os.Args, environ, os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
