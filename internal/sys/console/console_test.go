package console

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "furrow/internal/dev/seeded"
)

// tape is a stream that a test can read while it is written.
type tape struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *tape) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

var clock = regexp.MustCompile(`\d\d:\d\d:\d\d\.\d{3}|\d{4}-\d\d-\d\dT[\d:]{8}(Z|[-+][\d:]{5})`)

// String has every time replaced by T.
func (t *tape) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return clock.ReplaceAllString(t.text.String(), "T")
}

func (t *tape) await(tb testing.TB, text string) {
	tb.Helper()
	for deadline := time.Now().Add(30 * time.Second); !strings.Contains(t.String(), text); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("%q never appeared in %q", text, t.String())
		}
	}
}

func preset(t testing.TB, name string) *Format {
	t.Helper()
	format, err := Preset(name)
	if err != nil {
		t.Fatal(err)
	}
	return format
}

func TestPresets(t *testing.T) {
	for name, want := range map[string]string{
		"pretty": "T WARN   [a b] see ./x.hcl and /other/repo/y n=1\nT STDOUT [a b] tofu: bold \"q\" /repo/x\nT STDOUT [a b] tofu: end\n",
		"bare":   "WARN[0000] see /repo/x.hcl and /other/repo/y n=1\t prefix=[a b] \n\x1b[1mbold\x1b[0m \"q\" /repo/x\r\n\nend",
		"key-value": "time=T level=warn prefix=a b msg=see ./x.hcl and /other/repo/y n=1\n" +
			"time=T level=stdout prefix=a b tf-path=tofu msg=bold \"q\" /repo/x\ntime=T level=stdout prefix=a b tf-path=tofu msg=end\n",
		"json": `{"time":"T", "level":"warn", "working-dir":"a b", "msg":"see ./x.hcl and /other/repo/y n=1"}
{"time":"T", "level":"stdout", "working-dir":"a b", "tf-path":"tofu", "tf-command-args":["plan","-x"], "msg":"bold \"q\" /repo/x"}
{"time":"T", "level":"stdout", "working-dir":"a b", "tf-path":"tofu", "tf-command-args":["plan","-x"], "msg":"end"}
`,
	} {
		var out tape
		unit := New(Options{Dir: "/repo", Format: preset(t, name)}, nil, &out, &out).Unit("/repo/a b")
		unit.Log.Debug("unseen")
		unit.Log.Warn("see /repo/x.hcl and /other/repo/y", "n", 1)
		stdout, _ := unit.Engine("/bin/tofu", []string{"plan", "-x"}, Output{})
		fmt.Fprint(stdout, "\x1b[1mbold\x1b[0m \"q\" /repo/x\r\n\nend")
		stdout.Close()
		if got := strings.ReplaceAll(out.String(), "[0001]", "[0000]"); got != want {
			t.Errorf("%s:\n got %q\nwant %q", name, got, want)
		}
	}
}

