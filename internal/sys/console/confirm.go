package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"furrow/internal/sys/files"
)

// ErrNoAnswer means that a question was asked and the input ended.
var ErrNoAnswer = errors.New("there is nobody to answer; pass --non-interactive to answer yes to every question")

// longestAnswer is how much of an answer is kept.
const longestAnswer = 4096

type answer struct {
	text string
	err  error
}

// Confirm asks a question that ends in (y/n). Only y and yes agree. A console that is not interactive agrees unasked.
func (c *Console) Confirm(ctx context.Context, question string) (bool, error) {
	return c.confirm(ctx, c.source, c.Log.Info, question)
}

// Confirm is Console.Confirm on behalf of the unit, whose waiting output is shown first.
func (u *Unit) Confirm(ctx context.Context, question string) (bool, error) {
	if name := files.Relative(u.console.options.Dir, u.dir); name != "." && u.Interactive() {
		question = "[" + name + "] " + question
	}
	return u.console.confirm(ctx, u.source, u.Log.Info, question)
}

func (c *Console) confirm(ctx context.Context, v *source, note func(string, ...any), question string) (bool, error) {
	if !c.Interactive() {
		note(question + " Yes, as the run is not interactive.")
		return true, nil
	}
	text, err := c.ask(ctx, v, question+" (y/n) ")
	if err != nil {
		asked, _, _ := strings.Cut(question, "?") // what follows explains it, and has just been shown
		return false, fmt.Errorf("%s: %w", asked, err)
	}
	text = strings.ToLower(text)
	return text == "y" || text == "yes", nil
}

// Ask shows a prompt and returns the line that is typed, trimmed. A console that is not interactive gives ErrNoAnswer.
func (c *Console) Ask(ctx context.Context, prompt string) (string, error) {
	if !c.Interactive() {
		return "", ErrNoAnswer
	}
	return c.ask(ctx, c.source, prompt)
}

// Prompt is Console.Ask for a question that stands in for one of the engine's. It is asked even if the console is not
// interactive, as the engine's would be.
func (u *Unit) Prompt(ctx context.Context, prompt string) (string, error) {
	return u.console.ask(ctx, u.source, prompt)
}

func (c *Console) ask(ctx context.Context, v *source, prompt string) (string, error) {
	select {
	case c.asking <- struct{}{}:
		defer func() { <-c.asking }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	defer v.hold()()
	v.change(func() { v.beginDialogue(); c.screen.giveTo(v) })
	v.write(piece{stream: stderrStream, fresh: true, text: []byte(prompt)})

	if c.answer == nil {
		c.answer = make(chan answer, 1)
		go func(to chan<- answer) { to <- readLine(c.Stdin) }(c.answer)
	}
	var got answer
	select {
	case got = <-c.answer:
		c.answer = nil
	case <-ctx.Done():
		got.err = context.Cause(ctx)
	}
	keyboard, _ := c.Stdin.(*os.File)
	if out := c.screen.out[stderrStream]; got.err == nil && out.terminal && IsTerminal(keyboard) {
		v.change(func() { v.midLine = false; c.screen.moveCursor(out, false) }) // the terminal echoed the Enter key
	} else {
		v.write(piece{stream: stderrStream, text: []byte{'\n'}})
	}
	return got.text, got.err
}

// readLine reads a byte at a time, because what follows the line belongs to the engine.
func readLine(in io.Reader) answer {
	if in == nil {
		return answer{err: ErrNoAnswer}
	}
	var line []byte
	for next := make([]byte, 1); len(line) < longestAnswer; line = append(line, next[0]) {
		_, err := io.ReadFull(in, next)
		if errors.Is(err, io.EOF) && len(line) == 0 {
			return answer{err: ErrNoAnswer}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return answer{err: err}
		}
		if err != nil || next[0] == '\n' {
			break
		}
	}
	return answer{text: strings.TrimSpace(string(line))}
}
