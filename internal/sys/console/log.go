package console

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"furrow/internal/sys/files"
)

// The levels that Terragrunt has and slog lacks. The engine's output ranks above errors, so it survives
// --log-level error.
const (
	LevelTrace  = slog.Level(-8)
	levelStdout = slog.Level(12)
	levelStderr = slog.Level(16)
)

type levelStyle struct {
	level             slog.Level
	name, short, tiny string
	color             string
}

// levels is sorted, quietest first.
var levels = []levelStyle{
	{levelStderr, "stderr", "std", "s", "31"},
	{levelStdout, "stdout", "std", "s", "37"},
	{slog.LevelError, "error", "err", "e", "31"},
	{slog.LevelWarn, "warn", "wrn", "w", "33"},
	{slog.LevelInfo, "info", "inf", "i", "32"},
	{slog.LevelDebug, "debug", "deb", "d", "94"},
	{LevelTrace, "trace", "trc", "t", "37"},
}

// ParseLevel returns the level with the given name.
func ParseLevel(name string) (slog.Level, error) {
	var names []string
	for _, style := range levels {
		if strings.EqualFold(name, style.name) {
			return style.level, nil
		}
		names = append(names, style.name)
	}
	switch strings.ToLower(name) { // names that Terragrunt 0.67 took
	case "warning":
		return slog.LevelWarn, nil
	case "fatal", "panic":
		return slog.LevelError, nil
	}
	return 0, fmt.Errorf("unknown log level %q: use one of %s", name, strings.Join(names, ", "))
}

func styleOf(level slog.Level) levelStyle {
	for _, style := range levels {
		if level >= style.level {
			return style
		}
	}
	return levels[len(levels)-1]
}

// handler writes slog records to stderr in the console's format. Attributes follow the message as key=value.
type handler struct {
	console *Console
	source  *source
	dir     string
	group   string // ends in a dot, unless empty
	attrs   []byte
}

func (h *handler) Enabled(_ context.Context, level slog.Level) bool {
	return !h.console.options.Disable && level >= h.console.options.Level
}

func (h *handler) Handle(_ context.Context, r slog.Record) error {
	message := append([]byte(r.Message), h.attrs...)
	r.Attrs(func(attr slog.Attr) bool {
		message = appendAttr(message, h.group, attr)
		return true
	})
	e := h.console.entry(r.Level, h.dir, stderrStream)
	e.message = h.console.Mask(string(message))
	line := append(h.console.options.Format.append(nil, &e), '\n')
	p, to := piece{stream: stderrStream, fresh: true, text: line}, h.source
	if r.Level >= slog.LevelError {
		p.weight = problem
	} else if r.Level >= slog.LevelWarn && to.quiet { // a warning is shown even of a unit that says nothing else
		to = h.console.source
	}
	to.write(p)
	return nil
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	with := *h
	with.attrs = slices.Clone(h.attrs)
	for _, attr := range attrs {
		with.attrs = appendAttr(with.attrs, h.group, attr)
	}
	return &with
}

func (h *handler) WithGroup(name string) slog.Handler {
	with := *h
	if name != "" {
		with.group += name + "."
	}
	return &with
}

func appendAttr(to []byte, group string, attr slog.Attr) []byte {
	value := attr.Value.Resolve()
	if value.Kind() == slog.KindGroup {
		if attr.Key != "" {
			group += attr.Key + "."
		}
		for _, member := range value.Group() {
			to = appendAttr(to, group, member)
		}
		return to
	}
	if attr.Key == "" {
		return to
	}
	text := value.String()
	if text == "" || strings.ContainsAny(text, " \t\n\"") {
		text = strconv.Quote(text)
	}
	return fmt.Appendf(to, " %s%s=%s", group, attr.Key, text)
}

// entry is all that a format can show about one line.
type entry struct {
	time       time.Time
	elapsed    time.Duration
	level      slog.Level
	dir        string // the unit's, or empty
	name       string // dir from the start directory
	engine     string
	engineArgs []string
	message    string

	startDir string
	absPaths bool
	color    bool
}

func (c *Console) entry(level slog.Level, dir string, to stream) entry {
	now := time.Now()
	return entry{
		time: now, elapsed: now.Sub(c.started), level: level, dir: dir, name: files.Relative(c.options.Dir, dir),
		startDir: c.options.Dir, absPaths: c.options.AbsPaths, color: c.colored[to],
	}
}