func TestCustomFormats(t *testing.T) {
	e := entry{
		time: time.Date(2024, 3, 7, 15, 4, 5, 123456000, time.UTC), elapsed: 65 * time.Second, level: slog.LevelWarn,
		dir: "/repo/a", name: "a", startDir: "/repo", engine: "/bin/tofu", engineArgs: []string{"apply", "-x"},
		message: `say "é"`, color: true,
	}
	for layout, want := range map[string]string{
		"%time|%interval|%level|%prefix|%msg":          `15:04:05.123|0065|warn|a|say "é"`,
		"%tf-path %tf-command-args %tf-command()-args": "tofu apply -x apply-args",
		"%%msg%t%n": "%msg\t\n",
		"%time(format='Y-m-d H:i:s.u, j M y g A')":             "2024-03-07 15:04:05.123456, 7 Mar 24 3 PM",
		"%time(format=date-only) %time(format=rfc3339)":        "2024-03-07 2024-03-07T15:04:05Z",
		"%level(format=short) %level(format=tiny, case=upper)": "wrn W",
		"%level(case=capitalize,width=8,align=center)|":        "  Warn  |",
		"%level(width=6,align=right)%msg(width=6)":             `  warnsay "é`,
		`%msg(escape=json,prefix='(',suffix=")")`:              `(say \"é\")`,
		"%(content='a, b')%prefix(content=unit)":               "a, bunit",
		"%prefix(path=relative) %tf-path(path=dir)":            "./a /bin",
		"%level(color=preset)%(content=x,color=light-blue)":    "\x1b[0;33mwarn\x1b[0m\x1b[0;94mx\x1b[0m",
		"%level(color=33,prefix=<)%level(color=disable)":       "\x1b[0;38;5;33m<warn\x1b[0mwarn",
		"%nope%":                 "error: unknown placeholder",
		"%level(case=loud)":      "error: upper, lower, capitalize",
		"%level(width=99999999)": "error: up to 10000",
		"%level(color=puce)":     "error: unknown color",
		"%interval(format=x)":    `error: has no option "format"`,
		"%level(case=upper":      "error: closing parenthesis",
		"%level(prefix='x)":      "error: closing quote",
		"%level(upper)":          "error: needs a value",
	} {
		format, err := ParseFormat(layout)
		if fault, ok := strings.CutPrefix(want, "error: "); ok {
			if err == nil || !strings.Contains(err.Error(), fault) {
				t.Errorf("%s: got %v, want an error with %q", layout, err, fault)
			}
		} else if err != nil {
			t.Errorf("%s: %v", layout, err)
		} else if got := string(format.append(nil, &e)); got != want {
			t.Errorf("%s: got %q, want %q", layout, got, want)
		}
	}
}

func FuzzFormats(f *testing.F) {
	f.Add(prettyLayout, "\x1b[1mé")
	f.Add(jsonLayout, "\"\n\xff")
	asJSON := preset(f, "json")
	f.Fuzz(func(t *testing.T, layout, message string) {
		e := entry{dir: message, name: message, message: message, engine: message, engineArgs: []string{message}, color: true}
		if format, err := ParseFormat(layout); err == nil {
			format.append(nil, &e)
		}
		if line := asJSON.append(nil, &e); !json.Valid(line) || bytes.ContainsRune(line, '\n') {
			t.Fatalf("not one line of JSON: %q", line)
		}
	})
}

func TestWhichOutputIsPrefixed(t *testing.T) {
	const plain, prefixed = "x\n", "T STDOUT tofu: x\n"
	for _, c := range []struct {
		kind    Output
		options Options
		want    string
	}{
		{Output{}, Options{}, prefixed},
		{Output{}, Options{Level: slog.LevelError}, prefixed},
		{Output{}, Options{Level: levelStderr}, ""},
		{Output{Document: true}, Options{Level: levelStderr}, plain},
		{Output{Verbatim: true}, Options{}, plain},
		{Output{JSON: true}, Options{Format: preset(t, "json")}, plain},
		{Output{}, Options{ForwardStdout: true}, plain},
		{Output{}, Options{Disable: true}, plain},
		{Output{}, Options{NoColor: true, ForceColor: true}, prefixed},
		{Output{}, Options{ForceColor: true}, "\x1b[0;90mT\x1b[0m \x1b[0;37mSTDOUT\x1b[0m \x1b[0;36mtofu: \x1b[0mx\n"},
	} {
		var out, errs tape
		c.options.Dir = "/repo"
		stdout, _ := New(c.options, nil, &out, &errs).Unit("/repo").Engine("tofu", []string{"plan"}, c.kind)
		fmt.Fprint(stdout, "x\n")
		stdout.Close()
		if out.String() != c.want || errs.String() != "" {
			t.Errorf("%+v with %+v: got %q and %q, want %q", c.kind, c.options, &out, &errs, c.want)
		}
	}
}

