// Command furrow runs Terragrunt repositories with OpenTofu or Terraform. See README.md.
package main

import (
	"context"
	"io"
	"log"
	"os"
	"runtime/debug"

	"furrow/cli"
	"furrow/internal/proc"
)

func main() {
	log.SetOutput(io.Discard) // libraries log through it, and some quote the values that they were given
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // parsing makes much garbage and keeps little, so a rarer collection costs little memory
	}
	ctx, stop := proc.NotifyContext(context.Background())
	code := cli.Main(ctx, os.Args, os.Environ(), os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
