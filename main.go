// Command furrow runs Terragrunt repositories with OpenTofu or Terraform. See README.md.
package main

import (
	"context"
	"io"
	"log"
	"os"

	"furrow/cli"
	_ "furrow/internal/sys/gctune"
	"furrow/internal/sys/proc"
)

func main() {
	log.SetOutput(io.Discard) // libraries log through it, and some quote the values that they were given
	ctx, stop := proc.NotifyContext(context.Background())
	code := cli.Main(ctx, os.Args, os.Environ(), os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