func TestAsidesAreLogs(t *testing.T) {
	for options, want := range map[Options]string{{}: "T INFO   tofu: x\n", {Level: slog.LevelWarn}: "", {Disable: true}: ""} {
		var errs tape
		options.Dir = "/"
		aside := New(options, nil, io.Discard, &errs).Unit("/").Aside("tofu", []string{"init"})
		fmt.Fprint(aside, "x")
		aside.Close()
		if errs.String() != want {
			t.Errorf("%+v: got %q, want %q", options, &errs, want)
		}
	}
}

func TestLinesOfUnitsNeverMix(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out tape
		c := New(Options{Dir: "/", ForwardStdout: rapid.Bool().Draw(t, "plain")}, nil, &out, io.Discard)
		var writers []io.WriteCloser
		var unwritten, written []string
		for _, name := range []string{"a", "b", "c"} {
			stdout, _ := c.Unit("/"+name).Engine("tofu", []string{"plan"}, Output{})
			text := rapid.StringMatching(`(`+name+`[é0-9]{0,9}\n){0,6}`).Draw(t, name)
			writers, unwritten, written = append(writers, stdout), append(unwritten, text), append(written, text)
		}
		for strings.Join(unwritten, "") != "" {
			i := rapid.IntRange(0, 2).Draw(t, "unit")
			for unwritten[i] == "" {
				i = (i + 1) % 3
			}
			n := rapid.IntRange(1, len(unwritten[i])).Draw(t, "bytes")
			fmt.Fprint(writers[i], unwritten[i][:n])
			unwritten[i] = unwritten[i][n:]
		}
		got := make([]string, 3)
		for line := range strings.Lines(regexp.MustCompile(`T STDOUT \[.\] tofu: `).ReplaceAllString(out.String(), "")) {
			if line[0] < 'a' || line[0] > 'c' {
				t.Fatalf("a line was broken: %q", out.String())
			}
			got[line[0]-'a'] += line
		}
		if !slices.Equal(got, written) {
			t.Fatalf("got %q, want %q", got, written)
		}
	})
}

func TestDocumentsFollowOneAnotherWhole(t *testing.T) {
	var out tape
	c := New(Options{Dir: "/"}, nil, &out, io.Discard)
	a, _ := c.Unit("/a").Engine("tofu", []string{"output", "-json"}, Output{Document: true})
	b, _ := c.Unit("/b").Engine("tofu", []string{"output", "-raw", "x"}, Output{Document: true})
	fmt.Fprint(a, "{\n")
	fmt.Fprint(b, "raw")
	b.Close()
	fmt.Fprint(a, "}\n")
	a.Close()
	if got := out.String(); got != "{\n}\nraw" {
		t.Errorf("got %q", got)
	}
}

