package console

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	got := Redact([]string{"-var", "a=1=2", "--var=b=3", "-backend-config=key=4", "-backend-config", "file", "-var-file=c=5", "var", "d=6"})
	want := []string{"-var", "a=<redacted>", "--var=b=<redacted>", "-backend-config=key=<redacted>", "-backend-config", "file", "-var-file=c=5", "var", "d=6"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestLogsHoldNoValuesOfVariables(t *testing.T) {
	format, err := Preset("json")
	if err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	c := New(Options{Format: format}, nil, &log, &log)
	stdout, _ := c.Unit("/unit").Engine("tofu", []string{"plan", "-var", "word=hunter2"}, Output{})
	fmt.Fprintln(stdout, "planned")
	if err := errors.Join(stdout.Close(), c.Close()); err != nil || !strings.Contains(log.String(), "word=") || strings.Contains(log.String(), "hunter2") {
		t.Errorf("the log is %s, %v", &log, err)
	}
}