func TestPromptOfTheEngineShowsAtOnce(t *testing.T) {
	var out tape
	c := New(Options{Dir: "/"}, nil, &out, &out)
	stdout, _ := c.Unit("/").Engine("tofu", []string{"apply"}, Output{})
	fmt.Fprint(stdout, "Proceed?\n  Enter a value: ")
	out.await(t, "tofu:   Enter a value: ")
	c.Log.Info("not in the middle of the prompt")
	fmt.Fprint(stdout, "\nDone\n")
	want := "T STDOUT tofu: Proceed?\nT STDOUT tofu:   Enter a value: \nT STDOUT tofu: Done\nT INFO   not in the middle of the prompt\n"
	if got := out.String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// gauge counts what is written to it, and notes the most memory that was in use meanwhile.
type gauge struct {
	bytes, next int
	peak        uint64
}

func (g *gauge) Write(p []byte) (int, error) {
	if g.bytes += len(p); g.bytes >= g.next {
		g.next += 16 << 20
		g.measure()
	}
	return len(p), nil
}

func (g *gauge) measure() {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	g.peak = max(g.peak, stats.HeapAlloc)
}

func TestMemoryStaysFlat(t *testing.T) {
	const total = 100 << 20
	lines := bytes.Repeat([]byte(strings.Repeat("x", 511)+"\n"), 64)
	endless := bytes.Repeat([]byte("x"), len(lines))
	for name, c := range map[string]struct {
		chunk []byte
		waits bool
	}{"lines": {lines, false}, "one endless line": {endless, false}, "while another unit has the screen": {lines, true}} {
		var out gauge
		console := New(Options{Dir: "/"}, nil, &out, io.Discard)
		other := console.Unit("/other")
		if c.waits {
			fmt.Fprint(other.Stdout, "unfinished")
		}
		stdout, _ := console.Unit("/a").Engine("tofu", []string{"plan"}, Output{})
		for range total / len(c.chunk) {
			_, _ = stdout.Write(c.chunk)
		}
		stdout.Close()
		out.measure()
		other.Close()
		if out.bytes < total || out.peak > 10<<20 {
			t.Errorf("%s: %d bytes arrived, using %d bytes of memory", name, out.bytes, out.peak)
		}
	}
}

func TestOutputIsKeptWhenItCannotBeSpooled(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	var out gauge
	c := New(Options{Dir: "/"}, nil, &out, io.Discard)
	fmt.Fprint(c.Unit("/a").Stdout, "x")
	b := c.Unit("/b")
	for range 5 {
		_, _ = b.Stdout.Write(make([]byte, spoolMemory))
	}
	if err := c.Close(); err != nil || out.bytes != 1+5*spoolMemory {
		t.Errorf("%d bytes arrived: %v", out.bytes, err)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestWritesNeverFail(t *testing.T) {
	reader, abandoned, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer abandoned.Close()
	reader.Close()
	for stdout, want := range map[io.Writer]error{abandoned: nil, fullDisk{}: syscall.ENOSPC} {
		var errs tape
		c := New(Options{Dir: "/"}, nil, stdout, &errs)
		engine, _ := c.Unit("/").Engine("tofu", []string{"apply"}, Output{})
		if _, err := io.WriteString(engine, "x\n"); err != nil {
			t.Errorf("the engine was given an error: %v", err)
		}
		c.Log.Info("still here")
		if err := c.Close(); !errors.Is(err, want) || !strings.Contains(errs.String(), "still here") {
			t.Errorf("got %v and %q, want %v", err, &errs, want)
		}
	}
}

func TestConfirm(t *testing.T) {
	for input, want := range map[string]string{
		"y\nrest":   "true <nil> rest",
		" YES \r\n": "true <nil> ",
		"yes":       "true <nil> ",
		"yep\n":     "false <nil> ",
		"\n":        "false <nil> ",
		"":          "false [a] Go on: " + ErrNoAnswer.Error() + " ",
	} {
		var out, errs tape
		stdin := strings.NewReader(input)
		yes, err := New(Options{Dir: "/"}, stdin, &out, &errs).Unit("/a").Confirm(t.Context(), "Go on?")
		rest, _ := io.ReadAll(stdin)
		if got := fmt.Sprintf("%v %v %s", yes, err, rest); got != want || errs.String() != "[a] Go on? (y/n) \n" || out.String() != "" {
			t.Errorf("%q: got %q after %q, want %q", input, got, &errs, want)
		}
	}
	unattended := New(Options{NonInteractive: true}, strings.NewReader("n\n"), io.Discard, io.Discard)
	if yes, err := unattended.Confirm(t.Context(), "Go on?"); !yes || err != nil {
		t.Errorf("a console that is not interactive answered %v, %v", yes, err)
	}
}

func TestConfirmGivesUpWithItsContext(t *testing.T) {
	stdin, typing := io.Pipe()
	defer typing.Close()
	var errs tape
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		_, err := New(Options{}, stdin, io.Discard, &errs).Confirm(ctx, "Go on?")
		done <- err
	}()
	errs.await(t, "(y/n)")
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkEngineOutput(b *testing.B) {
	chunk := bytes.Repeat([]byte("      \x1b[32m+\x1b[0m\x1b[0m id     = (known after apply)\n"), 600)
	stdout, _ := New(Options{Dir: "/"}, nil, io.Discard, io.Discard).Unit("/a").Engine("tofu", []string{"plan"}, Output{})
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		_, _ = stdout.Write(chunk)
	}
}
